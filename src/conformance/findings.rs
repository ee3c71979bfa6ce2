//! What `validate` has found. Every fault is counted, and only the first few of each rule are kept to be shown.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Rule, Severity};

const KEPT_PER_RULE: u64 = 20;

/// The files that are checked, in the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StateFile {
    Goal,
    Tasks,
    Agents,
    Heartbeat,
    Log,
    /// The log of a new goal that is replacing the old one.
    NextLog,
}

impl StateFile {
    pub const STANDARD: [Self; 5] = [Self::Goal, Self::Tasks, Self::Agents, Self::Heartbeat, Self::Log];

    pub fn name(self) -> &'static str {
        match self {
            Self::Goal => "goal.json",
            Self::Tasks => "tasks.json",
            Self::Agents => "agents.json",
            Self::Heartbeat => "heartbeat.json",
            Self::Log => "events.ndjson",
            Self::NextLog => "events.next",
        }
    }

    pub fn is_log(self) -> bool {
        matches!(self, Self::Log | Self::NextLog)
    }

    pub(super) fn fault(self, message: impl Into<String>) -> Fault {
        Fault { file: self, line: None, message: message.into(), hint: String::new() }
    }

    pub(super) fn fault_at(self, line: usize, message: impl Into<String>) -> Fault {
        Fault { line: Some(line), ..self.fault(message) }
    }
}

impl Serialize for StateFile {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// What is wrong, and where.
#[derive(Clone, Debug, Serialize)]
pub struct Fault {
    pub file: StateFile,
    pub line: Option<usize>,
    pub message: String,
    /// If this is empty, the rule's own hint is used.
    pub hint: String,
}

impl Fault {
    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }
}

/// A fault, with the rule that it breaks.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub rule: Rule,
    #[serde(flatten)]
    pub fault: Fault,
}

/// How often one rule was broken.
#[derive(Clone, Debug, Serialize)]
pub struct Tally {
    pub severity: Severity,
    pub rule: Rule,
    pub count: u64,
    pub not_shown: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    kept: Vec<Finding>,
    counts: BTreeMap<(Severity, Rule), u64>,
}

impl Findings {
    /// Counts a breach of `rule`. `describe` runs only for a fault that is kept, so it may be slow.
    pub(super) fn add(&mut self, rule: Rule, describe: impl FnOnce() -> Fault) {
        self.add_as(rule.severity(), rule, describe);
    }

    /// Like `add`, but with another severity than the rule's own.
    pub(super) fn add_as(&mut self, severity: Severity, rule: Rule, describe: impl FnOnce() -> Fault) {
        let count = self.counts.entry((severity, rule)).or_default();
        *count += 1;
        if *count <= KEPT_PER_RULE {
            let fault = describe();
            let fault = if fault.hint.is_empty() { fault.hint(rule.hint()) } else { fault };
            self.kept.push(Finding { severity, rule, fault });
        }
    }

    /// The findings to print. Warnings come first, so that the failures are next to the summary.
    pub fn shown(&self) -> Vec<&Finding> {
        let mut shown: Vec<&Finding> = self.kept.iter().collect();
        shown.sort_by_key(|finding| (finding.severity, finding.fault.file, finding.fault.line));
        shown
    }

    pub fn tallies(&self) -> impl Iterator<Item = Tally> {
        self.counts.iter().map(|(&(severity, rule), &count)| Tally {
            severity,
            rule,
            count,
            not_shown: count.saturating_sub(KEPT_PER_RULE),
        })
    }

    pub fn count(&self, severity: Severity) -> u64 {
        self.tallies().filter(|tally| tally.severity == severity).map(|tally| tally.count).sum()
    }
}

/// Quotes text from a file for a message: shortened, and with newlines escaped.
pub(super) fn quoted(text: &str) -> String {
    const MAX_BYTES: usize = 80;
    let start = &text[..text.floor_char_boundary(MAX_BYTES)];
    serde_json::Value::from(if start.len() < text.len() { format!("{start}…") } else { text.to_owned() }).to_string()
}

/// A JSON value, shortened for a message.
pub(super) fn short_json(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| crate::model::text::excerpt(&value.to_string(), 60), quoted)
}
