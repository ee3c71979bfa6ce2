//! Looks for assertions in the tests of languages that aos does not parse, such as shell scripts.

use std::collections::HashSet;

use crate::model::{Asserts, ChangedTest};
use crate::workspace::guard::change::ChangedFile;

const EXTENSIONS: &str = "sh bash zsh bats ps1 rb java kt scala groovy cs fs c cc cpp h hpp m swift php pl t lua ex exs \
                          erl hs ml clj dart r R jl zig nim";
/// A word that contains one of these, in any case, asserts something.
const ASSERTING_STEMS: [&str; 5] = ["assert", "expect", "should", "verify", "fail"];
const ASSERTING_WORDS: [&str; 10] = ["[", "[[", "test", "grep", "diff", "cmp", "==", "!=", "CHECK", "REQUIRE"];
/// A line that starts with one of these is a comment, an import or the heading of a test.
const INERT_STARTS: [&str; 12] =
    ["#", "//", "/*", "*", "--", "@", "import ", "using ", "use ", "require", "it ", "def "];

/// The whole file as one test. A file that is not code, such as a snapshot, is none.
pub fn changed_test(file: &ChangedFile) -> Option<ChangedTest> {
    let text = file.after.as_deref()?;
    let extension = file.path.rsplit_once('.').map_or("", |(_, extension)| extension);
    if !text.starts_with("#!") && !EXTENSIONS.split(' ').any(|known| known == extension) {
        return None;
    }
    let old_lines: HashSet<&str> = file.before.as_deref().unwrap_or_default().lines().map(str::trim).collect();
    let mut new_lines = text.lines().map(str::trim).filter(|line| !old_lines.contains(line));
    let asserts = if new_lines.any(is_assertion) { Asserts::OnExistingCode } else { Asserts::Nothing };
    Some(ChangedTest { name: file.path.clone(), asserts, is_edited: file.before.is_some() })
}

fn is_assertion(line: &str) -> bool {
    let declares_a_function = line.contains("void ") || line.contains("fun ") || line.contains("func ");
    if declares_a_function || INERT_STARTS.iter().any(|start| line.starts_with(start)) {
        return false;
    }
    let asserts = |word: &str| {
        ASSERTING_WORDS.contains(&word) || ASSERTING_STEMS.iter().any(|stem| word.to_lowercase().contains(stem))
    };
    let code = [" # ", " // "].iter().fold(line, |code, comment| code.split(comment).next().unwrap_or(code));
    let words: Vec<&str> = code.split([' ', '\t', '(', ')', ',', ';', '|', '.']).collect();
    let is_variable = |word: &str| {
        let is_constant = word.starts_with('-') || word.eq_ignore_ascii_case("true");
        !asserts(word) && !is_constant && word.contains(|c: char| c.is_alphabetic() || c == '$')
    };
    words.iter().any(|word| asserts(word)) && words.iter().any(|word| is_variable(word))
}
