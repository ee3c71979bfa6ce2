//! The other tool's file that a goal came from, and what the person chose for it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{Defaults, Usd, is_default};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Plan,
    Taskmaster,
    Beads,
    Speckit,
    Ralph,
    Checklist,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Plan => "an aos plan",
            Self::Taskmaster => "Taskmaster",
            Self::Beads => "beads",
            Self::Speckit => "Spec Kit",
            Self::Ralph => "Ralph",
            Self::Checklist => "a checklist",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    /// Relative to the folder where commands run, unless it is absolute.
    pub file: String,
    pub format: Format,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tag: Option<String>,
    // The other fields are set only if the person chose them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub write_back: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_usd: Option<Usd>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_wall_clock_s: Option<f64>,
}

impl Imported {
    pub fn writes_back(&self) -> bool {
        self.write_back == Some(true)
    }

    /// Fills in what the person did not choose this time from the `last` import.
    pub fn keep_choices_of(&mut self, last: &Self) {
        self.write_back = self.write_back.or(last.write_back);
        self.max_usd = self.max_usd.or(last.max_usd);
        self.max_wall_clock_s = self.max_wall_clock_s.or(last.max_wall_clock_s);
        if self.checks.is_empty() {
            self.checks.clone_from(&last.checks);
        }
    }

    /// The checks and budget for this goal: what the person chose, or else the config's `defaults`.
    pub fn checks_and_budget(&self, usual: &Defaults) -> Defaults {
        Defaults {
            checks: if self.checks.is_empty() { &usual.checks } else { &self.checks }.clone(),
            max_usd: self.max_usd.unwrap_or(usual.max_usd),
            max_wall_clock_s: self.max_wall_clock_s.unwrap_or(usual.max_wall_clock_s),
        }
    }
}
