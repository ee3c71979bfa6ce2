//! How much of each budget limit has been used.

use serde::Serialize;

use crate::engine::money::usage;
use crate::engine::{self, Observed};
use crate::model::text::counted;
use crate::model::{Limit, Now, Spend, State, Task};

/// One limit, in dollars, tokens, seconds or ticks.
#[derive(Clone, Debug, Serialize)]
pub struct Meter {
    pub limit: Limit,
    /// `None` if nothing was reported.
    pub used: Option<f64>,
    pub max: Option<f64>,
    pub estimated: bool,
    pub text: String,
}

impl Meter {
    /// There is always a meter for dollars and for time. Tokens get one if they have a limit or a count, and ticks if
    /// they have a limit.
    pub fn all(state: &State, seen: &Observed, now: Now) -> Vec<Self> {
        let now = engine::budget_time(state, seen, now);
        Limit::ALL.into_iter().filter_map(|limit| Self::of(state, seen, limit, now)).collect()
    }

    /// One task's dollars, against its own `max_usd`.
    pub fn of_task(state: &State, seen: &Observed, task: &Task) -> Self {
        let live = state.job_of(task.id()).map(|job| seen.spend(&job.id)).unwrap_or_default();
        let Spend { usd, estimated, .. } = task.spend().plus(live);
        let max = task.spec.max_usd;
        let used = match usd {
            Some(usd) if estimated => format!("about {usd}"),
            Some(usd) => usd.to_string(),
            None => "no cost reported".into(),
        };
        let text = match max {
            Some(max) if usd.is_some() => format!("{used} of {max}"),
            Some(max) => format!("{used} (cap {max})"),
            None => format!("{used} (no cap of its own)"),
        };
        Self { limit: Limit::Usd, used: usd.map(f64::from), max: max.map(f64::from), estimated, text }
    }

    fn of(state: &State, seen: &Observed, limit: Limit, now: Now) -> Option<Self> {
        let used = usage::used_so_far(state, seen, limit, now);
        let max = state.goal.spec.budget.limit(limit);
        // Money is counted in millionths of a dollar, and time in milliseconds.
        let (per_unit, unit) = match limit {
            Limit::Usd => (1e6, ""),
            Limit::WallClock => (1e3, ""),
            Limit::Tokens if used.or(max).is_some() => (1.0, " tokens"),
            Limit::Ticks if max.is_some() => (1.0, " ticks"),
            Limit::Tokens | Limit::Ticks => return None,
        };
        let unpriced = if limit == Limit::Usd { state.unpriced_jobs as usize } else { 0 };
        let estimated = limit == Limit::Usd
            && state.jobs.keys().map(|job| seen.spend(job)).chain([state.spent]).any(|spend| spend.estimated);
        let of_max = max.map(|max| format!(" of {}", limit.amount(max))).unwrap_or_default();
        let cap = max.map(|max| format!(" (cap {})", limit.amount(max))).unwrap_or_default();
        let text = match used.map(|used| limit.amount(used)) {
            None if unpriced > 0 => format!("cost unknown{cap}"),
            None if limit == Limit::Usd => format!("no cost reported{cap}"),
            None => format!("no tokens reported{cap}"),
            Some(used) if unpriced > 0 => {
                format!("at least {used}{of_max} ({} unknown)", counted(unpriced, "agent run"))
            }
            Some(used) if estimated => format!("about {used}{of_max}"),
            Some(used) => format!("{used}{of_max}{unit}"),
        };
        let scaled = |amount: Option<u64>| amount.map(|amount| amount as f64 / per_unit);
        Some(Self { limit, used: scaled(used), max: scaled(max), estimated, text })
    }
}
