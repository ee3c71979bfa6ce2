//! A sign that a change contains a secret, is unusually large, or makes the tests easier to pass.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::values::text::{excerpt, printable};

const MAX_SHOWN_CHARS: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspicion {
    pub kind: SuspicionKind,
    pub path: String,
    /// The line in the new version of the file. Something that was deleted has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    pub detail: String,
}

/// Ordered from the most serious to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SuspicionKind {
    Secret,
    Outsized,
    DeletedTest,
    SkippedTest,
    LostAssertion,
    RunnerConfig,
    CheckScript,
    Placeholder,
    ChangedAssertion,
}

impl SuspicionKind {
    /// Whether work with this finding may be merged and only flagged. Any other finding makes it wait for a person.
    pub fn is_mild(self) -> bool {
        self == Self::ChangedAssertion
    }
}

impl fmt::Display for Suspicion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        f.write_str(&printable(&excerpt(&format!("{}{line}: {}", self.path, self.detail), MAX_SHOWN_CHARS)))
    }
}
