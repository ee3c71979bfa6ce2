//! Enforces the limits on dollars, tokens, time and ticks (step 7 of AOS-1's tick).

use std::time::Duration;

use super::usage::{self, REPORTED};
use super::{allowance, task_budget};
use crate::engine::{Observed, Transaction, Wait};
use crate::model::{Actor, Change, GoalStatus, Job, JobId, Limit, Moment, Now, State, Step, StopReason};

const WARN_AT_PERCENT: u128 = 80;

fn is_spent(state: &State, limit: Limit, now: Now) -> bool {
    let (Some(used), Some(max)) = (usage::used(state, limit, now), state.goal.spec.budget.limit(limit)) else {
        return false;
    };
    // The last tick allowed lasts until the next is due, and `count_tick` marks that moment.
    let is_in_last_tick = limit == Limit::Ticks && !state.exceeded.contains(&limit);
    // A limit of zero still allows work that uses none of it.
    used >= max && used > 0 && !is_in_last_tick
}

/// The first limit that is used up. It stops all work that may spend.
pub fn spent_limit(state: &State, now: Now) -> Option<Limit> {
    Limit::ALL.into_iter().find(|limit| is_spent(state, *limit, now))
}

/// The time or tick limit, if it is used up. Only these two limits stop checks too. Checks cost no money, so they still
/// run after the dollars or tokens are spent.
pub fn out_of_time(state: &State, now: Now) -> Option<Limit> {
    [Limit::WallClock, Limit::Ticks].into_iter().find(|limit| is_spent(state, *limit, now))
}

/// Fails if a limit that applies to a job of this step is used up.
pub fn allows(state: &State, step: Step, now: Now) -> Result<(), Wait> {
    let spent = if step.may_spend() { spent_limit(state, now) } else { out_of_time(state, now) };
    spent.map_or(Ok(()), |limit| Err(Wait::Budget(limit)))
}

/// Claims have no allowance, so their reported spend is compared with the goal's limits directly.
pub fn allows_a_claim(state: &State, seen: &Observed, now: Now) -> Result<(), Wait> {
    allows(state, Step::Agent, now)?;
    let live_micros =
        state.jobs.keys().filter_map(|job| seen.spend(job).usd).fold(0, |sum: u64, usd| sum.saturating_add(usd.0));
    if let Some(wallet) = seen.share.wallet.filter(|wallet| wallet.left(state, live_micros) == 0) {
        return Err(Wait::Wallet(wallet.tightest));
    }
    let is_reached = |limit: &Limit| {
        let (used, max) = (usage::used_so_far(state, seen, *limit, now), state.goal.spec.budget.limit(*limit));
        max.is_some_and(|max| used.unwrap_or(0) >= max)
    };
    REPORTED.into_iter().find(is_reached).map_or(Ok(()), |limit| Err(Wait::Budget(limit)))
}

pub fn time_left(state: &State, now: Now) -> Option<Duration> {
    let max = Duration::from_millis(state.goal.spec.budget.limit(Limit::WallClock)?);
    Some(max.saturating_sub(state.clock.used(now.awake)))
}

pub fn describe(state: &State, limit: Limit, now: Now) -> String {
    let used = limit.amount(usage::used(state, limit, now).unwrap_or(0));
    let max = limit.amount(state.goal.spec.budget.limit(limit).unwrap_or(0));
    format!("the {limit} budget is spent ({used} of {max})")
}

/// Returns whether this tick counts toward `max_ticks`. If the limit has been reached, it also records that the limit
/// is exceeded.
pub fn count_tick(tx: &mut Transaction) -> bool {
    let state = tx.state();
    if state.goal.status != GoalStatus::Active && !state.has_ended() {
        return false;
    }
    let none_left = state.goal.spec.budget.max_ticks.is_some_and(|max| state.ticks_counted >= max);
    if none_left && !state.has_ended() {
        record_exceeded(tx, Limit::Ticks);
    }
    !none_left
}

