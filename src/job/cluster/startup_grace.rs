//! An API server that has just started refuses everybody, until it has read who may do what.

use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_secs(10);

/// Whether a refusal has lasted long enough to be believed.
#[derive(Default)]
pub struct StartupGrace {
    refused_since: Option<Instant>,
}

impl StartupGrace {
    /// Takes each answer in turn.
    pub fn believes(&mut self, is_refused: bool) -> bool {
        self.refused_since = is_refused.then(|| self.refused_since.unwrap_or_else(Instant::now));
        self.refused_since.is_some_and(|since| since.elapsed() >= LONGEST)
    }

    pub fn was_refused(&self) -> bool {
        self.refused_since.is_some()
    }
}
