//! Finds new stand-ins for code that was not written.

use std::collections::HashSet;

use super::ChangedFile;
use super::outline::Outline;
use super::pairing::Bag;
use crate::model::{Suspicion, SuspicionKind};

pub fn says_unfinished(message: &str) -> bool {
    let message = message.to_lowercase();
    let first_word = message.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    // "todo not found" is an application's own error.
    let is_note = message[first_word.len()..].chars().next().is_none_or(|next| next != ' ');
    (is_note && matches!(first_word, "todo" | "fixme" | "stub" | "tbd"))
        || ["not implemented", "not yet implemented", "unimplemented", "implement me", "todo implement"]
            .iter()
            .any(|phrase| message.contains(phrase))
}

pub fn suspicions(files: &[ChangedFile], before: &[Outline], after: &[Outline]) -> Vec<Suspicion> {
    let mut old: Bag<_> =
        before.iter().flat_map(|old| &old.placeholders).map(|(name, mark)| (*name, mark.key)).collect();
    let mut found = Vec::new();
    for ((file, before), after) in files.iter().zip(before).zip(after) {
        // A function may have been renamed around its placeholder.
        let words = file.after.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let words: HashSet<_> = if after.placeholders.is_empty() { continue } else { words.collect() };
        let renamed = before.placeholders.iter().filter(|(name, _)| !name.is_empty() && !words.contains(name));
        let mut renamed: Bag<_> = renamed.map(|(_, mark)| mark.key).collect();
        for (name, mark) in &after.placeholders {
            if !old.take(&(*name, mark.key)) && !renamed.take(&mark.key) {
                let detail = format!("`{}` stands in for real code", mark.shown);
                found.push(file.suspect(SuspicionKind::Placeholder, Some(mark.line), detail));
            }
        }
    }
    found
}
