//! A runtime that meets a limit, an outage or a missing login gets no work until that has passed.

use std::time::Duration;

use crate::engine::{Transaction, Wait};
use crate::model::{
    Change, Driver, ExitReason, Job, Now, ProviderError, ProviderErrorKind, Runtime, State, UsageWindow, doubled,
};

/// Two tasks may share a fault of their own. At this many, the runtime is the likelier cause.
const TASKS_WITH_ONE_ERROR: usize = 3;
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// A later reset is taken to be a mistake, and is tried again then.
const LONGEST_HOLD: Duration = Duration::from_secs(8 * 24 * 3600);

pub fn place(tx: &mut Transaction, runtime: Runtime, met: &ProviderError) {
    let (state, now) = (tx.state(), tx.now.wall);
    let setbacks = state.cooldown_streaks.get(&runtime).copied().unwrap_or(0);
    let first_delay = Duration::from_secs_f64(state.config.retry_delay_s.max(1.0));
    let backoff = doubled(first_delay, setbacks, LONGEST_BACKOFF);
    let reset = met.until.filter(|reset| *reset > now).map(|reset| reset.min(now.plus(LONGEST_HOLD)));
    // A service that keeps naming a reset a moment away must not be asked again at that pace.
    let until = met.cause.is_temporary().then(|| reset.unwrap_or(now).max(now.plus(backoff)));
    // Jobs that run side by side meet the same obstacle. Only one that lasts longer is news.
    let is_news = state
        .cooldowns
        .get(&runtime)
        .is_none_or(|held| held.until.is_some() && (until.is_none() || reset > held.until));
    if is_news && !state.has_ended() {
        tx.emit(Change::CooldownStarted { runtime, provider_error: ProviderError { until, ..met.clone() } });
    }
}

/// What holds the runtime, if `exit_reason` is an unknown error that has now ended enough tasks in a row.
pub fn repeated_error(state: &State, job: &Job, exit_reason: &ExitReason) -> Option<ProviderError> {
    let (runtime, task, error) = (job.kind.cli()?.runtime, job.task()?, exit_reason.unknown_error()?);
    let mut repeated = state.repeated_errors.get(&runtime)?.clone();
    repeated.add(task, &error);
    (repeated.tasks.len() >= TASKS_WITH_ONE_ERROR).then(|| ProviderError::new(ProviderErrorKind::Repeated, &error))
}

/// Holds each runtime whose subscription is down to the reserve, and lets it go if the reserve has been lowered.
pub fn keep_reserves(tx: &mut Transaction) {
    let percent = tx.state().config.subscription_reserve_percent;
    for runtime in Runtime::ALL {
        let Some(windows) = tx.state().usage_windows.get(&runtime) else { continue };
        match tx.state().cooldowns.get(&runtime) {
            None => {
                if let Some(provider_error) = UsageWindow::reserve_reached(windows, percent, tx.now.wall) {
                    place(tx, runtime, &provider_error);
                }
            }
            Some(held) => {
                if held.cause == ProviderErrorKind::Reserve
                    && !windows.iter().any(|window| window.is_at_reserve(percent))
                {
                    tx.emit(Change::CooldownEnded { runtime });
                }
            }
        }
    }
}

pub fn release_those_due(tx: &mut Transaction) {
    let is_due = |provider_error: &ProviderError| provider_error.until.is_some_and(|until| until <= tx.now.wall);
    let due: Vec<Runtime> =
        tx.state().cooldowns.iter().filter(|(_, held)| is_due(held)).map(|(runtime, _)| *runtime).collect();
    due.into_iter().for_each(|runtime| tx.emit(Change::CooldownEnded { runtime }));
}

pub fn next_release(state: &State, now: Now) -> Option<Duration> {
    state.cooldowns.values().filter_map(|provider_error| provider_error.until).min().map(|until| until.since(now.wall))
}

pub fn unless_held(state: &State, driver: Driver) -> Result<Driver, Wait> {
    let held = driver.runtime().and_then(|runtime| state.cooldowns.get_key_value(&runtime));
    held.map_or(Ok(driver), |(runtime, provider_error)| Err(Wait::Held(*runtime, provider_error.clone())))
}

/// What takes over if `driver` is held, narrowed as that is. A shell command is never held.
pub fn fallback(state: &State, driver: &Driver, failures: u32) -> Option<Driver> {
    let (held, fallback) = (driver.cli()?, state.config.fallback.as_ref()?.driver(&state.config, failures)?);
    (fallback.runtime() != Some(held.runtime)).then(|| fallback.restricted_to(held))
}

/// `driver`, or the fallback while that is held.
pub fn available(state: &State, driver: Driver, failures: u32) -> Result<Driver, Wait> {
    let fallback = fallback(state, &driver, failures);
    unless_held(state, driver).or_else(|wait| match fallback {
        Some(fallback) => unless_held(state, fallback).map_err(|other| sooner(wait, other)),
        None => Err(wait),
    })
}

/// Of two holds, the one that ends first.
pub fn sooner(one: Wait, other: Wait) -> Wait {
    match (one.ends_at(), other.ends_at()) {
        (Some(first), Some(second)) if second < first => other,
        (None, Some(_)) => other,
        _ => one,
    }
}
