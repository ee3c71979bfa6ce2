//! Exports spans, from a process of its own that follows the log. Nothing ever waits for it.
//!
//! The log is its queue: a bookmark says how far the collector has got, so an outage costs no memory and loses no span.

use std::fs::File;
use std::io;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::notifier::{complain, own_root, start_aside};
use crate::host::otlp::{Collector, SendError, Setup, Span};
use crate::job::logging;
use crate::model::{Digest, doubled};
use crate::store::{Replay, Root, files, lock, log};
use crate::view::{Beginning, Trace};

/// The first argument that makes `aos` an exporter. The root is the second, and it winds up when its stdin ends.
pub const EXPORT: &str = "__export";
const SPANS_PER_BATCH: usize = 512;
const MAX_GOALS_BEHIND: usize = 1000;
/// Failures in a row before a person is told, and tries that are left once our parent has gone.
const PATIENCE: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const LONGEST_LAST_WAIT: Duration = Duration::from_secs(30);

/// The parent's hold on an exporter, which sends what is left and exits once this is dropped or the parent dies.
pub struct Exporter(Option<Child>);

impl Exporter {
    pub fn start(root: &Root) -> Result<Self> {
        Ok(Self(Some(start_aside(EXPORT, root, Stdio::piped()).context("cannot start the exporter of spans")?)))
    }

    /// One that has given up would only be refused again.
    pub fn has_crashed(&mut self) -> bool {
        self.0.as_mut().is_some_and(|child| child.try_wait().ok().flatten().is_some_and(|status| !status.success()))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            // Waiting closes its stdin first.
            let _ = std::thread::Builder::new().spawn(move || child.wait());
        }
    }
}

/// The exporter itself.
pub fn export() -> Result<()> {
    let root = own_root()?;
    logging::run_in_background(&root, "exporter", || export_until_parent_exits(root.clone()))
}

fn export_until_parent_exits(root: Root) -> Result<()> {
    let collector = Setup::from_environment().collector.context("no collector is set")?;
    let (is_attended, attendance) = mpsc::channel::<()>();
    std::thread::spawn(move || (io::copy(&mut io::stdin(), &mut io::sink()), drop(is_attended)));
    let mut shipper = Shipper { replay: Replay::open(&root)?, root, collector, failures: 0 };
    let mut wait = shipper.round()?;
    while let Some(time) = wait
        && attendance.recv_timeout(time.max(shipper.collector.delay)) == Err(RecvTimeoutError::Timeout)
    {
        wait = shipper.round()?;
    }
    for _ in 0..PATIENCE {
        let Some(time) = wait else { break };
        std::thread::sleep(time.min(LONGEST_LAST_WAIT));
        wait = shipper.round()?.filter(|time| !time.is_zero());
    }
    Ok(())
}

/// What has kept spans from the collector, if anything has since it last took some.
pub fn export_trouble(root: &Root) -> Option<String> {
    Ledger::load(root).trouble
}

/// `run/traces.json`. Without it, the current goal is sent from its beginning.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Ledger {
    bookmark: Option<Bookmark>,
    /// A person has been told of it.
    trouble: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Bookmark {
    /// Of the current goal, or of one that went to the archive with spans unsent.
    trace: Digest,
    /// The last event that is dealt with.
    seq: u64,
    /// A place in the log that is not past that event's end.
    offset: u64,
}

impl Ledger {
    fn load(root: &Root) -> Self {
        serde_json::from_slice(&std::fs::read(root.run("traces.json")).unwrap_or_default()).unwrap_or_default()
    }

    fn save(&self, root: &Root) -> Result<()> {
        if *self != Self::load(root) {
            files::write(&root.run("traces.new"), &serde_json::to_vec(self)?)?;
            std::fs::rename(root.run("traces.new"), root.run("traces.json"))?;
        }
        Ok(())
    }
}

struct Shipper {
    root: Root,
    collector: Collector,
    replay: Replay,
    failures: u32,
}

