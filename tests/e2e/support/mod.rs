//! What the end-to-end tests share.

mod project;
mod running;

use std::time::{Duration, Instant};

pub use project::Project;
pub use running::{Ran, Running};

/// Generous, because it only ever runs out in a test that is failing anyway.
const DEADLINE: Duration = Duration::from_secs(120);

/// Waits for `look` to find something, and returns it.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
