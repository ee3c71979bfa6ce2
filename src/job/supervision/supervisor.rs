//! The small process that stands over one job at a time. It outlives the heartbeat, holds the job's lock
//! until the job is over, and records the outcome last.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGCHLD, SIGTERM};

use super::limits::Limits;
use super::shell::Shell;
use super::tree::Tree;
use super::watchdog::{self, Phase};
use super::{executor, lease, starved};
use crate::job::files as job_files;
use crate::job::files::{Entry, JobFiles};
use crate::job::launch::Launch;
use crate::job::logging;
use crate::job::printed::listener::RunResult;
use crate::job::process::{self, Identity};
use crate::job::sandbox::macos;
use crate::model::{ExitReason, Outcome};
use crate::store::{Root, clock, files, shortage};
use crate::workspace;

/// The first argument that makes `aos` a supervisor. The root is the second, and launches come on stdin.
pub const SUPERVISE: &str = "__supervise";
const POLL: Duration = Duration::from_millis(100);
/// How often a job's processes are listed where its orphans do not come to us.
const TRACKING: Duration = Duration::from_secs(1);
const SHORTAGE_RETRY: Duration = Duration::from_millis(500);
const FULL_DISK_RETRY: Duration = Duration::from_secs(1);

pub fn supervise() -> Result<()> {
    let root = Root::at(Path::new(&std::env::args_os().nth(2).context("no root was named")?))?;
    logging::run_in_background(&root, "supervisor", || run_jobs_from_stdin(&root))
}

fn run_jobs_from_stdin(root: &Root) -> Result<()> {
    // A session of its own keeps the terminal's signals, and the heartbeat's fate, away from the job.
    rustix::process::setsid()?;
    process::take_our_name();
    let mut supervisor = Supervisor::new()?;
    shortage::wait_with(watchdog::wait_for_room);
    for line in io::stdin().lines() {
        let mut launch: Launch = serde_json::from_str(&line?).context("cannot read its launch")?;
        // When this machine shuts down, a job in a cluster goes on, for a later supervisor to take up.
        supervisor.dies_on_request.store(launch.cluster.is_some(), Ordering::SeqCst);
        let job = JobFiles::new(root, &launch.job.id);
        logging::set_job(&job.id);
        logging::set_secrets(launch.secrets(&job));
        let was_ours = supervisor.take_on(&mut launch, &job).context("cannot claim the job")?;
        supervisor.dies_on_request.store(true, Ordering::SeqCst);
        // Exiting tells the heartbeat as much as ringing does.
        if !was_ours || supervisor.has_children || supervisor.is_terminated.load(Ordering::SeqCst) {
            break;
        }
        let mut bell = io::stdout();
        if bell.write_all(b".").and_then(|()| bell.flush()).is_err() {
            // The heartbeat has exited, so no more jobs will come.
            break;
        }
    }
    Ok(())
}

struct Supervisor {
    identity: Option<Identity>,
    holds_orphans: bool,
    /// Something of the last job could not be ended, and must not be taken for the next one's.
    has_children: bool,
    has_watchdog: bool,
    /// Readable when a child has ended.
    exits: UnixStream,
    dies_on_request: Arc<AtomicBool>,
    is_terminated: Arc<AtomicBool>,
}

impl Supervisor {
    fn new() -> Result<Self> {
        let (dies_on_request, is_terminated) = (Arc::new(AtomicBool::new(true)), Arc::new(AtomicBool::new(false)));
        signal_hook::flag::register_conditional_default(SIGTERM, Arc::clone(&dies_on_request))?;
        signal_hook::flag::register(SIGTERM, Arc::clone(&is_terminated))?;
        let (exits, on_exit) = UnixStream::pair()?;
        exits.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(SIGCHLD, on_exit)?;
        let (identity, holds_orphans) = (Identity::of(std::process::id()), process::adopt_orphans());
        Ok(Self {
            identity,
            holds_orphans,
            has_children: false,
            has_watchdog: false,
            exits,
            dies_on_request,
            is_terminated,
        })
    }

