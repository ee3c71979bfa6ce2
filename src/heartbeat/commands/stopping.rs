//! Does the work of `aos stop`, even when the heartbeat is suspended or busy, or the write lock cannot be taken.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::process::Signal;

use super::session::{MAX_STOP_WAIT, POLL};
use crate::engine::requests;
use crate::heartbeat::{Session, leftovers, lock_owner};
use crate::job::process::Identity;
use crate::job::{self, refuse_inside_job};
use crate::model::Remedy;
use crate::store::{Replay, Root, goals, hinted};

/// How long to wait before stopping the jobs directly. An ordinary stop reaches them much sooner.
const FALLBACK_DELAY: Duration = Duration::from_secs(1);
/// How long the cleanup of a cancelled goal's worktrees may take. Worktrees that it has not reached are left in place.
const CLEANUP_GRACE: Duration = Duration::from_secs(5);

/// Ends the heartbeat and every goal's jobs. Returns whether there was a heartbeat, and how many jobs there were.
pub fn stop(root: &Root) -> Result<(bool, usize)> {
    refuse_inside_job(root)?;
    let jobs = started_goals(root).iter().map(job_count).sum();
    // This asks the heartbeat to stop. One that cannot be signalled counts as not running.
    let heartbeat = lock_owner::running_heartbeat(root).filter(|process| process.signal(Signal::INT));
    // A suspended process gets the request only once it runs again.
    if let Some(heartbeat) = heartbeat {
        heartbeat.signal(Signal::CONT);
    }
    with_fallback(root, heartbeat, || await_stop(root, heartbeat))?;
    Ok((heartbeat.is_some(), jobs))
}

/// Pauses one goal and ends its jobs, and leaves the heartbeat to the others. Returns how many jobs there were.
pub fn stop_goal(root: &Root) -> Result<usize> {
    let (jobs, mut session) = (job_count(root), Session::open(root)?);
    session.request(|tx, _| requests::pause(tx))?;
    session.stop_jobs(/* is_heartbeat_gone */ false)?;
    Ok(jobs)
}

fn job_count(root: &Root) -> usize {
    Replay::open(root).map_or(0, |replay| replay.state.jobs.len())
}

/// The main root, and each other goal that may have had a job.
fn started_goals(root: &Root) -> Vec<Root> {
    let others = goals::in_goals_folder(root).into_iter().filter(|goal| goal.jobs().exists());
    std::iter::once(root.project()).chain(others).collect()
}

fn await_stop(root: &Root, heartbeat: Option<Identity>) -> Result<()> {
    let began = Instant::now();
    while heartbeat.is_some() && lock_owner::running_heartbeat(root) == heartbeat {
        ensure!(
            began.elapsed() < MAX_STOP_WAIT,
            hinted(
                "the jobs were told to end, but the heartbeat is still busy",
                Remedy::Status.hint("names its process")
            )
        );
        std::thread::sleep(POLL);
    }
    let mut all_recorded = Ok(());
    for goal in started_goals(root) {
        let recorded =
            Session::open(&goal).and_then(|mut session| session.stop_jobs(/* is_heartbeat_gone */ true));
        // A log that cannot be read or written must not keep an agent spending.
        let stopped = if recorded.is_err() { job::stop_every_job(&goal) } else { Ok(()) };
        all_recorded = all_recorded.and(stopped).and(recorded);
    }
    all_recorded
}

/// Runs `stop`. If that takes long, a second thread stops the jobs directly, without the heartbeat and without the log.
fn with_fallback<T>(root: &Root, heartbeat: Option<Identity>, stop: impl FnOnce() -> T) -> T {
    let (is_running, done) = mpsc::channel::<()>();
    let began = Instant::now();
    let fallback = move || {
        while done.recv_timeout(FALLBACK_DELAY) == Err(RecvTimeoutError::Timeout) {
            // A heartbeat in the background can be suspended again whenever it writes to the terminal.
            if let Some(heartbeat) = heartbeat {
                heartbeat.signal(Signal::CONT);
            }
            for goal in started_goals(root) {
                // If this fails, `stop` meets the same error and reports it.
                let _ = job::ask_every_job_to_stop(&goal);
                if began.elapsed() >= CLEANUP_GRACE {
                    job::end_marked_processes(&leftovers::cleanup_marker(&goal));
                }
            }
        }
    };
    std::thread::scope(|scope| {
        // On a machine that can start no thread, the ordinary stop must still be tried.
        let _ = std::thread::Builder::new().spawn_scoped(scope, fallback);
        // The sender is dropped when `stop` returns, which ends the fallback.
        let _is_running = is_running;
        stop()
    })
}
