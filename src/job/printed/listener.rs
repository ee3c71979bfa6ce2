//! Keeps what a job prints. Secrets are masked first. An agent CLI's stream is kept, and its log is a transcript that people can read.

use std::fs;

use super::log_file::{Output, read_tail};
use super::masking::{Channel, MaskedLine, OutputMasker};
use crate::job::files::JobFiles;
use crate::job::launch::Launch;
use crate::job::report::Report;
use crate::model::text::last_bytes;
use crate::model::{ExitReason, Job, Prices, RunInfo, Spend};
use crate::monitor::watchdog::LoopReport;
use crate::runtime::{self, Reader};
use crate::secrets::Secrets;

/// An answer is read from this much of the end.
const MAX_ANSWER_BYTES: usize = 256 << 10;

pub struct Listener<'a> {
    files: &'a JobFiles,
    masker: OutputMasker,
    log: Output,
    /// The end of stdout alone, for a command that owes an answer.
    answer: Option<Vec<u8>>,
    stream: Option<Box<Stream>>,
    /// What the watchdog has reported.
    blocker: Option<LoopReport>,
}

struct Stream {
    reader: Reader,
    raw: Output,
    reported: Report,
}

/// What a job said, once it is over.
#[derive(Default)]
pub struct RunResult {
    pub exit_reason: ExitReason,
    pub spend: Spend,
    pub account: Option<RunInfo>,
    /// Missing for a job whose words are simply the end of its log.
    pub words: Option<String>,
}

impl<'a> Listener<'a> {
    pub fn new(launch: &Launch, files: &'a JobFiles) -> Self {
        let stream = launch.job.kind.cli().map(|cli| {
            let reader = Reader::new(&launch.job, cli, launch.prices.clone());
            Box::new(Stream { reader, raw: Output::new(files.stream()), reported: Report::default() })
        });
        let answer = (stream.is_none() && launch.kind.expects_answer()).then(Vec::new);
        Self {
            files,
            masker: OutputMasker::new(launch.secrets(files)),
            log: Output::new(files.log()),
            answer,
            stream,
            blocker: None,
        }
    }

    /// Otherwise both go down one pipe, which keeps their order.
    pub fn tells_stderr_apart(&self) -> bool {
        self.stream.is_some() || self.answer.is_some()
    }

    pub fn reader(&self) -> Option<&Reader> {
        self.stream.as_ref().map(|stream| &stream.reader)
    }

    pub fn secrets(&self) -> &Secrets {
        &self.masker.secrets
    }

    pub fn take(&mut self, bytes: &[u8], is_stderr: bool) {
        if self.stream.is_some() && !is_stderr {
            self.masker.lines(bytes).iter().for_each(|line| self.take_line(line));
        } else {
            let masked = self.masker.text(if is_stderr { Channel::Stderr } else { Channel::Stdout }, bytes);
            self.take_text(&masked, is_stderr);
        }
        self.pass_on();
    }

    /// Takes what the masker still holds back, once the job has ended.
    fn take_the_rest(&mut self) {
        let line = self.masker.rest_of_line();
        self.take_line(&line);
        for (channel, is_stderr) in [(Channel::Stdout, false), (Channel::Stderr, true)] {
            let masked = self.masker.rest_of_text(channel);
            self.take_text(&masked, is_stderr);
        }
        self.stream.iter_mut().for_each(|stream| stream.reader.take_the_rest());
        self.pass_on();
        self.log.push(&self.masker.rest_of_text(Channel::Transcript));
    }

    fn take_line(&mut self, line: &MaskedLine) {
        if let Some(stream) = &mut self.stream {
            stream.raw.push(&line.to_keep);
            stream.reader.take(&line.to_read, false);
        }
    }

    fn take_text(&mut self, bytes: &[u8], is_stderr: bool) {
        if let Some(stream) = &mut self.stream {
            return stream.reader.take(bytes, is_stderr);
        }
        self.log.push(bytes);
        if let Some(answer) = self.answer.as_mut().filter(|_| !is_stderr) {
            answer.extend(bytes);
            answer.drain(..answer.len().saturating_sub(MAX_ANSWER_BYTES));
        }
    }

    pub fn follow_session(&mut self) {
        self.stream.iter_mut().for_each(|stream| stream.reader.follow_session());
        self.pass_on();
    }

    pub fn take_session_line(&mut self, line: &str) {
        self.stream.iter_mut().for_each(|stream| stream.reader.take_session_line(line));
        self.pass_on();
    }

    fn pass_on(&mut self) {
        let Some(Stream { reader, reported, .. }) = self.stream.as_deref_mut() else { return };
        self.log.push(&self.masker.text(Channel::Transcript, reader.new_transcript().as_bytes()));
        let report = report_of(reader);
        // On a full disk it is tried again, and the supervisor knows the spend all the same.
        if report != *reported && self.files.add_report(report.clone()).is_ok() {
            *reported = report;
        }
    }

    /// `Some` once an agent has printed its final result, with whether that is an error.
    pub fn result_is_error(&self) -> Option<bool> {
        let of_any_command = || runtime::final_result_is_error(&read_tail(&self.files.log(), MAX_ANSWER_BYTES));
        self.reader().map_or_else(of_any_command, Reader::result_is_error)
    }

    pub fn look_for_a_blocker(&mut self) {
        self.blocker = self.blocker.take().or_else(|| self.files.blocker());
    }

    pub fn looped(&self) -> Option<ExitReason> {
        self.blocker.as_ref().map(|blocker| ExitReason::Looped { call: blocker.call.clone(), times: blocker.times })
    }

    /// An agent that the watchdog has stopped may exit before we end it, and as if all were well.
    pub fn finish(mut self, how: ExitReason) -> RunResult {
        self.look_for_a_blocker();
        let looped = self.looped().filter(|_| !matches!(how, ExitReason::Stopped | ExitReason::Lost));
        let run_result = self.conclude(how);
        RunResult { exit_reason: looped.unwrap_or(run_result.exit_reason), ..run_result }
    }

    fn conclude(mut self, how: ExitReason) -> RunResult {
        self.take_the_rest();
        // The end of the log is what the retry is told, and what a person is shown.
        self.blocker
            .iter()
            .for_each(|blocker| self.log.push(self.masker.secrets.mask(&format!("\n{blocker}")).as_bytes()));
        self.log.finish();
        let Some(Stream { reader, raw, .. }) = self.stream.map(|stream| *stream) else {
            let words = self.answer.map(|answer| runtime::closing_words(&String::from_utf8_lossy(&answer)));
            return RunResult { exit_reason: how, words, ..RunResult::default() };
        };
        raw.finish();
        let words = Some(last_bytes(&self.masker.secrets.mask(reader.words()), MAX_ANSWER_BYTES).to_owned());
        RunResult {
            exit_reason: reader.interpret(how),
            spend: reader.spend(),
            account: Some(reader.account().clone()),
            words,
        }
    }
}

fn report_of(reader: &Reader) -> Report {
    Report {
        text: Some(reader.activity().cloned().unwrap_or_default()),
        spend: reader.spend(),
        account: Some(reader.account().clone()),
    }
}

/// Reports what a CLI spent after its supervisor had died, as far as its own files tell. It must have ended.
pub fn recover(files: &JobFiles, job: &Job, prices: Prices) {
    let (Some(cli), Ok(stream)) = (job.kind.cli(), fs::read(files.stream())) else { return };
    let mut reader = Reader::new(job, cli, prices);
    reader.take(&stream, false);
    reader.take_the_rest();
    // The last report stands, if this one cannot be written.
    let _ = files.add_report(report_of(&reader));
}
