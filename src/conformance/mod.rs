//! The rules that `validate` checks. Nothing here writes to the directory that it is given.

#[cfg(test)]
mod agreement;
mod behaviour;
mod documents;
mod findings;
mod log;
mod records;
mod replay;
mod rules;
pub mod schema;
pub mod selftest;
mod views;

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use documents::Documents;
pub use findings::{Finding, Findings, StateFile, Tally};
pub use rules::{Rule, Severity};

use crate::model::{Head, Timestamp};
use crate::store::{Root, lock};

/// How often a directory that fails while it changes is read.
const MAX_READINGS: usize = 4;
const LONGEST_WAIT_FOR_WRITER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Takes the place of the clock.
    pub now: Option<Timestamp>,
    /// Another tool's behaviour fails, as ours does.
    pub strict: bool,
    pub allow_extensions: bool,
    /// The hash, whole or shortened, of a line that the chain must hold.
    pub head: Option<String>,
}

#[derive(Debug)]
pub struct Report {
    pub dir: PathBuf,
    pub findings: Findings,
    pub tasks: usize,
    pub agents: usize,
    pub events: usize,
    /// The last line of a chain that holds from its start.
    pub head: Option<Head>,
}

impl Report {
    pub fn conforms(&self) -> bool {
        self.findings.count(Severity::Failure) == 0
    }
}

/// The state folder that `dir` stands for: itself, or that of the root or project that it is.
pub fn state_folder(dir: &Path) -> PathBuf {
    let holds_state = StateFile::STANDARD.iter().any(|file| dir.join(file.name()).exists());
    let inner = [dir.join(Root::PROJECT_FOLDER).join("state"), dir.join("state")];
    // A project may well have a tasks.json of its own.
    let is_meant = |state: &PathBuf| state.is_dir() && (!holds_state || state.join(StateFile::Log.name()).exists());
    inner.into_iter().find(is_meant).unwrap_or_else(|| dir.to_owned())
}

/// Checks a state folder. Its files cannot be read at one instant, so a failure stands only once they held still.
pub fn check(dir: &Path, options: &Options) -> Report {
    let mut readings = 0;
    loop {
        let before = versions(dir);
        let report = check_once(dir, options);
        readings += 1;
        if report.conforms() || readings == MAX_READINGS {
            return report;
        }
        wait_for_writer(dir);
        if versions(dir) == before {
            return report;
        }
    }
}

fn check_once(dir: &Path, options: &Options) -> Report {
    let mut findings = Findings::default();
    // The old goal's files are on their way to the archive, and the new goal's follow from its log.
    let is_handing_over = dir.join(StateFile::NextLog.name()).exists();
    let (documents, log_file) = if is_handing_over {
        let message = "a new goal is taking over, so only its log was checked";
        findings.add(Rule::Handover, || StateFile::NextLog.fault(message));
        (Documents::default(), StateFile::NextLog)
    } else {
        (Documents::load(dir, &mut findings), StateFile::Log)
    };
    // Taken before the log is read, which may take long enough to make a fresh beat look late.
    let now = options.now.unwrap_or_else(|| SystemTime::now().into());
    // The log comes last, since it can then only be ahead of the files.
    let log::Summary { events, head, replay } = log::check(dir, log_file, &documents, options, &mut findings);
    records::check(&documents, &replay, now, &mut findings);
    let tasks = documents.tasks.as_ref().map_or(0, |tasks| tasks.records.len());
    let agents = documents.agents.as_ref().map_or(0, |agents| agents.records.len());
    Report { dir: dir.to_owned(), findings, tasks, agents, events, head }
}

fn versions(dir: &Path) -> Vec<Option<(u64, u64, i64, i64)>> {
    let files = StateFile::STANDARD.into_iter().chain([StateFile::NextLog]);
    let found = files.map(|file| dir.join(file.name()).metadata().ok());
    found.map(|found| found.map(|found| (found.ino(), found.len(), found.mtime(), found.mtime_nsec()))).collect()
}

/// Lets an aos command that is between two of its files finish. The lock is looked at and never kept.
fn wait_for_writer(dir: &Path) {
    let path = dir.join("../run/write.lock");
    let Ok(file) = documents::ensure_file(&path).and_then(|()| File::open(path)) else { return };
    let began = Instant::now();
    while lock::is_held(&file).unwrap_or(false) && began.elapsed() < LONGEST_WAIT_FOR_WRITER {
        std::thread::sleep(Duration::from_millis(5));
    }
}
