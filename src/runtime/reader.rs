//! Reads what an agent CLI prints, as it prints it, and says in the end how the run went.

use std::time::Instant;

use serde_json::Value;

use super::adapter::{Adapter, adapter};
use super::errors::Class;
use super::run::{Finish, Run};
use super::session::SessionFiles;
use super::tally::Cost;
use crate::model::limits::MAX_LINE_BYTES;
use crate::model::text::last_bytes;
use crate::model::{Cli, ExitReason, Job, Prices, ProviderError, ProviderErrorKind, RunInfo, Spend};

const STDERR_BYTES_KEPT: usize = 300;
/// The shell's exit codes for a program that it cannot run, or find.
const CANNOT_RUN: [i32; 2] = [126, 127];

pub struct Reader {
    adapter: &'static dyn Adapter,
    prices: Prices,
    is_work: bool,
    run: Run,
    files: SessionFiles,
    /// The unfinished last line of stdout, and of stderr.
    pending: [Vec<u8>; 2],
    last_complaint: String,
}

impl Reader {
    pub fn new(job: &Job, cli: &Cli, prices: Prices) -> Self {
        let (mut run, mut files) = (Run::default(), SessionFiles::default());
        run.account.model.clone_from(&cli.model);
        files.resumed_at = job.kind.session().map(|_| job.started_at);
        Self {
            adapter: adapter(cli.runtime),
            prices,
            is_work: job.step().is_work(),
            run,
            files,
            pending: Default::default(),
            last_complaint: String::new(),
        }
    }

