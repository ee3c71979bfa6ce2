//! Starts and stops the goal's wall clock.

use crate::engine::{JobStatus, Observed, Transaction};
use crate::model::{Change, Clock, GoalStatus, Moment, Now, State};

fn stopped_at(clock: Clock, moment: Moment) -> Clock {
    Clock { used_ms: clock.used(moment).as_millis() as u64, running_since: None }
}

/// The clock with all time so far written down, so that a reboot loses at most one interval.
pub fn reading(state: &State, now: Now) -> Clock {
    Clock { running_since: state.clock.running_since.map(|_| now.awake), ..stopped_at(state.clock, now.awake) }
}

/// With no heartbeat, the clock ran only for as long as some job did. The log learns that at the next turn.
fn ran_only_until(state: &State, seen: &Observed) -> Option<Moment> {
    let since = state.clock.running_since.filter(|_| !seen.attended && !seen.any_job_is_alive())?;
    let endings = seen.jobs.values().filter_map(|job_status| match job_status {
        JobStatus::Over(outcome) => outcome.ended.filter(|ended| ended.boot == since.boot),
        JobStatus::NotBegun | JobStatus::Alive(_) => None,
    });
    Some(endings.max().unwrap_or(since))
}

pub fn charge_unattended_time(tx: &mut Transaction, seen: &Observed) {
    if let Some(end) = ran_only_until(tx.state(), seen) {
        tx.emit(Change::ClockSet { clock: stopped_at(tx.state().clock, end) });
    }
}

/// The time by which to read the budget, for whoever looks without taking a turn.
pub fn budget_time(state: &State, seen: &Observed, now: Now) -> Now {
    Now { awake: ran_only_until(state, seen).unwrap_or(now.awake), ..now }
}

pub fn keep(tx: &mut Transaction, has_heartbeat_or_job: bool) {
    let (state, now) = (tx.state(), tx.now.awake);
    let should_run = has_heartbeat_or_job && !state.paused && state.goal.status == GoalStatus::Active;
    if should_run != state.clock.running_since.is_some() {
        let clock = Clock { running_since: should_run.then_some(now), ..stopped_at(state.clock, now) };
        tx.emit(Change::ClockSet { clock });
    }
}
