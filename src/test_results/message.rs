//! Collects a failing test's message from the lines that a runner prints for it.

use std::collections::HashMap;

use crate::model::TestFailureKind;

const MAX_BYTES: usize = 1000;
/// Go prints the log of a running test before its result, so this is more than the failures that are listed.
const MAX_MESSAGES: usize = 1000;

/// Appends a line to a message, unless it is empty or the message is long enough.
pub fn push_line(message: &mut String, line: &str) {
    let line = if message.is_empty() { line.trim() } else { line.trim_end() };
    if line.is_empty() || message.len() >= MAX_BYTES {
        return;
    }
    if !message.is_empty() {
        message.push('\n');
    }
    message.push_str(line);
    shorten(message, MAX_BYTES);
}

pub fn shorten(message: &mut String, max_bytes: usize) {
    if message.len() > max_bytes {
        message.truncate(message.floor_char_boundary(max_bytes));
        message.push('…');
    }
}

/// Whether a message starts as those of the usual assertion libraries do. Rust's and Go's start with their place.
pub fn kind_of(message: &str) -> TestFailureKind {
    const STARTS: [&str; 7] = [
        "assert ",
        "assertion ",
        "expect(",
        "Error: expect(",
        "Error: Snapshot ",
        "Failed: DID NOT ",
        "test did not panic",
    ];
    let is_assertion = |line: &str| {
        let error_type = line.split([':', ' ']).next().unwrap_or_default();
        STARTS.iter().any(|start| line.starts_with(start))
            || ["AssertionError", "AssertionFailedError", "ComparisonFailure"]
                .iter()
                .any(|end| error_type.ends_with(end))
    };
    let first = message.lines().find(|line| !line.starts_with("panicked at ")).unwrap_or_default();
    if is_assertion(first) { TestFailureKind::Assertion } else { TestFailureKind::Exception }
}

/// Messages by name, for a runner that prints them apart from its list of failures.
#[derive(Default)]
pub struct Messages {
    by_name: HashMap<String, String>,
    /// The name that the next lines belong to.
    current: Option<String>,
}

impl Messages {
    /// Makes the next lines continue the message of `name`.
    pub fn open(&mut self, name: &str) {
        self.current = Some(name.to_owned());
    }

    pub fn close(&mut self) {
        self.current = None;
    }

    /// Forgets the open message so far, since a better one follows.
    pub fn restart(&mut self) {
        if let Some(name) = &self.current {
            self.by_name.remove(name);
        }
    }

    pub fn push(&mut self, line: &str) {
        let Some(name) = &self.current else { return };
        if self.by_name.len() < MAX_MESSAGES || self.by_name.contains_key(name) {
            push_line(self.by_name.entry(name.clone()).or_default(), line);
        }
    }

    pub fn take(&mut self, name: &str) -> String {
        self.by_name.remove(name).unwrap_or_default()
    }
}
