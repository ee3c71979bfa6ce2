//! The order of things: AOS-1's tick, and the parts of it that wake-ups and commands run.
//!
//! The store does steps 1 and 2 (beat, observe). The rest are here.

use std::time::Duration;

use super::attempt::{dispatch, gate, reap, retries, verify};
use super::git::branch_jobs;
use super::goal::{criteria, follow_ups, planner};
use super::money::{budget, clock};
use super::waiting::{cooldown, needs};
use super::{JobStatus, Observed, Transaction};
use crate::model::text::span_of_seconds;
use crate::model::{
    Beat, BeatStatus, Change, GoalStatus, Liveness, Now, State, Step, TaskId, TaskStatus, TickSummary, doubled,
};

/// Steps 3 to 8. A paused goal has no ticks, though attempts under way still finish.
pub fn tick(tx: &mut Transaction, seen: &Observed) {
    if tx.state().paused || tx.state().has_ended() {
        return advance(tx, seen);
    }
    begin(tx, seen);
    let counted = budget::count_tick(tx);
    go_on(tx, seen);
    let state = tx.state();
    let summary = TickSummary {
        tick: state.ticks + 1,
        counted,
        clock: clock::reading(state, tx.now),
        running: state.count(TaskStatus::Running),
        done: state.count(TaskStatus::Done),
        open: state.open_tasks(),
    };
    tx.emit(Change::Tick(summary));
}

/// Steps 3 to 7, for a wake-up between ticks.
pub fn advance(tx: &mut Transaction, seen: &Observed) {
    begin(tx, seen);
    go_on(tx, seen);
}

fn begin(tx: &mut Transaction, seen: &Observed) {
    activate(tx);
    branch_jobs::retry_for_new_heartbeat(tx, seen);
    collect(tx, seen);
    conclude(tx);
}

fn activate(tx: &mut Transaction) {
    if tx.state().goal.status == GoalStatus::Draft {
        tx.emit(Change::GoalActivated);
    }
}

/// For a claim, which may come before any heartbeat has.
pub(super) fn make_ready(tx: &mut Transaction) {
    activate(tx);
    conclude(tx);
}

fn go_on(tx: &mut Transaction, seen: &Observed) {
    if !tx.state().has_ended() {
        verify::start_next_jobs(tx, seen);
        branch_jobs::start(tx, seen);
        criteria::start_check(tx, seen);
        planner::start(tx, seen);
        dispatch::start_ready_tasks(tx, seen);
    }
    close(tx, seen, true);
    // Closing may take an idle command's share back, which funds a task that had to wait for it.
    while !tx.state().has_ended() && dispatch::has_a_start(tx, seen) {
        dispatch::start_ready_tasks(tx, seen);
        close(tx, seen, true);
    }
}

/// Step 3. Commands run it too, so that they act on what is true now.
pub fn collect(tx: &mut Transaction, seen: &Observed) {
    tx.refresh();
    clock::charge_unattended_time(tx, seen);
    reap::record_endings(tx, seen);
    verify::conclude_attempts(tx);
}

/// Draws every conclusion that starts no job. Each command ends with it.
pub fn settle(tx: &mut Transaction, seen: &Observed) {
    conclude(tx);
    close(tx, seen, seen.attended);
}

/// `settle`, for a heartbeat on its way out.
pub fn leave(tx: &mut Transaction, seen: &Observed) {
    conclude(tx);
    // A supervisor that has yet to claim its job needs a deadline too. If it never does, no time is charged.
    close(tx, seen, seen.jobs.values().any(|job| *job == JobStatus::NotBegun));
}

fn conclude(tx: &mut Transaction) {
    tx.refresh();
    if tx.state().has_ended() {
        return;
    }
    retries::release_retries(tx);
    cooldown::release_those_due(tx);
    cooldown::keep_reserves(tx);
    let unlocked: Vec<TaskId> = tx.state().unlocked_tasks().map(|task| task.id().clone()).collect();
    unlocked.iter().for_each(|task| tx.emit_for(task, Change::TaskReady));
    gate::void_outdated_approvals(tx, None);
    criteria::judge(tx);
    follow_ups::plan_follow_ups(tx);
}

