//! The rules that `aos validate` checks, for a state folder that aos or any other AOS-1 tool wrote. Nothing here writes
//! to that folder.
//!
//! `documents` reads the JSON files, `log` reads the log, and `records` checks the files against each other. A line
//! that aos wrote is *chained*: its `prev` is a hash of the bytes before it. Chained lines are also replayed, which
//! allows the exact checks in `behaviour` and `views`. Any other line is *foreign*.

#[cfg(test)]
mod agreement;
mod behaviour;
mod documents;
mod findings;
mod log;
mod options;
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
pub use options::Options;
pub use rules::{Rule, Severity};

use crate::model::Head;
use crate::store::{Root, lock};

/// The most times that a folder is read, when it fails the check but keeps changing.
const MAX_READINGS: usize = 4;
const LONGEST_WAIT_FOR_WRITER: Duration = Duration::from_secs(5);

/// The result of checking one state folder.
#[derive(Debug)]
pub struct ValidationReport {
    pub dir: PathBuf,
    pub findings: Findings,
    pub tasks: usize,
    pub agents: usize,
    pub events: usize,
    /// The last line of the hash chain, if the chain is intact.
    pub head: Option<Head>,
}

impl ValidationReport {
    pub fn conforms(&self) -> bool {
        self.findings.count(Severity::Failure) == 0
    }
}

/// Finds the state folder for `dir`, which may be a state folder, a root or a project.
pub fn state_folder(dir: &Path) -> PathBuf {
    let has_state_files = StateFile::STANDARD.iter().any(|file| dir.join(file.name()).exists());
    let inner = [dir.join(Root::PROJECT_FOLDER).join("state"), dir.join("state")];
    // A project may well have a tasks.json of its own.
    let is_state_folder =
        |state: &PathBuf| state.is_dir() && (!has_state_files || state.join(StateFile::Log.name()).exists());
    inner.into_iter().find(is_state_folder).unwrap_or_else(|| dir.to_owned())
}

/// Checks a state folder. Its files cannot all be read at one instant, so after a failure they are read again if they
/// changed meanwhile.
pub fn check(dir: &Path, options: &Options) -> ValidationReport {
    let mut readings = 0;
    loop {
        let before = file_versions(dir);
        let report = check_once(dir, options);
        readings += 1;
        if report.conforms() || readings == MAX_READINGS {
            return report;
        }
        wait_for_writer(dir);
        if file_versions(dir) == before {
            return report;
        }
    }
}

fn check_once(dir: &Path, options: &Options) -> ValidationReport {
    let mut findings = Findings::default();
    // While a new goal takes over, the old goal's files are moving to the archive and its own are not written yet.
    let is_handing_over = dir.join(StateFile::NextLog.name()).exists();
    let (documents, log_file) = if is_handing_over {
        let message = "a new goal is taking over, so only its log was checked";
        findings.add(Rule::Handover, || StateFile::NextLog.fault(message));
        (Documents::default(), StateFile::NextLog)
    } else {
        (Documents::load(dir, &mut findings), StateFile::Log)
    };
    // The time is taken before the log is read, which may take long enough to make a fresh heartbeat look late.
    let now = options.now.unwrap_or_else(|| SystemTime::now().into());
    // The log comes last, since it can then only be ahead of the files.
    let log::Summary { events, head, replay } = log::check(dir, log_file, &documents, options, &mut findings);
    records::check(&documents, &replay, now, &mut findings);
    let tasks = documents.tasks.as_ref().map_or(0, |tasks| tasks.records.len());
    let agents = documents.agents.as_ref().map_or(0, |agents| agents.records.len());
    ValidationReport { dir: dir.to_owned(), findings, tasks, agents, events, head }
}

/// The inode, size and time of each state file, to tell whether any has changed.
fn file_versions(dir: &Path) -> Vec<Option<(u64, u64, i64, i64)>> {
    let files = StateFile::STANDARD.into_iter().chain([StateFile::NextLog]);
    let found = files.map(|file| dir.join(file.name()).metadata().ok());
    found.map(|found| found.map(|found| (found.ino(), found.len(), found.mtime(), found.mtime_nsec()))).collect()
}

/// Waits for a running aos command to finish writing. The lock is only tested, never kept.
fn wait_for_writer(dir: &Path) {
    let path = dir.join("../run/write.lock");
    let Ok(file) = documents::ensure_file(&path).and_then(|()| File::open(path)) else { return };
    let started = Instant::now();
    while lock::is_held(&file).unwrap_or(false) && started.elapsed() < LONGEST_WAIT_FOR_WRITER {
        std::thread::sleep(Duration::from_millis(5));
    }
}
