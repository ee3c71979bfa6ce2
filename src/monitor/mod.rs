//! Monitors all of the user's Claude Code sessions, whether or not aos started them. Here a session is one conversation
//! with Claude Code: a main agent and its subagents.
//!
//! `aos hook` turns each hook event (`payload`) into a line (`record`) of a log that belongs to the user and not to a
//! goal (`log`). A `Monitor` rebuilds each session's state from that log (`sessions`), and finds those that need
//! attention (`flags`).

mod flags;
mod log;
mod payload;
mod program;
mod record;
mod sessions;
mod settings;
mod transcripts;
pub mod watchdog;

use std::collections::BTreeMap;
use std::time::Duration;

pub use flags::{Flag, FlagKind};
pub use log::{append, folder};
pub use payload::{Event, Payload};
pub use record::{Attempt, Record};
pub use sessions::{Activity, ClaudeAgent, ClaudeSession, ToolUse};
pub use settings::Settings;
pub use transcripts::Transcripts;

use self::log::Log;
use self::sessions::SessionsById;
use crate::model::Timestamp;

const ENDED_IS_SHOWN_FOR: Duration = Duration::from_secs(15 * 60);
/// How long a session is shown after its last record, if it reported no end and its process cannot be checked.
const SILENT_IS_SHOWN_FOR: Duration = Duration::from_secs(24 * 3600);

/// Follows the log of hook records, and keeps the sessions' state up to date.
#[derive(Default)]
pub struct Monitor {
    log: Log,
    live: SessionsById,
}

/// The sessions that are worth showing at one time, by id, and the flags on those that need attention.
pub struct SessionSnapshot {
    pub sessions: BTreeMap<String, ClaudeSession>,
    pub flags: Vec<Flag>,
}

impl Monitor {
    /// Applies the records that were appended since the last call.
    pub fn catch_up(&mut self) -> anyhow::Result<()> {
        let first_new = self.log.read_new()?;
        // Index 0 means that the log is being read from its start, as after a rotation, so the state starts over too.
        if first_new == 0 {
            self.live = SessionsById::default();
        }
        for record in &self.log.records[first_new..] {
            self.live.apply(record);
        }
        Ok(())
    }

    /// The times of the first and the last record.
    pub fn span(&self) -> Option<(Timestamp, Timestamp)> {
        Some((self.log.records.first()?.ts, self.log.records.last()?.ts))
    }

    /// The times of the records just before and just after `at`.
    pub fn record_times_around(&self, at: Timestamp) -> (Option<Timestamp>, Option<Timestamp>) {
        let times = || self.log.records.iter().map(|record| record.ts);
        (times().filter(|ts| *ts < at).max(), times().filter(|ts| *ts > at).min())
    }

    /// The sessions as they were at the time `at`. `is_gone` says whether a record's `process` has exited.
    pub fn snapshot(&self, at: Timestamp, settings: &Settings, is_gone: fn(&str) -> bool) -> SessionSnapshot {
        // For an earlier time, the records up to then are applied again.
        let mut past = SessionsById::default();
        let is_past = self.span().is_some_and(|(_, last)| at < last);
        if is_past {
            for record in self.log.records.iter().filter(|record| record.ts <= at) {
                past.apply(record);
            }
        }
        let recent = |(_, session): &(&String, &ClaudeSession)| at.since(session.last_at()) < SILENT_IS_SHOWN_FOR;
        let mut sessions = BTreeMap::new();
        let state = if is_past { &past } else { &self.live };
        for (id, session) in state.by_id.iter().filter(recent) {
            let mut session = session.clone();
            // A killed session reports no end, so it is taken to have ended with its last record.
            let has_no_later_record = self.live.by_id.get(id).is_some_and(|live| live.last_at() == session.last_at());
            if !session.has_ended() && has_no_later_record && session.process.as_deref().is_some_and(is_gone) {
                session.end(session.last_at());
            }
            let is_shown = |agent: &ClaudeAgent| !agent.has_ended() || at.since(agent.since) < ENDED_IS_SHOWN_FOR;
            session.subagents.retain(|_, agent| is_shown(agent));
            if is_shown(&session.main) {
                sessions.insert(id.clone(), session);
            }
        }
        SessionSnapshot { flags: flags::find_all(&sessions, settings, at), sessions }
    }
}