    pub fn take(&mut self, bytes: &[u8], is_stderr: bool) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let pending = &mut self.pending[usize::from(is_stderr)];
            // Cut, a record no longer parses, and shows as the text that it is.
            pending.extend(&piece[..piece.len().min(MAX_LINE_BYTES - pending.len())]);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(pending);
                self.take_line(&line, is_stderr);
            }
        }
    }

    fn take_line(&mut self, line: &[u8], is_stderr: bool) {
        if let (false, Ok(record @ Value::Object(_))) = (is_stderr, serde_json::from_slice(line)) {
            return self.adapter.read(&record, &mut self.run);
        }
        let line = anstream::adapter::strip_str(&String::from_utf8_lossy(line)).to_string();
        if !line.trim().is_empty() && !self.adapter.read_complaint(line.trim_end(), &mut self.run) {
            self.run.note(&line);
            self.last_complaint =
                last_bytes(&format!("{} {}", self.last_complaint, line.trim()), STDERR_BYTES_KEPT).to_owned();
        }
    }

    pub fn follow_session(&mut self) {
        self.files.follow(self.adapter, &mut self.run);
    }

    /// For a run whose session is recorded on another machine.
    pub fn take_session_line(&mut self, line: &str) {
        if let Ok(record) = serde_json::from_str(line) {
            self.adapter.read_session(&record, false, &mut self.run);
        }
    }

    /// For when it has exited.
    pub fn take_the_rest(&mut self) {
        [false, true].into_iter().for_each(|is_stderr| self.take(b"\n", is_stderr));
        self.follow_session();
        if let Some(left) = self.run.left_running() {
            self.run.note(&format!("{left} when the run ended"));
        }
        // Only now, since a CLI's own figure comes last.
        self.run.account.unknown_models = self.cost().unknown_models.into_iter().collect();
        let account = &self.run.account;
        let model = account.model.as_ref().map(|model| format!(", model {model}")).unwrap_or_default();
        if self.spend() != Spend::default() {
            self.run.note(&format!("{}{model}", self.spend()));
        }
    }

    pub fn new_transcript(&mut self) -> String {
        std::mem::take(&mut self.run.transcript)
    }

    pub fn spend(&self) -> Spend {
        self.cost().spend
    }

    fn cost(&self) -> Cost {
        self.run.tally.cost(&self.prices, self.run.account.model.as_deref())
    }

    pub fn account(&self) -> &RunInfo {
        &self.run.account
    }

    pub fn activity(&self) -> Option<&String> {
        self.run.provider_error.as_ref().map(|provider_error| &provider_error.reason).or(self.run.activity.as_ref())
    }

    pub fn words(&self) -> &str {
        &self.run.words
    }

    /// `Some` once it has printed its final result, with whether that is an error.
    /// A result is not final while the CLI waits for something that it runs in the background.
    pub fn result_is_error(&self) -> Option<bool> {
        match self.run.finish.as_ref()? {
            Finish::Done if !self.run.still_running.is_empty() => None,
            Finish::Done => Some(false),
            Finish::Failed(..) | Finish::Unfinished(_) | Finish::Capped => Some(true),
        }
    }

    /// What it keeps running into, if waiting for it to give up is pointless.
    pub fn stuck_at(&self) -> Option<&ProviderError> {
        self.run.provider_error.as_ref().filter(|_| self.run.is_stuck(Instant::now()))
    }

    /// What the run's own account makes of the way that its process ended.
    pub fn interpret(&self, exit_reason: ExitReason) -> ExitReason {
        let hindered = |provider_error| ExitReason::ProviderError { provider_error };
        let erred =
            |error: &str, class| ExitReason::Erred { error: error.to_owned(), is_unknown: class == Class::Unknown };
        let has_begun = self.run.account.session.is_some();
        // A reviewer's or planner's answer stands, whatever command it has left behind.
        let left_running = self.run.left_running().filter(|_| self.is_work);
        match (&self.run.finish, &self.run.provider_error, exit_reason) {
            (
                _,
                _,
                exit_reason @ (ExitReason::Lost
                | ExitReason::CouldNotStart { .. }
                | ExitReason::ProviderError { .. }
                | ExitReason::Cluster { .. }),
            ) => exit_reason,
            // Work that is finished and paid for is not thrown away because a stop came a moment later.
            (Some(Finish::Done), _, ExitReason::Stopped | ExitReason::OutOfBudget | ExitReason::TimedOut { .. })
                if self.run.still_running.is_empty() =>
            {
                ExitReason::Lingered { is_error: false }
            }
            (_, _, exit_reason @ (ExitReason::Stopped | ExitReason::OutOfBudget)) => exit_reason,
            (Some(Finish::Capped), ..) => ExitReason::Capped,
            (_, Some(provider_error), _) => hindered(provider_error.clone()),
            // The error that it prints on being ended is not why it was.
            (_, None, exit_reason @ (ExitReason::TimedOut { .. } | ExitReason::Stalled { .. })) => exit_reason,
            (finish, None, ExitReason::Exited { code }) if code != 0 => {
                let (reason, class) = match finish {
                    Some(Finish::Failed(error, class)) => (error, *class),
                    _ => (&self.last_complaint, Class::Unknown),
                };
                let of_exit = self.adapter.hindrance_of_exit(code).filter(|_| class == Class::Unknown);
                match (class.cause().or(of_exit), finish) {
                    (Some(cause), _) => hindered(ProviderError::new(cause, reason)),
                    _ if !has_begun && self.files.resumed_at.is_some() && !CANNOT_RUN.contains(&code) => {
                        ExitReason::SessionGone
                    }
                    _ if !has_begun => hindered(ProviderError::new(
                        ProviderErrorKind::Program,
                        &format!("it exited with {code}: {reason}"),
                    )),
                    (None, Some(Finish::Failed(..))) => erred(reason, class),
                    (None, _) => ExitReason::Exited { code },
                }
            }
            (Some(Finish::Failed(error, class)), ..) => erred(error, *class),
            (Some(Finish::Unfinished(reason)), ..) => ExitReason::Unfinished { reason: reason.clone() },
            (_, None, exit_reason) if !exit_reason.is_success() => exit_reason,
            (Some(Finish::Done), None, exit_reason) => match left_running {
                Some(reason) => ExitReason::Unfinished { reason },
                None => exit_reason,
            },
            (None, None, _) if has_begun => {
                ExitReason::Unfinished { reason: "it exited before it gave a result".into() }
            }
            (None, None, exit_reason) => exit_reason,
        }
    }
}