impl Shipper {
    /// Sends all that it can. Returns how long to hold back, or `None` if it is no use to go on.
    fn round(&mut self) -> Result<Option<Duration>> {
        if !self.root.log().exists() && !self.root.next_log().exists() {
            return Ok(Some(Duration::ZERO));
        }
        let tx = files::private().append(true).create(true).open(self.root.run("traces.lock"))?;
        // In mid-handover, the last goal is not in the archive yet.
        if !lock::try_lock(&tx)? || self.root.next_log().exists() {
            return Ok(Some(FIRST_BACKOFF));
        }
        let mut ledger = Ledger::load(&self.root);
        let (origin, sent) = (self.collector.origin.clone(), self.send_all(&mut ledger)?);
        self.failures = if sent.is_ok() { 0 } else { self.failures + 1 };
        let (wait, trouble) = match sent {
            Ok(()) => (Some(Duration::ZERO), None),
            Err(SendError::Unavailable { why, retry_after }) => {
                let trouble = format!("spans are not reaching {origin}, and are kept until they do: {why}");
                (Some(backoff(self.failures).max(retry_after)), (self.failures >= PATIENCE).then_some(trouble))
            }
            Err(SendError::Dropped(why)) => {
                (Some(backoff(self.failures)), Some(format!("spans sent to {origin} were lost: {why}")))
            }
            Err(SendError::Refused(why)) => {
                (None, Some(format!("spans are kept for the next heartbeat, since {origin} does not take them: {why}")))
            }
        };
        let news = trouble.clone().filter(|_| ledger.trouble.is_none());
        ledger.trouble = trouble.or(ledger.trouble);
        ledger.save(&self.root)?;
        news.map(|text| complain(&self.root, text)).transpose()?;
        Ok(wait)
    }

    fn send_all(&mut self, ledger: &mut Ledger) -> Result<Result<(), SendError>> {
        if !self.replay.is_current(&self.root) {
            self.replay = Replay::open(&self.root)?;
        }
        self.replay.catch_up(drop)?;
        let Some(current) = Beginning::of(&self.root, self.replay.entries_from(0)) else { return Ok(Ok(())) };
        let marked = ledger.bookmark.as_ref().map(|bookmark| &bookmark.trace);
        for (folder, beginning) in marked.map_or_else(Vec::new, |marked| self.goals_since(marked, &current)) {
            let sent = Replay::open(&folder).map_or(Ok(Ok(())), |archived| self.send(&archived, &beginning, ledger))?;
            if sent.is_err() {
                return Ok(sent);
            }
        }
        self.send(&self.replay, &current, ledger)
    }

    /// Those in the archive from `marked` on, oldest first. None, if the current goal does not lead back to it.
    fn goals_since(&self, marked: &Digest, current: &Beginning) -> Vec<(Root, Beginning)> {
        let earlier = |later: &Beginning| {
            let folder = later.follows.clone().filter(|_| later.trace != *marked)?;
            let file = File::open(folder.log()).ok()?;
            Some((folder, Beginning::of(&self.root, log::entries_from(&file, 0, u64::MAX))?))
        };
        let goals: Vec<_> =
            std::iter::successors(earlier(current), |(_, later)| earlier(later)).take(MAX_GOALS_BEHIND).collect();
        goals.into_iter().rev().skip_while(|(_, beginning)| beginning.trace != *marked).collect()
    }

    /// The bookmark moves after a batch has gone, so a crash repeats spans and never loses one.
    fn send(&self, replay: &Replay, beginning: &Beginning, ledger: &mut Ledger) -> Result<Result<(), SendError>> {
        let trace = Trace::new(beginning, &replay.state);
        loop {
            ledger.bookmark.take_if(|bookmark| bookmark.trace != beginning.trace);
            let from =
                ledger.bookmark.get_or_insert(Bookmark { trace: beginning.trace.clone(), seq: 0, offset: 0 }).clone();
            ledger.save(&self.root)?;
            let (spans, bookmark) = next_batch(replay, &trace, from)?;
            let sent = if spans.is_empty() { Ok(()) } else { self.collector.send(&spans) };
            if matches!(sent, Ok(()) | Err(SendError::Dropped(_))) {
                ledger.bookmark = Some(bookmark);
            }
            if sent.is_ok() && !spans.is_empty() {
                ledger.trouble = None;
            }
            if sent.is_err() || spans.len() < SPANS_PER_BATCH {
                return Ok(sent);
            }
        }
    }
}

/// The spans that end after `bookmark`, and the bookmark after them.
fn next_batch(replay: &Replay, trace: &Trace, mut bookmark: Bookmark) -> Result<(Vec<Span>, Bookmark)> {
    let (mut spans, sent) = (Vec::new(), bookmark.seq);
    for entry in replay.entries_from(bookmark.offset) {
        let Some(event) = entry?.event.filter(|event| event.seq > sent) else { continue };
        if spans.len() == SPANS_PER_BATCH || trace.awaits_jobs(&event) {
            return Ok((spans, bookmark));
        }
        spans.extend(trace.ended_by(&event));
        bookmark.seq = event.seq;
    }
    Ok((spans, Bookmark { offset: replay.position().offset, ..bookmark }))
}

/// With jitter, so that a fleet does not come back to its collector in step.
fn backoff(failures: u32) -> Duration {
    let share = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
    doubled(FIRST_BACKOFF, failures - 1, LONGEST_BACKOFF).mul_f64(0.5 + share / 2.0)
}
