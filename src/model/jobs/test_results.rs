//! The results of the single tests that a check ran.

use serde::{Deserialize, Serialize};

use super::test_names::TestNames;
use crate::model::is_default;

/// What a check's test runners reported. Its size is bounded, however large the suite is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResults {
    pub passed: u32,
    /// Counts errors in loading too. It is more than the length of `failures` if some are not listed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: u32,
    /// Counts tests that are marked as expected to fail, or as still to write, too.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: u32,
    /// In the order of the output. Each name is there once.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: Vec<TestFailure>,
    /// The passed tests that the runner named. Many runners only count them.
    #[serde(skip_serializing_if = "is_default")]
    pub passed_names: TestNames,
    #[serde(skip_serializing_if = "is_default")]
    pub skipped_names: TestNames,
    /// Whether every runner reached its end, and left out no test because of a crash, an error in loading or a limit on
    /// failures.
    #[serde(rename = "complete")]
    pub is_complete: bool,
    /// Whether the check passed with no failures, or else failed with nothing to show for it but `failures`.
    pub explains_exit: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestFailure {
    /// As the runner names it, without what changes from run to run. For an error in loading, it is a file or a package.
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: TestFailureKind,
    /// Short, with secrets masked. It may have several lines, or be empty.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestFailureKind {
    /// The test ran, and one of its assertions failed.
    #[default]
    Assertion,
    /// The test or its fixture ran, and ended in some other exception or panic, or the runner does not say which.
    Exception,
    /// Tests could not be collected, imported or compiled, so they did not run.
    Load,
}

/// What one run says about one test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestStatus {
    Passed,
    Failed,
    Skipped,
    /// The run was complete and named all its tests, and this is not one of them.
    Absent,
    /// The run was complete and this test did not fail, but the results do not say whether it ran.
    NotFailed,
    /// The run was cut short, or some of its failures are not listed.
    Unknown,
}

impl TestResults {
    pub fn failure(&self, name: &str) -> Option<&TestFailure> {
        self.failures.iter().find(|failure| failure.name == name)
    }

    /// Whether `failures` is all that is wrong: the whole suite ran, and nothing else made the check fail.
    pub fn lists_every_failure(&self) -> bool {
        self.is_complete && self.explains_exit && self.failures.len() == self.failed as usize
    }

    pub fn status_of(&self, name: &str) -> TestStatus {
        let lacks = |names: &TestNames, count| names.count() == count && names.contains(name) == Some(false);
        if self.failure(name).is_some() {
            TestStatus::Failed
        } else if self.passed_names.contains(name) == Some(true) {
            TestStatus::Passed
        } else if self.skipped_names.contains(name) == Some(true) {
            TestStatus::Skipped
        } else if !self.lists_every_failure() {
            TestStatus::Unknown
        } else if lacks(&self.passed_names, self.passed) && lacks(&self.skipped_names, self.skipped) {
            TestStatus::Absent
        } else {
            TestStatus::NotFailed
        }
    }

    /// How many tests passed in `before` and neither passed nor failed here: they are gone, renamed or skipped. Where
    /// the runner only counts, or the suite is large, it is a lower bound.
    pub fn count_vanished_since(&self, before: &Self) -> u32 {
        let newly_failed: Vec<_> = self.failures.iter().filter(|now| before.failure(&now.name).is_none()).collect();
        let newly_passed = before.failures.iter().filter(|old| self.failure(&old.name).is_none());
        // A test that was fixed must not make up for one that is gone.
        let fixed = newly_passed.filter(|old| self.status_of(&old.name) == TestStatus::Passed).count() as u32;
        let still_there = self.passed.saturating_sub(fixed).saturating_add(newly_failed.len() as u32);
        let by_count = before.passed.saturating_sub(still_there);
        if self.passed_names.count() < self.passed {
            return by_count;
        }
        let mut ran = self.passed_names.clone();
        newly_failed.iter().for_each(|failure| ran.insert(&failure.name));
        before.passed_names.count_missing_from(&ran).max(by_count)
    }

    /// A complete run that names all its tests, and whose failures are assertions.
    #[cfg(test)]
    pub fn of(passed: &[&str], failed: &[&str]) -> Self {
        let failure = |name: &&str| TestFailure {
            name: (*name).into(),
            message: format!("{name} failed"),
            ..TestFailure::default()
        };
        Self {
            passed: passed.len() as u32,
            failed: failed.len() as u32,
            failures: failed.iter().map(failure).collect(),
            passed_names: passed.iter().collect(),
            is_complete: true,
            explains_exit: true,
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only_counted(results: TestResults) -> TestResults {
        TestResults { passed_names: TestNames::default(), ..results }
    }

    #[test]
    fn a_status_says_no_more_than_the_run_did() {
        let named = TestResults::of(&["a"], &["b"]);
        let statuses = |results: &TestResults| ["a", "b", "c"].map(|name| results.status_of(name));
        assert_eq!(statuses(&named), [TestStatus::Passed, TestStatus::Failed, TestStatus::Absent]);
        let counted = only_counted(named.clone());
        assert_eq!(statuses(&counted), [TestStatus::NotFailed, TestStatus::Failed, TestStatus::NotFailed]);
        let cut_short = TestResults { is_complete: false, ..named };
        assert_eq!(statuses(&cut_short), [TestStatus::Passed, TestStatus::Failed, TestStatus::Unknown]);
    }

    #[test]
    fn a_test_that_is_gone_has_vanished_and_one_that_fails_has_not() {
        let before = TestResults::of(&["a", "b"], &["old"]);
        assert_eq!(TestResults::of(&["a", "b", "new"], &["old"]).count_vanished_since(&before), 0);
        assert_eq!(TestResults::of(&["a"], &["b", "old"]).count_vanished_since(&before), 0);
        assert_eq!(TestResults::of(&["a", "new", "old"], &[]).count_vanished_since(&before), 1);
        let fewer = only_counted(TestResults::of(&["a"], &["old"]));
        assert_eq!(fewer.count_vanished_since(&only_counted(before)), 1);
    }
}
