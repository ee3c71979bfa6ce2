//! Makes `aos stop` work even when the heartbeat is suspended or busy, or the write lock cannot be taken.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::leftovers;
use crate::job::{self, process::Identity};
use crate::store::Root;

/// How long to wait before stopping the jobs directly. An ordinary stop reaches them much sooner.
const FALLBACK_DELAY: Duration = Duration::from_secs(1);
/// How long the cleanup of a cancelled goal's worktrees may take. Worktrees that it has not reached are left in place.
const CLEANUP_GRACE: Duration = Duration::from_secs(5);

/// Runs `stop`. If that takes long, a second thread stops the jobs directly, without the heartbeat and without the log.
pub fn with_fallback<T>(root: &Root, heartbeat: Option<Identity>, stop: impl FnOnce() -> T) -> T {
    let (is_running, done) = mpsc::channel::<()>();
    let began = Instant::now();
    let fallback = move || {
        while done.recv_timeout(FALLBACK_DELAY) == Err(RecvTimeoutError::Timeout) {
            // A heartbeat in the background can be suspended again whenever it writes to the terminal.
            if let Some(heartbeat) = heartbeat {
                heartbeat.signal(Signal::CONT);
            }
            // If this fails, `stop` meets the same error and reports it.
            let _ = job::ask_every_job_to_stop(root);
            if began.elapsed() >= CLEANUP_GRACE {
                job::end_marked_processes(&leftovers::cleanup_marker(root));
            }
        }
    };
    std::thread::scope(|scope| {
        // On a machine that can start no thread, the ordinary stop must still be tried.
        let _ = std::thread::Builder::new().spawn_scoped(scope, fallback);
        let _is_running = is_running;
        stop()
    })
}
