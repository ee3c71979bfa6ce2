//! Holds a supervisor's own steps to its job's limits: making the worktree, copying, saving, hashing.
//!
//! Those steps block in git or in the file system, so a second thread watches them. At a limit it ends the job's
//! processes, records the outcome and exits the supervisor. Each step is safe to cut short, as it must be for a crash.

use std::fs::File;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::executor;
use super::tree::Tree;
use crate::job::files as job_files;
use crate::job::files::{Entry, JobFiles};
use crate::job::launch::Launch;
use crate::job::printed::log_file;
use crate::job::process::Identity;
use crate::model::{ExitReason, Outcome, Step};
use crate::store::{clock, files, shortage};
use crate::workspace;

const POLL: Duration = Duration::from_millis(200);
/// A step always gets this long, so that a stopped job's work is still committed.
const GRACE: Duration = Duration::from_secs(5);
const SHORTAGE_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The steps before a command, or after one. Each such stretch may take as long as the job's time limit.
    OwnSteps,
    /// Sending the job to a cluster, which has a time limit of its own.
    Submitting,
    /// The command runs, and `Limits` watches it.
    Command,
}

struct Watched {
    launch: Launch,
    files: JobFiles,
    claim: File,
    began: Instant,
    phase: Phase,
    phase_began: Instant,
    /// Why the job must end, whatever its time limit, and when that was first seen.
    due: Option<(ExitReason, Instant)>,
    /// As it stood when the command had ended.
    outcome: Option<Outcome>,
    /// What we have put on the screen about a shortage, and when we last waited for it.
    shortage: Option<(String, Instant)>,
}

/// A supervisor has one job at a time. The watchdog never unlocks this once it has begun to end the job, so the main
/// thread can then neither start a command nor record an outcome.
static WATCHED: Mutex<Option<Watched>> = Mutex::new(None);