    /// Returns whether the job was ours to run.
    fn take_on(&mut self, launch: &mut Launch, job: &JobFiles) -> Result<bool> {
        let first = Entry::Claim { supervisor: std::process::id(), terms: launch.terms };
        let claim = if launch.is_resumed { job.reclaim(&first)? } else { job.claim(&first)? };
        // If `run/` was replaced since the start was recorded, the job already counts as lost.
        let is_current = launch.is_resumed || job_files::epoch(&job.root).as_ref() == Some(&launch.job.epoch);
        let Some(mut claim) = claim.filter(|_| is_current) else {
            tracing::debug!("not run, since it was claimed before or `run/` was replaced");
            return Ok(false);
        };
        let outcome = Box::new(self.carry_out(launch, job, &mut claim));
        tracing::debug!("{} after {} ms", outcome.exit_reason.describe(), outcome.duration_ms);
        let ended = Entry::Ended { outcome, at: clock::now().awake };
        // Giving up would turn finished work into lost work.
        let mut has_logged = false;
        while let Err(error) = job_files::append(&mut claim, &ended)
            && is_in_place(job, &claim)
        {
            if !has_logged {
                tracing::warn!("cannot record the outcome, and keeps trying: {error}");
                has_logged = true;
            }
            std::thread::sleep(FULL_DISK_RETRY);
        }
        Ok(true)
    }

    fn carry_out(&mut self, launch: &mut Launch, job: &JobFiles, claim: &mut File) -> Outcome {
        let began = Instant::now();
        let not_run = |exit_reason| Outcome {
            exit_reason,
            folder: job.root.workdir().display().to_string(),
            ..Outcome::default()
        };
        let mut outcome = match self.start_watchdog(launch, job, claim) {
            Ok(Some(())) => executor::carry_out(launch, job, &mut |launch, job| {
                let run_result = self.run(launch, job, claim);
                watchdog::enter(Phase::OwnSteps);
                run_result
                    .unwrap_or_else(|error| RunResult { exit_reason: could_not_start(&error), ..RunResult::default() })
            }),
            Ok(None) => not_run(ExitReason::Stopped),
            Err(error) => not_run(could_not_start(&error)),
        };
        watchdog::release();
        if workspace::take_git_timeout() {
            Tree::new(job, self.identity, self.holds_orphans).end(std::thread::sleep);
        }
        starved::wait_and_excuse(launch, job, &mut outcome, || self.must_end(job, claim));
        (outcome.duration_ms, outcome.ended_at) = (began.elapsed().as_millis() as u64, clock::now().wall);
        outcome
    }

    /// `None` if the job was stopped first.
    fn start_watchdog(&mut self, launch: &Launch, job: &JobFiles, claim: &File) -> Result<Option<()>> {
        if !self.has_watchdog {
            let started = self.start_when_possible(job, claim, || Ok(watchdog::start(self.holds_orphans)?))?;
            self.has_watchdog = started.is_some();
        }
        self.start_when_possible(job, claim, || Ok(watchdog::watch(launch, job, claim)?))
    }

    /// Nobody could see a job whose files are gone, so it must not run.
    fn is_lost(&self, job: &JobFiles, claim: &File) -> bool {
        self.is_terminated.load(Ordering::SeqCst) || !is_in_place(job, claim)
    }

    fn must_end(&self, job: &JobFiles, claim: &File) -> bool {
        job.stop_is_asked() || self.is_lost(job, claim)
    }

    /// Calls `start` until the machine has room for it. `None` if the job must end first.
    fn start_when_possible<T>(
        &self,
        job: &JobFiles,
        claim: &File,
        mut start: impl FnMut() -> Result<T>,
    ) -> Result<Option<T>> {
        let mut has_waited = false;
        while !self.must_end(job, claim) {
            match start() {
                Err(error) if shortage::is_cause_of(&error) => {
                    if !std::mem::replace(&mut has_waited, true) {
                        job.say(&watchdog::waiting_text(&format!("{error:#}")));
                    }
                    watchdog::enter(Phase::OwnSteps);
                    std::thread::sleep(SHORTAGE_RETRY);
                }
                started => {
                    if has_waited {
                        job.say("");
                    }
                    return started.map(Some);
                }
            }
        }
        Ok(None)
    }

