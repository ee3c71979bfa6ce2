//! How much of each of the goal's limits has been used.

use crate::engine::Observed;
use crate::model::{Limit, Now, Spend, State};

/// The limits whose use is reported by jobs.
pub const REPORTED: [Limit; 2] = [Limit::Usd, Limit::Tokens];

/// The amount of `spend` that counts toward `limit`.
pub fn amount_for(spend: Spend, limit: Limit) -> Option<u64> {
    match limit {
        Limit::Usd => spend.usd.map(|usd| usd.0),
        Limit::Tokens => spend.tokens,
        Limit::WallClock | Limit::Ticks => None,
    }
}

/// The use by jobs that have ended, in the limit's smallest unit. Returns `None` if nothing was reported.
pub fn used(state: &State, limit: Limit, now: Now) -> Option<u64> {
    match limit {
        Limit::Usd | Limit::Tokens => amount_for(state.spent, limit),
        Limit::WallClock => Some(state.clock.used(now.awake).as_millis() as u64),
        Limit::Ticks => Some(state.ticks_counted),
    }
}

/// Like `used`, plus what the live jobs have reported.
pub fn used_so_far(state: &State, seen: &Observed, limit: Limit, now: Now) -> Option<u64> {
    let reported = state.jobs.keys().filter_map(|job| amount_for(seen.spend(job), limit));
    reported.chain(used(state, limit, now)).reduce(u64::saturating_add)
}