fn close(tx: &mut Transaction, seen: &Observed, has_heartbeat: bool) {
    if !tx.state().has_ended() {
        budget::enforce(tx, seen);
        update_goal_status(tx, seen);
    }
    clock::keep(tx, has_heartbeat || seen.any_job_is_alive());
}

/// The goal is blocked exactly while nothing can move without a person.
fn update_goal_status(tx: &mut Transaction, seen: &Observed) {
    let (state, now) = (tx.state(), tx.now);
    let may_go_on = budget::out_of_time(state, now).is_none();
    let can_move = !state.jobs.is_empty()
        || verify::can_move(state, seen, now)
        || branch_jobs::next_job(state).is_some_and(|kind| may_go_on || kind.step() == Step::Cleanup)
        || (may_go_on && criteria::is_quiet(state) && criteria::next_check(state).is_some())
        || (budget::spent_limit(state, now).is_none() && state.retries().next().is_some())
        || dispatch::can_move(state, seen, now)
        || planner::can_move(state, seen, now);
    if state.goal.status == GoalStatus::Draft {
        return;
    }
    if can_move {
        if state.goal.status == GoalStatus::Blocked {
            tx.emit(Change::GoalActivated);
        }
        return;
    }
    let reason = needs::blocked_reason(state, now);
    if state.goal.blocked_reason.as_ref() != Some(&reason) {
        tx.emit(Change::GoalBlocked { reason });
    }
}

/// How soon the passing of time alone gives the engine something to do.
pub fn next_deadline(state: &State, now: Now) -> Option<Duration> {
    if state.has_ended() {
        return None;
    }
    let retry = state.retries().next().map(|(at, _)| at.since(now.awake));
    let time_is_running = state.clock.running_since.is_some() && budget::out_of_time(state, now).is_none();
    retry
        .into_iter()
        .chain(cooldown::next_release(state, now))
        .chain(budget::time_left(state, now).filter(|_| time_is_running))
        .min()
}

/// AOS-1 §4: the wait after `errors` failed ticks in a row.
pub fn error_backoff(interval: Duration, errors: u32) -> Duration {
    const LONGEST: Duration = Duration::from_secs(15 * 60);
    doubled(interval, errors, LONGEST)
}

/// Records what the `last` beat shows of a heartbeat that was away.
pub fn report_absence(tx: &mut Transaction, seen: &Observed, last: &Beat) {
    report_gap(tx, last);
    // The pid itself says nothing: in a container, each heartbeat may get the same one.
    if last.pid.is_some() && !seen.attended {
        report_crash(tx, last);
    }
}

/// Records that beats were missed since `last`, unless the heartbeat had said goodbye.
fn report_gap(tx: &mut Transaction, last: &Beat) {
    let gap_s = last.age_s(tx.now.wall);
    match last.liveness_at(tx.now.wall) {
        _ if last.status == BeatStatus::Stopped || tx.state().has_ended() => {}
        Liveness::Alive => {}
        Liveness::Late => tx.emit(Change::HeartbeatLate { gap_s }),
        Liveness::Dead => tx.emit(Change::HeartbeatDead { gap_s }),
    }
}

/// For a heartbeat that follows one which never said goodbye. A quick restart leaves no gap to tell of that.
fn report_crash(tx: &mut Transaction, last: &Beat) {
    if !tx.state().has_ended() {
        let gap = span_of_seconds(last.age_s(tx.now.wall).round());
        tx.notice(format!("the heartbeat had died, and was started again {gap} after its last tick"));
    }
}

/// Records a tick that met another heartbeat.
pub fn skip(tx: &mut Transaction) {
    tx.emit(Change::TickSkipped);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_after_errors_doubles_up_to_15_minutes() {
        let waits = [1, 2, 3, 4, u32::MAX].map(|errors| error_backoff(Duration::from_secs(60), errors).as_secs());
        assert_eq!(waits, [120, 240, 480, 900, 900]);
    }
}