    /// Fails only before the command has started.
    fn run(&mut self, launch: &Launch, job: &JobFiles, claim: &mut File) -> Result<RunResult> {
        let stopped = || Ok(RunResult { exit_reason: ExitReason::Stopped, ..RunResult::default() });
        if self.must_end(job, claim) {
            return stopped();
        }
        if launch.job.kind.is_claim() {
            watchdog::enter(Phase::Command);
            return lease::hold(launch, job, || self.is_lost(job, claim));
        }
        let adapted;
        let launch = match (launch.job.kind.cli(), &launch.sandbox) {
            (Some(cli), Some(asked)) if cfg!(target_os = "macos") => {
                match macos::sandbox_for(cli, asked, launch.worktree.is_some(), &std::env::temp_dir()) {
                    Ok(sandbox) => adapted = Launch { sandbox, ..launch.clone() },
                    Err(error) => {
                        return Ok(RunResult {
                            exit_reason: ExitReason::NoSandbox { error: error.into() },
                            ..RunResult::default()
                        });
                    }
                }
                &adapted
            }
            _ => launch,
        };
        let started = self.start_when_possible(job, claim, || Shell::start(launch, job, &self.exits))?;
        let Some(mut shell) = started else { return stopped() };
        let (command, started_at) = (launch.job.kind.command(), Instant::now());
        tracing::debug!("started `{command}` as process {} in {}", shell.pid, launch.folder(job).display());
        if let Some(process) = Identity::of(shell.pid) {
            // Without this line a lost job's processes are still found by their environment.
            let entry = Entry::Started { process, root: job.root.dir().to_string_lossy().into() };
            if let Err(error) = job_files::append(claim, &entry) {
                tracing::warn!("cannot record the command's process: {error}");
            }
        }
        let mut tree = Tree::new(job, self.identity, self.holds_orphans);
        let mut limits = Limits::new(&launch.job, job, launch.terms);
        let mut next_look = Instant::now() + POLL;
        let mut next_tracking = next_look;
        let exit_reason = loop {
            if shell.attend(next_look.saturating_duration_since(Instant::now())) {
                // A CLI prints between two calls, which is the moment to stop it, and some count only in their files.
                shell.listener.follow_session();
                limits.saw_output(&shell.listener);
                shell.freeze(limits.must_be_frozen(&shell.listener));
            }
            if let Some(exit_reason) = shell.exit_reason.take() {
                break exit_reason;
            }
            if Instant::now() >= next_look {
                next_look = Instant::now() + POLL;
                if self.is_lost(job, claim) {
                    tracing::warn!("ended, since its supervisor got SIGTERM or its files were removed");
                    break ExitReason::Lost;
                }
                if !self.holds_orphans && Instant::now() >= next_tracking {
                    next_tracking = Instant::now() + TRACKING;
                    if let Some(processes) = tree.track() {
                        // It is read only if we are killed, so the job goes on without it.
                        let list = serde_json::to_vec(&processes).unwrap_or_default();
                        if let Err(error) = files::write(&job.path("processes"), &list) {
                            tracing::warn!("cannot record its processes: {error}");
                        }
                    }
                }
                shell.listener.follow_session();
                let verdict = limits.verdict(&mut shell.listener, || tree.cpu());
                shell.freeze(limits.must_be_frozen(&shell.listener));
                if let Some(exit_reason) = verdict {
                    break exit_reason;
                }
            }
        };
        tracing::debug!("ran `{command}` in {} ms: {}", started_at.elapsed().as_millis(), exit_reason.describe());
        // With every orphan coming to us, having no child proves that nothing is left.
        if shell.has_children || !self.holds_orphans {
            tree.end(|pause| {
                let until = Instant::now() + pause;
                while let Some(left) = until.checked_duration_since(Instant::now()) {
                    shell.attend(left);
                }
            });
        }
        self.has_children = shell.has_children;
        let run_result = shell.finish().finish(exit_reason);
        Ok(RunResult { spend: limits.spend().at_least(run_result.spend), ..run_result })
    }
}

fn could_not_start(error: &anyhow::Error) -> ExitReason {
    ExitReason::CouldNotStart { error: format!("{error:#}") }
}

fn is_in_place(job: &JobFiles, claim: &File) -> bool {
    files::still_names(&job.path("job"), claim).unwrap_or(true)
}
