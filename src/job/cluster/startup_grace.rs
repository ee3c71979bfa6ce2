//! An API server that has just started refuses every request until it has loaded its permissions, so a refusal is not
//! final at once.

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
        self.refused_since = is_refused.then(|| self.refused_since.unwrap_or_else(Instant::now));
        self.refused_since.is_some_and(|since| since.elapsed() >= GRACE)
    }

    pub fn was_refused(&self) -> bool {
        self.refused_since.is_some()
    }
}
