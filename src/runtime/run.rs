//! What is known of one run of an agent CLI, in terms that are the same for all of them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::errors::Class;
use super::tally::Tally;
use crate::model::text::{counted, excerpt};
use crate::model::{ProviderError, RunInfo, Timestamp};

const RESULT_LINES_SHOWN: usize = 6;
const LINE_CHARS: usize = 200;
const MAX_DENIED: usize = 20;
/// A CLI retries a refused login or a lost network for minutes, or for ever. A hold waits more cheaply.
const RETRIES_ALLOWED: u32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Finish {
    Done,
    Failed(String, Class),
    /// It gave no error, but stopped short of the end of its work, for this reason.
    Unfinished(String),
    /// At its own spending flag.
    Capped,
}

#[derive(Default)]
pub struct Run {
    pub account: RunInfo,
    pub tally: Tally,
    /// The tool that it is using.
    pub activity: Option<String>,
    /// What it said last.
    pub words: String,
    pub finish: Option<Finish>,
    /// The commands and subagents that it has started and that have not ended, by the CLI's ids.
    pub still_running: BTreeMap<String, String>,
    /// What it ran into, if it has not got through since.
    pub provider_error: Option<ProviderError>,
    /// The code of its latest error, for a CLI that gives that before the error itself.
    pub error_code: String,
    hopeless_retries: u32,
    /// When we stop waiting for its next try.
    patience_ends: Option<Instant>,
    /// What has been added to the transcript since this was last taken.
    pub transcript: String,
    is_in_mid_line: bool,
}

impl Run {
    /// The id goes on a later command line and into a path, so an odd one is not kept.
    pub fn begins(&mut self, session: &str, model: Option<&str>) {
        let is_plain = session.len() <= 100
            && session.starts_with(|c: char| c.is_ascii_alphanumeric())
            && session.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        model.inspect(|model| self.uses_model(model));
        if is_plain && self.account.session.is_none() {
            self.account.session = Some(session.to_owned());
            let model = self.account.model.as_ref().map(|model| format!(", model {model}")).unwrap_or_default();
            self.note(&format!("session {session}{model}"));
        }
    }

    pub fn uses_model(&mut self, model: &str) {
        self.account.model = Some(excerpt(model, 100));
    }

    pub fn says(&mut self, words: &str) {
        if !words.trim().is_empty() {
            self.end_line();
            self.goes_on_saying(words);
            self.end_line();
        }
    }

    /// For a CLI that prints its words in pieces.
    pub fn goes_on_saying(&mut self, piece: &str) {
        self.gets_through();
        if !std::mem::replace(&mut self.is_in_mid_line, true) {
            self.words.clear();
        }
        self.words += piece;
        self.transcript += piece;
        self.activity = None;
    }

    /// `input` is shown by its most telling field.
    pub fn uses_tool(&mut self, tool: &str, input: &Value) {
        const TELLING: [&str; 8] =
            ["command", "file_path", "filePath", "path", "pattern", "url", "query", "description"];
        let subject = input.as_str().or_else(|| TELLING.iter().find_map(|key| input[key].as_str()));
        let activity = excerpt(&format!("{tool} {}", subject.unwrap_or_default()), LINE_CHARS);
        self.gets_through();
        self.line("▸ ", &activity);
        self.activity = Some(activity);
    }

    pub fn tool_gives(&mut self, output: &str, is_error: bool) {
        let lines: Vec<&str> = output.lines().filter(|line| !line.trim().is_empty()).collect();
        for line in lines.iter().take(RESULT_LINES_SHOWN) {
            self.line(if is_error { "  ✗ " } else { "  │ " }, &line[..line.floor_char_boundary(LINE_CHARS)]);
        }
        if lines.len() > RESULT_LINES_SHOWN {
            self.line("  │ … ", &counted(lines.len() - RESULT_LINES_SHOWN, "more line"));
        }
    }

    pub fn is_denied(&mut self, tool: &str) {
        let tool = excerpt(tool, LINE_CHARS);
        if !self.account.denied.contains(&tool) && self.account.denied.len() < MAX_DENIED {
            self.note(&format!("{tool} was denied"));
            self.account.denied.push(tool);
        }
    }

    pub fn retries(&mut self, provider_error: ProviderError, is_hopeless: bool) {
        self.note(&format!("retrying: {}", provider_error.reason));
        self.hopeless_retries += u32::from(is_hopeless);
        self.provider_error = Some(provider_error);
    }

    /// For a CLI that may sleep for hours before that retry, and does not say for how long.
    pub fn must_retry_within(&mut self, patience: Duration) {
        self.patience_ends = Some(Instant::now() + patience);
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        self.hopeless_retries >= RETRIES_ALLOWED || self.patience_ends.is_some_and(|end| end <= now)
    }

    pub fn gets_through(&mut self) {
        (self.provider_error, self.hopeless_retries, self.patience_ends, self.finish) = (None, 0, None, None);
    }

    pub fn fails(&mut self, error: &str, class: Class) {
        self.note(&format!("error: {error}"));
        self.finish = Some(Finish::Failed(excerpt(error, 300), class));
        self.provider_error = class.cause().map(|cause| ProviderError::new(cause, error));
    }

    /// Adds the time at which the service says that its obstacle ends.
    pub fn resets_at(&mut self, until: Option<Timestamp>) {
        if let Some(provider_error) = &mut self.provider_error {
            provider_error.until = until;
        }
    }

    pub fn is_done(&mut self) {
        self.gets_through();
        (self.finish, self.activity) = (Some(Finish::Done), None);
    }

    pub fn stops_short(&mut self, reason: &str) {
        self.gets_through();
        self.note(&format!("unfinished: {reason}"));
        (self.finish, self.activity) = (Some(Finish::Unfinished(excerpt(reason, 300))), None);
    }

    /// Names something that it started and has not seen the end of.
    pub fn left_running(&self) -> Option<String> {
        self.still_running.values().next().map(|name| format!("`{}` was still running", excerpt(name, 120)))
    }

    /// A line of ours in the transcript.
    pub fn note(&mut self, text: &str) {
        self.line("· ", &excerpt(text, 2 * LINE_CHARS));
    }

    pub fn line(&mut self, mark: &str, text: &str) {
        self.end_line();
        self.transcript += &format!("{mark}{text}\n");
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_in_mid_line) {
            self.transcript.push('\n');
        }
    }
}
