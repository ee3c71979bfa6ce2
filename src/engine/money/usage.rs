//! How much of each of the goal's limits has been used.

use crate::engine::Observed;
use crate::model::{Limit, Now, Spend, State};

/// The limits that jobs report against.
pub const REPORTED: [Limit; 2] = [Limit::Usd, Limit::Tokens];

pub fn part(spend: Spend, limit: Limit) -> Option<u64> {
    match limit {
        Limit::Usd => spend.usd.map(|usd| usd.0),
        Limit::Tokens => spend.tokens,
        Limit::WallClock | Limit::Ticks => None,
    }
}

/// In the limit's smallest unit, or `None` if nothing was reported. Jobs still alive are not in it.
pub fn used(state: &State, limit: Limit, now: Now) -> Option<u64> {
    match limit {
        Limit::Usd | Limit::Tokens => part(state.spent, limit),
        Limit::WallClock => Some(state.clock.used(now.awake).as_millis() as u64),
        Limit::Ticks => Some(state.ticks_counted),
    }
}

/// `used`, with what the jobs still alive have reported.
pub fn used_so_far(state: &State, seen: &Observed, limit: Limit, now: Now) -> Option<u64> {
    let reported = state.jobs.keys().filter_map(|job| part(seen.spend(job), limit));
    reported.chain(used(state, limit, now)).reduce(u64::saturating_add)
}
