//! Finds new placeholders, such as `todo!()`, which stand in for code that was not written.

use std::collections::HashSet;

use super::multiset::Multiset;
use super::outline::OutlinedFile;
use crate::model::{Suspicion, SuspicionKind};

/// Whether the message of an error or a panic says that the code is unfinished.
pub fn says_unfinished(message: &str) -> bool {
    const PHRASES: [&str; 5] =
        ["not implemented", "not yet implemented", "unimplemented", "implement me", "todo implement"];
    let message = message.to_lowercase();
    let first_word = message.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    // "TODO: add" is a note, but "todo not found" is an application's own error.
    let is_note =
        matches!(first_word, "todo" | "fixme" | "stub" | "tbd") && !message[first_word.len()..].starts_with(' ');
    is_note || PHRASES.iter().any(|phrase| message.contains(phrase))
}

/// Reports each placeholder that the change adds. One that only moved with its function is not new.
pub fn suspicions(files: &[OutlinedFile]) -> Vec<Suspicion> {
    let old = files.iter().flat_map(|file| &file.before.placeholders);
    let mut old: Multiset<_> = old.map(|(function, snippet)| (function, snippet.key)).collect();
    let mut found = Vec::new();
    for OutlinedFile { file, before, after } in files.iter().filter(|file| !file.after.placeholders.is_empty()) {
        // A function whose name is gone from the file may have been renamed, with its placeholder still in it.
        let text = file.after.as_deref().unwrap_or_default();
        let words: HashSet<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let renamed = before.placeholders.iter().filter(|(name, _)| !name.is_empty() && !words.contains(&**name));
        let mut renamed: Multiset<_> = renamed.map(|(_, snippet)| snippet.key).collect();
        for (function, snippet) in &after.placeholders {
            if !old.remove(&(function, snippet.key)) && !renamed.remove(&snippet.key) {
                let detail = format!("`{}` stands in for real code", snippet.quote);
                found.push(file.suspicion(SuspicionKind::Placeholder, Some(snippet.line), detail));
            }
        }
    }
    found
}
