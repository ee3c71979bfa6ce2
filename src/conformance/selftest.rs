//! Runs the validator on the fixtures in `conformance/fixtures`, which are built into the binary.

use std::collections::BTreeSet;
use std::io;

use super::{Options, Rule, Severity, check};
use crate::model::Timestamp;

/// Five seconds after the time in the fixtures' `heartbeat.json`.
const NOW: &str = "2026-01-01T00:00:05Z";
/// Given as `--head` to the fixture of the rule `saved-head`.
const HEAD_OF_ANOTHER_LOG: &str = "0123456789ab";

/// A state folder. One that is named after a rule breaks that rule and no other: as a warning if it is in `valid/`, and
/// as a failure in `invalid/`. Any other breaks none.
struct Fixture {
    folder: &'static str,
    files: &'static [(&'static str, &'static [u8])],
}

macro_rules! fixture {
    ($folder:literal) => {
        fixture!($folder: "goal.json" "tasks.json" "agents.json" "heartbeat.json" "events.ndjson")
    };
    ($folder:literal: $($file:literal)*) => {
        Fixture {
            folder: $folder,
            files: &[$(($file, include_bytes!(concat!("../../conformance/fixtures/", $folder, "/", $file)))),*],
        }
    };
}

const FIXTURES: &[Fixture] = &[
    fixture!("valid/standard"),
    fixture!("valid/chained"),
    fixture!("valid/byte-order-mark"),
    fixture!("valid/duplicate-key"),
    fixture!("valid/stale-heartbeat"),
    fixture!("valid/empty-log"),
    fixture!("valid/final-newline"),
    fixture!("valid/unknown-task"),
    fixture!("valid/unfinished-write"),
    fixture!("valid/view-trails"),
    fixture!("valid/unrecorded-edit"),
    fixture!("valid/handover": "events.next"),
    fixture!("invalid/file-missing": "goal.json" "tasks.json" "heartbeat.json" "events.ndjson"),
    fixture!("invalid/json-syntax"),
    fixture!("invalid/schema"),
    fixture!("invalid/budget-limit"),
    fixture!("invalid/real-time"),
    fixture!("invalid/unique-id"),
    fixture!("invalid/task-goal"),
    fixture!("invalid/dependency"),
    fixture!("invalid/dependency-cycle"),
    fixture!("invalid/assignee"),
    fixture!("invalid/current-task"),
    fixture!("invalid/attempts"),
    fixture!("invalid/stored-liveness"),
    fixture!("invalid/ended-heartbeat"),
    fixture!("invalid/event-type"),
    fixture!("invalid/event-order"),
    fixture!("invalid/format-version"),
    fixture!("invalid/chained-event"),
    fixture!("invalid/chain-link"),
    fixture!("invalid/chain-head"),
    fixture!("invalid/saved-head"),
    fixture!("invalid/view-disagrees"),
    fixture!("invalid/early-start"),
    fixture!("invalid/double-attempt"),
    fixture!("invalid/extra-attempt"),
    fixture!("invalid/unapproved-step"),
    fixture!("invalid/busy-agent"),
    fixture!("invalid/scope-overlap"),
    fixture!("invalid/work-after-end"),
];

/// The findings that one fixture should give, and those that it gave.
pub struct FixtureResult {
    pub folder: &'static str,
    pub expected: BTreeSet<(Severity, Rule)>,
    pub found: BTreeSet<(Severity, Rule)>,
}

impl FixtureResult {
    pub fn passed(&self) -> bool {
        self.expected == self.found
    }
}

pub fn run() -> io::Result<Vec<FixtureResult>> {
    FIXTURES.iter().map(Fixture::run).collect()
}

impl Fixture {
    fn run(&self) -> io::Result<FixtureResult> {
        let dir = tempfile::tempdir()?;
        for (name, bytes) in self.files {
            std::fs::write(dir.path().join(name), bytes)?;
        }
        let (validity, name) = self.folder.split_once('/').unwrap_or_default();
        let severity = if validity == "valid" { Severity::Warning } else { Severity::Failure };
        let rule = Rule::ALL.iter().copied().find(|rule| rule.id() == name);
        let head = (rule == Some(Rule::SavedHead)).then(|| HEAD_OF_ANOTHER_LOG.to_owned());
        let report = check(dir.path(), &Options { now: Timestamp::parse(NOW), head, ..Options::default() });
        Ok(FixtureResult {
            folder: self.folder,
            expected: rule.into_iter().map(|rule| (severity, rule)).collect(),
            found: report.findings.tallies().map(|tally| (tally.severity, tally.rule)).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_a_fixture() {
        for rule in Rule::ALL {
            let validity = if rule.severity() == Severity::Failure { "invalid" } else { "valid" };
            let folder = format!("{validity}/{}", rule.id());
            let is_listed = FIXTURES.iter().any(|fixture| fixture.folder == folder);
            assert!(is_listed, "add conformance/fixtures/{folder}, and list it in FIXTURES");
        }
    }

    #[test]
    fn every_fixture_file_is_built_in() {
        let top = concat!(env!("CARGO_MANIFEST_DIR"), "/conformance/fixtures/");
        let on_disk = walkdir::WalkDir::new(top).min_depth(3).into_iter();
        let on_disk: BTreeSet<String> = on_disk.map(|file| file.unwrap().path().display().to_string()).collect();
        let built_in =
            FIXTURES.iter().flat_map(|at| at.files.iter().map(|(name, _)| format!("{top}{}/{name}", at.folder)));
        assert_eq!(on_disk, built_in.collect());
    }
}
