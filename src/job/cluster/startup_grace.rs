//! Decides when a refusal by the API server is final. One that has just started refuses every request until it has
//! loaded its permissions, so refusals are retried for a short time.

use std::time::{Duration, Instant};

const GRACE: Duration = Duration::from_secs(10);

/// Tracks how long requests have been refused.
#[derive(Default)]
pub struct StartupGrace {
    refused_since: Option<Instant>,
}

impl StartupGrace {
    /// Records the latest answer. Returns whether refusals have lasted long enough to be final.
    pub fn record_answer(&mut self, is_refused: bool) -> bool {
        if !is_refused {
            self.refused_since = None;
            return false;
        }
        self.refused_since.get_or_insert_with(Instant::now).elapsed() >= GRACE
    }

    pub fn was_refused(&self) -> bool {
        self.refused_since.is_some()
    }
}
