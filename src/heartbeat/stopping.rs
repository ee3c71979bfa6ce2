//! Makes `aos stop` take effect when the heartbeat is suspended or busy, or the write lock is not to be had.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::leftovers;
use crate::job::{self, process::Identity};
use crate::store::Root;

/// An ordinary stop has reached the jobs long before this.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long putting a cancelled goal's worktrees away may go on. What is left stays in them.
const CLEANUP_GRACE: Duration = Duration::from_secs(5);

/// Runs `stop`. While that takes long, a second thread reaches the jobs without the heartbeat and without the log.
pub fn insist<T>(root: &Root, heartbeat: Option<Identity>, stop: impl FnOnce() -> T) -> T {
    let (is_running, done) = mpsc::channel::<()>();
    let began = Instant::now();
    let help = move || {
        while done.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            // In the background, a write to the terminal can suspend it again.
            heartbeat.inspect(|heartbeat| _ = heartbeat.signal(Signal::CONT));
            // The stop itself meets and reports whatever makes this fail.
            let _ = job::ask_every_job_to_stop(root);
            if began.elapsed() >= CLEANUP_GRACE {
                job::end_marked_processes(&leftovers::marked_as(root));
            }
        }
    };
    std::thread::scope(|scope| {
        // On a machine that can start no thread, the ordinary stop must still be tried.
        let _ = std::thread::Builder::new().spawn_scoped(scope, help);
        let _is_running = is_running;
        stop()
    })
}
