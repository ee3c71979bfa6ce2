//! Pages through the log's events, newest first, with a bound on the work of each page.

use std::fs::File;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::store::log::{self, Entry};
use crate::store::{Root, files};
use crate::view::{EventLine, Tone};

const PAGE_EVENTS: usize = 100;
/// A page ends after this much of the log even if it has few events, and says where to continue.
const MAX_SCANNED_BYTES: u64 = 32 << 20;
const MAX_PARSED_LINES: usize = 20_000;
/// This text near the start of a line marks a tick. Ticks are most of a long log, so they are skipped without parsing.
const TICK: &str = r#","type":"heartbeat.tick","#;
const TICK_WITHIN_BYTES: usize = 100;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    All,
    #[default]
    Notable,
    Problems,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EventQuery {
    level: Level,
    task: Option<String>,
    text: String,
    /// Only the part of the log between the byte offsets `after` and `before` is searched.
    after: u64,
    before: Option<u64>,
}

#[derive(Default, Serialize)]
pub struct EventPage {
    events: Vec<EventLine>,
    /// The `before` of the next page, or `None` if this is the last.
    next: Option<u64>,
}

impl EventQuery {
    pub fn run(&self, root: &Root) -> Result<EventPage> {
        let mut page = EventPage::default();
        let Some(file) = files::optional(File::open(root.log()))? else { return Ok(page) };
        let end = self.before.unwrap_or(u64::MAX).min(file.metadata()?.len());
        let text = self.text.to_lowercase();
        let wants_ticks = self.level == Level::All && self.task.is_none();
        let mut parsed = 0;
        log::each_line_before(&file, end, |offset, bytes| {
            if offset < self.after {
                return false;
            }
            let line_start = String::from_utf8_lossy(&bytes[..bytes.len().min(TICK_WITHIN_BYTES)]);
            if wants_ticks || !line_start.contains(TICK) {
                parsed += 1;
                let line = Entry::parse(bytes).as_ref().map(EventLine::from);
                page.events.extend(line.filter(|line| self.is_match(line, &text)));
            }
            let is_full =
                page.events.len() >= PAGE_EVENTS || parsed >= MAX_PARSED_LINES || end - offset >= MAX_SCANNED_BYTES;
            page.next = (is_full && offset > self.after).then_some(offset);
            !is_full
        })?;
        Ok(page)
    }

    fn is_match(&self, line: &EventLine, text: &str) -> bool {
        let is_of_level = match self.level {
            Level::All => true,
            Level::Notable => line.tone != Tone::Routine,
            Level::Problems => matches!(line.tone, Tone::Attention | Tone::Bad),
        };
        is_of_level
            && (self.task.is_none() || self.task == line.task)
            && line.task.iter().chain([&line.text]).any(|words| words.to_lowercase().contains(text))
    }
}