fn record_exceeded(tx: &mut Transaction, limit: Limit) {
    if !tx.state().exceeded.contains(&limit) {
        tx.emit(Change::BudgetExceeded { limit, reason: describe(tx.state(), limit, tx.now) });
    }
}

fn warn_if_nearly_spent(tx: &mut Transaction, seen: &Observed, limit: Limit) {
    let state = tx.state();
    let (Some(used), Some(max)) = (usage::used_so_far(state, seen, limit, tx.now), state.goal.spec.budget.limit(limit))
    else {
        return;
    };
    if used < max && u128::from(used) * 100 >= u128::from(max) * WARN_AT_PERCENT && !state.warned.contains_key(&limit) {
        let (used, max) = (limit.amount(used), limit.amount(max));
        let reason = format!("the {limit} budget has passed {WARN_AT_PERCENT}% ({used} of {max})");
        tx.emit(Change::BudgetWarned { limit, reason });
    }
}

/// Records warnings and exceeded limits, rebalances the allowances, and stops the jobs that are over budget.
pub fn enforce(tx: &mut Transaction, seen: &Observed) {
    for limit in Limit::ALL {
        if is_spent(tx.state(), limit, tx.now) {
            record_exceeded(tx, limit);
        }
        warn_if_nearly_spent(tx, seen, limit);
    }
    allowance::rebalance(tx, seen);
    let (stops_work, stops_all) = (spent_limit(tx.state(), tx.now), out_of_time(tx.state(), tx.now));
    let wallet_is_spent = seen.share.wallet.is_some_and(|wallet| wallet.tightest.is_reached());
    let stops_claims = allows_a_claim(tx.state(), seen, tx.now).is_err();
    let jobs = tx.state().jobs.values().filter(|job| task_budget::is_used_up_by(tx.state(), seen, job));
    let at_their_tasks_limit: Vec<JobId> = jobs.map(|job| job.id.clone()).collect();
    // A command that reports no spend, such as a deploy, is not cut short because an agent used the money up.
    let must_stop = |job: &Job| {
        let is_out_of_money = (job.step().is_by_an_agent() && (stops_work.is_some() || wallet_is_spent))
            || (job.kind.is_claim() && stops_claims)
            || at_their_tasks_limit.contains(&job.id);
        (stops_all.is_some() && job.step() != Step::Cleanup)
            || is_out_of_money
            || seen.spend(&job.id).uses_up(job.allowance)
    };
    tx.stop_jobs(Actor::Orchestrator, StopReason::Budget, must_stop);
    announce_wait_for_wallet(tx, seen);
}

/// Says once until when the goal waits for the wallet, since a running heartbeat would otherwise just fall silent.
fn announce_wait_for_wallet(tx: &mut Transaction, seen: &Observed) {
    let state = tx.state();
    let Some(wallet) = seen.share.wallet.filter(|wallet| wallet.tightest.is_reached()) else { return };
    if state.goal.status == GoalStatus::Active && state.jobs.is_empty() && state.open_tasks() > 0 {
        let text = format!("the goal {}", wallet.tightest);
        if state.notices.iter().all(|notice| notice.text != text) {
            tx.notice(text);
        }
    }
}

/// When the wall clock will run out, if it is running.
pub fn deadline(state: &State) -> Option<Moment> {
    let left_ms = state.goal.spec.budget.limit(Limit::WallClock)?.saturating_sub(state.clock.used_ms);
    Some(state.clock.running_since?.plus(Duration::from_millis(left_ms)))
}

/// The notice for a model with no known price, whose cost was estimated.
pub fn how_to_price(model: &str) -> String {
    let (what, key) = match model {
        "" => ("the model that the CLI chose".into(), "\"*\"".into()),
        _ => (model.to_owned(), serde_json::Value::from(model).to_string()),
    };
    format!(
        "no price is known for {what}, so its cost is a high estimate. Give its dollars per million tokens in the config, \
         or 0 if it is free: `\"prices\": {{{key}: {{\"input\": 2, \"output\": 10}}}}`"
    )
}
