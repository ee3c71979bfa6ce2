//! The results of `aos doctor`, to which each check adds its own.

use std::fmt::Display;

use serde::Serialize;

use crate::cli::Context;
use crate::model::Hint;
use crate::store::ErrorReport;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    /// Something that keeps work from running as it should.
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    /// The heading that it is shown under, such as "config" or "disk".
    pub area: &'static str,
    pub level: Level,
    pub text: String,
    pub fix: Option<String>,
}

pub struct Findings<'a> {
    pub context: &'a Context,
    pub all: Vec<Finding>,
}

impl Findings<'_> {
    pub fn ok(&mut self, area: &'static str, text: impl Into<String>) {
        self.all.push(Finding { area, level: Level::Ok, text: text.into(), fix: None });
    }

    pub fn add(&mut self, level: Level, area: &'static str, text: impl Into<String>, fix: impl Into<String>) {
        self.all.push(Finding { area, level, text: text.into(), fix: Some(fix.into()) });
    }

    /// Adds an error. Its hint is shown as the fix, or `default_fix` if it has none.
    pub fn error(&mut self, level: Level, area: &'static str, error: &anyhow::Error, default_fix: &str) {
        for entry in ErrorReport::of(error).entries {
            let fix = entry.hint.as_ref().map_or(default_fix.into(), Hint::to_string);
            self.add(level, area, entry.summary(), fix);
        }
    }

    /// A `Remedy` or another of our commands, in backticks, with `--root` added if the current folder needs it.
    pub fn suggest(&self, command: impl Display) -> String {
        format!("`{}`", self.context.suggest(command))
    }

    pub fn count(&self, level: Level) -> usize {
        self.all.iter().filter(|finding| finding.level == level).count()
    }
}
