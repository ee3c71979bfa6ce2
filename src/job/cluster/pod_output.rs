//! Hands each stream of a pod to what would have read it on this machine.

use std::collections::BTreeMap;
use std::time::Duration;

use super::frames::{Piece, Progress};
use crate::job::JobFiles;
use crate::job::launch::Launch;
use crate::job::messages::{Message, checked};
use crate::job::printed::listener::Listener;
use crate::job::printed::log_file::Output;
use crate::job::report::Report;
use crate::model::limits::MAX_LINE_BYTES;
use crate::model::text::grouped;
use crate::model::{Question, Spend, Usd};
use crate::secrets::StreamMasker;

/// Linux counts a process's time in these, on every architecture that a node has.
const TICK: Duration = Duration::from_millis(10);
/// An agent and its subagents have a record each.
const MAX_STREAMS: usize = 256;

/// How far the pod's script is known to have come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Fetching,
    Working,
    Pushing,
    Ended,
}

pub struct Inbox<'a> {
    pub listener: Listener<'a>,
    pub setup_log: Output,
    setup_masker: StreamMasker,
    pub progress: Progress,
    pub phase: Phase,
    pub cpu: Duration,
    files: &'a JobFiles,
    /// What is not yet handed on, of each stream that is read by the line.
    pending: BTreeMap<String, Vec<u8>>,
}

impl<'a> Inbox<'a> {
    pub fn new(launch: &Launch, files: &'a JobFiles) -> Self {
        Self {
            listener: Listener::new(launch, files),
            setup_log: Output::new(files.during_setup().log()),
            setup_masker: StreamMasker::default(),
            progress: Progress::default(),
            phase: Phase::Fetching,
            cpu: Duration::ZERO,
            files,
            pending: BTreeMap::new(),
        }
    }

    /// Returns whether it was new output.
    pub fn take(&mut self, piece: Piece) -> bool {
        let Some(missing) = self.progress.admit(&piece) else { return false };
        let (stream, bytes) = (piece.stream.as_str(), &piece.bytes);
        self.phase = self.phase.max(match stream {
            "over" => Phase::Pushing,
            "end" => Phase::Ended,
            _ => Phase::Working,
        });
        if missing > 0 && ["out", "err"].contains(&stream) {
            let notice =
                format!("\n[aos: {} bytes of output were gone before they could be copied]\n", grouped(missing));
            self.listener.take(notice.as_bytes(), stream == "err");
        }
        match stream {
            "out" | "err" => self.listener.take(bytes, stream == "err"),
            "setup" => self.setup_log.push(&self.setup_masker.push(self.listener.secrets(), bytes)),
            _ if self.pending.len() < MAX_STREAMS || self.pending.contains_key(stream) => {
                let pending = self.pending.entry(stream.into()).or_default();
                if missing > 0 || pending.len() > MAX_LINE_BYTES {
                    pending.clear();
                }
                pending.extend(bytes);
            }
            _ => {}
        }
        if self.phase >= Phase::Pushing {
            self.setup_log.push(&self.setup_masker.finish(self.listener.secrets()));
        }
        self.hand_on_lines();
        ["out", "err", "setup"].contains(&stream)
    }

    fn hand_on_lines(&mut self) {
        let session = self.listener.reader().and_then(|reader| reader.account().session.clone());
        // A home that pods share holds others' records too. Each CLI puts at least this much of its id in the path.
        let is_ours = |stream: &str| session.as_ref().is_some_and(|id| stream.contains(id.get(..8).unwrap_or(id)));
        for (stream, pending) in &mut self.pending {
            let is_session = stream.starts_with("session:");
            if is_session && !is_ours(stream) {
                continue;
            }
            let whole = memchr::memrchr(b'\n', pending).map_or(0, |newline| newline + 1);
            for line in String::from_utf8_lossy(pending.drain(..whole).as_slice()).lines() {
                match stream.as_str() {
                    _ if is_session => self.listener.take_session_line(line),
                    "cpu" => self.cpu = line.parse().map_or(self.cpu, |ticks| TICK.saturating_mul(ticks)),
                    // As with `aos` itself, a message that breaks a rule is not kept.
                    "said" => {
                        if let Err(error) = pass_on(self.files, &self.listener.secrets().mask(line)) {
                            tracing::warn!("a message from its pod was dropped: {error:#}");
                        }
                    }
                    _ => {}
                }
            }
        }
    }
}

/// A line of `aos.sh`. A supervisor that takes a job up hears it all again.
fn pass_on(files: &JobFiles, line: &str) -> anyhow::Result<()> {
    match line.replace('\x1e', "\n").split('\x1f').collect::<Vec<_>>()[..] {
        ["progress", text, usd, tokens, ""] => {
            let spend = Spend {
                usd: usd.parse::<f64>().ok().filter(|usd| *usd >= 0.0).map(Usd::from),
                tokens: tokens.parse().ok(),
                estimated: false,
            };
            let text = Some(text.to_owned()).filter(|text| !text.is_empty());
            files.add_report(Report { text, spend, account: None }).map(drop)
        }
        ["note", text, ""] => match checked("the note", text)? {
            text if files.notes().contains(&text) => Ok(()),
            text => files.send(Message::Note(text)),
        },
        ["ask", text, recommended, ""] => {
            let recommended = Some(checked("the recommended answer", recommended)?);
            files.send(Message::Ask(Question { text: checked("the question", text)?, recommended }))
        }
        _ => Ok(()),
    }
}
