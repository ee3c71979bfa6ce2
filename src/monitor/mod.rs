//! Agent sessions as Claude Code's hooks report them: a private log for the user, outside any goal, and its fold.

mod flags;
mod fold;
mod log;
mod payload;
mod program;
mod record;
mod settings;
mod transcripts;
pub mod watchdog;

use std::collections::BTreeMap;
use std::time::Duration;

pub use flags::{Flag, FlagKind};
pub use fold::{Activity, Agent, Session, ToolUse};
pub use log::{append, folder};
pub use payload::{Event, Payload};
pub use record::{Attempt, Record};
pub use settings::Settings;
pub use transcripts::Transcripts;

use self::fold::Fold;
use self::log::Log;
use crate::model::Timestamp;

const ENDED_IS_SHOWN_FOR: Duration = Duration::from_secs(15 * 60);
/// For a session whose end was never reported, and whose process cannot be seen.
const SILENT_IS_SHOWN_FOR: Duration = Duration::from_secs(24 * 3600);

/// Follows the log.
#[derive(Default)]
pub struct Monitor {
    log: Log,
    live: Fold,
}

/// The sessions worth showing at one time.
pub struct Scene {
    pub sessions: BTreeMap<String, Session>,
    pub flags: Vec<Flag>,
}

impl Monitor {
    pub fn catch_up(&mut self) -> anyhow::Result<()> {
        let known = self.log.read_on()?;
        if known == 0 {
            self.live = Fold::default();
        }
        self.log.records[known..].iter().for_each(|record| self.live.apply(record));
        Ok(())
    }

    /// The times of the first and the last record.
    pub fn span(&self) -> Option<(Timestamp, Timestamp)> {
        Some((self.log.records.first()?.ts, self.log.records.last()?.ts))
    }

    /// The times of the records just before and just after `at`.
    pub fn steps_from(&self, at: Timestamp) -> (Option<Timestamp>, Option<Timestamp>) {
        let times = || self.log.records.iter().map(|record| record.ts);
        (times().filter(|ts| *ts < at).max(), times().filter(|ts| *ts > at).min())
    }

    /// How things stood `at` a time, which may be now. `is_gone` judges a record's `process`.
    pub fn scene(&self, at: Timestamp, settings: &Settings, is_gone: fn(&str) -> bool) -> Scene {
        let mut past = Fold::default();
        let is_past = self.span().is_some_and(|(_, last)| at < last);
        if is_past {
            self.log.records.iter().filter(|record| record.ts <= at).for_each(|record| past.apply(record));
        }
        let recent = |(_, session): &(&String, &Session)| at.since(session.last_at()) < SILENT_IS_SHOWN_FOR;
        let mut sessions = BTreeMap::new();
        for (id, session) in (if is_past { &past } else { &self.live }).sessions.iter().filter(recent) {
            let mut session = session.clone();
            // A killed session reports no end, so it is taken to have ended with its last record.
            let says_no_more = self.live.sessions.get(id).is_some_and(|live| live.last_at() == session.last_at());
            if !session.has_ended() && says_no_more && session.process.as_deref().is_some_and(is_gone) {
                session.end(session.last_at());
            }
            let is_shown = |agent: &Agent| !agent.has_ended() || at.since(agent.since) < ENDED_IS_SHOWN_FOR;
            session.subagents.retain(|_, agent| is_shown(agent));
            if is_shown(&session.main) {
                sessions.insert(id.clone(), session);
            }
        }
        Scene { flags: flags::raise(&sessions, settings, at), sessions }
    }
}