fn watched() -> MutexGuard<'static, Option<Watched>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Once for each supervisor.
pub fn start(holds_orphans: bool) -> io::Result<()> {
    let watch = move || {
        loop {
            std::thread::sleep(POLL);
            if let Some(watched) = watched().as_mut() {
                watched.clear_past_shortage();
                if let Some(exit_reason) = watched.verdict() {
                    watched.end_job(exit_reason, holds_orphans);
                }
            }
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

pub fn watch(launch: &Launch, files: &JobFiles, claim: &File) -> io::Result<()> {
    let now = Instant::now();
    *watched() = Some(Watched {
        launch: launch.clone(),
        files: files.clone(),
        claim: claim.try_clone()?,
        began: now,
        phase: Phase::OwnSteps,
        phase_began: now,
        due: None,
        outcome: None,
        shortage: None,
    });
    Ok(())
}

pub fn enter(phase: Phase) {
    if let Some(watched) = watched().as_mut() {
        (watched.phase, watched.phase_began, watched.due) = (phase, Instant::now(), None);
        if watched.shortage.take().is_some() {
            watched.files.say("");
        }
    }
}

/// What the command did and spent is recorded even if a later step hangs.
pub fn keep(launch: &Launch, outcome: &Outcome) {
    if let Some(watched) = watched().as_mut() {
        watched.outcome = Some(outcome.clone());
        // The env files there say what must be masked.
        (watched.launch.worktree, watched.launch.workdir) = (launch.worktree.clone(), launch.workdir.clone());
    }
}

/// The job's steps are over, and the main thread records its outcome.
pub fn release() {
    *watched() = None;
}

/// Pauses between two tries of a step that met a shortage.
pub fn wait_for_room(reason: &str) {
    let is_short_now = shortage::probe().is_err();
    if let Some(watched) = watched().as_mut() {
        if watched.shortage.as_ref().is_none_or(|(shown, _)| shown != reason) {
            watched.files.say(&watched.launch.secrets(&watched.files).mask(&waiting_text(reason)));
        }
        watched.shortage = Some((reason.to_owned(), Instant::now()));
        // A step that keeps failing while the machine has room still reaches the time limit.
        if is_short_now {
            watched.phase_began = Instant::now();
        }
    }
    std::thread::sleep(SHORTAGE_PAUSE);
}

pub fn waiting_text(reason: &str) -> String {
    format!("waiting until the machine can start processes again ({reason})")
}

impl Watched {
    fn clear_past_shortage(&mut self) {
        if self.shortage.take_if(|(_, waited_at)| waited_at.elapsed() > SHORTAGE_PAUSE * 4).is_some() {
            self.files.say("");
        }
    }

    fn verdict(&mut self) -> Option<ExitReason> {
        if self.phase == Phase::Command {
            return None;
        }
        let due_since = self.due.as_ref().map_or_else(Instant::now, |(_, since)| *since);
        self.due = self.reason_to_end().map(|exit_reason| (exit_reason, due_since));
        if let Some((exit_reason, _)) = self.due.as_ref().filter(|_| due_since.elapsed() >= GRACE) {
            return Some(exit_reason.clone());
        }
        let limit_s = self.launch.job.timeout_s.max(GRACE.as_secs_f64());
        let is_over_time = self.phase == Phase::OwnSteps && self.phase_began.elapsed().as_secs_f64() >= limit_s;
        is_over_time.then_some(ExitReason::TimedOut { after_s: self.launch.job.timeout_s })
    }

    fn reason_to_end(&self) -> Option<ExitReason> {
        let deadline = self.files.new_terms().unwrap_or(self.launch.terms).deadline;
        let is_late = deadline.is_some_and(|deadline| deadline.since(clock::now().awake).is_zero());
        if self.files.stop_is_asked() {
            Some(ExitReason::Stopped)
        } else if !files::still_names(&self.files.path("job"), &self.claim).unwrap_or(true) {
            Some(ExitReason::Lost)
        } else if is_late && self.launch.job.step() != Step::Cleanup {
            // The branch must follow merged work even when the goal's time is used up.
            Some(ExitReason::OutOfBudget)
        } else {
            None
        }
    }

    fn end_job(&mut self, exit_reason: ExitReason, holds_orphans: bool) -> ! {
        tracing::warn!("{} while its supervisor was busy with git or with files", exit_reason.describe());
        workspace::cancel_git();
        Tree::new(&self.files, Identity::of(std::process::id()), holds_orphans).end(std::thread::sleep);
        let outcome = Box::new(self.outcome(exit_reason));
        // On a full disk the job is found lost, which ends it too.
        if let Err(error) = job_files::append(&mut self.claim, &Entry::Ended { outcome, at: clock::now().awake }) {
            tracing::error!("cannot record the outcome: {error}");
        }
        std::process::exit(0)
    }

    fn outcome(&mut self, exit_reason: ExitReason) -> Outcome {
        let step = match self.outcome {
            Some(_) => "saving the job's work and hashing its artifacts",
            None => "preparing the job or doing its git work",
        };
        let explanation = format!(
            "aos was still {step} when job {} {}. A slow git filter or a huge file can cause that",
            self.launch.job.id,
            exit_reason.describe()
        );
        let is_timeout = matches!(exit_reason, ExitReason::TimedOut { .. });
        let mut outcome = match self.outcome.take() {
            // How the command itself failed or was stopped says more.
            Some(kept) if !kept.exit_reason.is_success() => kept,
            Some(kept) => Outcome { exit_reason, answer: None, ..kept },
            None => {
                Outcome { exit_reason, folder: self.files.root.workdir().display().to_string(), ..Outcome::default() }
            }
        };
        outcome.spend = outcome.spend.at_least(self.files.latest_report().spend);
        if is_timeout {
            let tail = format!("{}\n{explanation}", outcome.tail);
            outcome.tail = crate::model::text::last_bytes(tail.trim_start(), log_file::QUOTED_BYTES).to_owned();
            outcome.warnings.push(explanation);
        }
        executor::add_messages(&self.launch, &self.files, &mut outcome);
        (outcome.duration_ms, outcome.ended_at) = (self.began.elapsed().as_millis() as u64, clock::now().wall);
        outcome
    }
}
