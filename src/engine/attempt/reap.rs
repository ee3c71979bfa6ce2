//! Step 3: records jobs that are over, fails or releases their attempts, and brings retries back.

use std::time::Duration;

use super::questions;
use crate::engine::git::branch;
use crate::engine::goal::{notes, planner};
use crate::engine::money::budget;
use crate::engine::waiting::cooldown;
use crate::engine::{Observed, Sighting, Turn, requests};
use crate::model::text::listed;
use crate::model::{
    AgentStatus, Cause, Change, Ending, Evidence, Failure, Job, Outcome, Owner, Phase, Step, StopReason, TaskId,
    doubled,
};

/// A check that takes its supervisor down each time must not run for ever.
pub const MAX_LOST_CHECKS: usize = 3;
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(3600);

pub fn record_endings(turn: &mut Turn, seen: &Observed) {
    for (id, sighting) in &seen.jobs {
        if let (Sighting::Over(outcome), Some(job)) = (sighting, turn.state().jobs.get(id)) {
            record_ending(turn, &job.clone(), outcome);
        }
    }
}

fn record_ending(turn: &mut Turn, job: &Job, outcome: &Outcome) {
    let mut outcome = Box::new(Outcome { ended: None, ..outcome.clone() });
    if let Some(obstacle) = cooldown::repeated_error(turn.state(), job, &outcome.ending) {
        outcome.ending = Ending::Hindered { obstacle };
    }
    for model in outcome.account.iter().flat_map(|account| &account.unknown_models) {
        if !turn.state().unknown_models.contains(model) {
            turn.notice(budget::how_to_price(model));
        }
    }
    let written = std::mem::take(&mut outcome.notes);
    if job.step == Step::Check && outcome.ending.is_success() {
        // Nothing quotes a check that passed, and its log has the output.
        outcome.tail.clear();
    }
    let subject = (job.task().is_none() && !outcome.ending.is_success()).then(|| job.step.subject(&job.command));
    let ended = Change::JobEnded { job: job.id.clone(), outcome: outcome.clone(), subject };
    turn.emit_as(crate::model::Actor::Orchestrator, job.task(), ended);
    let task = job.task().and_then(|id| turn.state().tasks.get(id));
    let agent = task.and_then(|task| task.agent().cloned()).filter(|_| job.step == Step::Agent);
    let author = agent.unwrap_or_else(|| format!("job {}", job.id).into());
    // One that breaks a note's rules is no reason to lose the job's end.
    written.iter().for_each(|text| _ = notes::add(turn, job.task(), text, Some(author.clone())));
    for warning in outcome.warnings.iter().chain(&outcome.checkout_warning(job.step, job.task())) {
        if turn.state().notices.iter().all(|notice| notice.text != *warning) {
            turn.notice(warning.clone());
        }
    }
    match (&outcome.ending, &job.cli) {
        (Ending::Hindered { obstacle }, Some(cli)) => cooldown::place(turn, cli.runtime, obstacle),
        (Ending::NoSandbox { error }, _) if !turn.state().paused => requests::halt(turn, error),
        (ending @ Ending::Cluster { fault, .. }, _) if fault.cause().is_none() && !turn.state().paused => {
            requests::halt(turn, &format!("a job {}", ending.describe()));
        }
        _ => {}
    }
    match job.owner {
        Owner::Planner => return planner::take_answer(turn),
        Owner::Branch => return branch::take_outcome(turn, job, &outcome),
        Owner::Task(_) | Owner::Criterion(_) => {}
    }

    let running = job.task().and_then(|id| turn.state().tasks.get(id)).filter(|task| task.phase == Phase::Running);
    let Some((id, attempt)) = running.and_then(|task| Some((task.id().clone(), task.attempts.last()?))) else { return };
    let Some(evidence) = attempt.evidence.last().filter(|evidence| !evidence.passed()) else { return };
    if matches!(outcome.ending, Ending::NoSandbox { .. }) {
        return turn.emit_for(&id, Change::TaskReleased { reason: StopReason::Sandbox });
    }
    // What a review leads to depends on the other reviewers.
    if job.step == Step::Review {
        return;
    }
    if !job.step.is_work() && evidence.is_inconclusive() && losses(&attempt.evidence) < MAX_LOST_CHECKS {
        return;
    }
    let cause = match (&evidence.outcome.ending, job.stop) {
        (Ending::Capped | Ending::SessionGone, None) => return,
        (Ending::Asked { question }, _) => return questions::park(turn, &id, question.clone()),
        (Ending::Unapproved { .. }, _) => {
            return turn.emit_for(&id, Change::TaskReleased { reason: StopReason::Outdated });
        }
        (Ending::Starved { .. }, _) => {
            return turn.emit_for(&id, Change::TaskReleased { reason: StopReason::Shortage });
        }
        (Ending::Released, _) => return turn.emit_for(&id, Change::TaskReleased { reason: StopReason::Claimant }),
        (Ending::Hindered { .. }, _) => {
            return turn.emit_for(&id, Change::TaskReleased { reason: StopReason::Runtime });
        }
        (Ending::OutOfBudget, _) => return turn.emit_for(&id, Change::TaskReleased { reason: StopReason::Budget }),
        (Ending::Stopped | Ending::Capped | Ending::SessionGone, stop) => {
            return turn.emit_for(&id, Change::TaskReleased { reason: stop.unwrap_or(StopReason::Person) });
        }
        (Ending::Cluster { fault, .. }, _) => match fault.cause() {
            Some(cause) => cause,
            None => return turn.emit_for(&id, Change::TaskReleased { reason: StopReason::Cluster }),
        },
        (Ending::Lost, _) => Cause::Lost,
        (Ending::Stalled { .. } | Ending::Looped { .. } | Ending::Expired { .. }, _) => Cause::Stall,
        (Ending::TimedOut { .. }, _) => Cause::Timeout,
        (Ending::SetupFailed { .. }, _) => Cause::Setup,
        (Ending::Conflict { .. }, _) => Cause::Conflict,
        (Ending::OutOfScope { .. }, _) => Cause::Scope,
        (Ending::Refused { .. }, _) => Cause::Merge,
        _ if job.step == Step::Check => Cause::Check,
        (
            Ending::Exited { .. }
            | Ending::Signalled { .. }
            | Ending::Lingered { .. }
            | Ending::CouldNotStart { .. }
            | Ending::Submitted
            | Ending::NoSandbox { .. }
            | Ending::Unfinished { .. }
            | Ending::Erred { .. },
            _,
        ) => Cause::Exit,
    };
    let failure = Failure { cause, reason: evidence.describe() + &denials(&attempt.evidence) };
    let agent = attempt.agent.clone().filter(|_| job.step == Step::Agent);
    if cause == Cause::Stall {
        turn.emit_for(&id, Change::TaskStalled);
    }
    fail_attempt(turn, &id, failure);
    if let Some(agent) = agent {
        let status = if cause == Cause::Stall { AgentStatus::Stalled } else { AgentStatus::Errored };
        turn.emit_for(&id, Change::AgentErrored { agent, status });
    }
}

/// Ends the reason for a failure with what the attempt's agent was refused, which may well be the cause.
fn denials(evidence: &[Evidence]) -> String {
    let work = evidence.iter().filter(|job| job.step == Step::Agent);
    let denied = listed(work.filter_map(|job| job.outcome.account.as_ref()).flat_map(|account| &account.denied));
    if denied.is_empty() { denied } else { format!("; the agent was denied {denied}") }
}

/// How many of the latest jobs were lost, in a row.
pub fn losses(evidence: &[Evidence]) -> usize {
    evidence.iter().rev().take_while(|evidence| evidence.outcome.ending == Ending::Lost).count()
}

/// Fails the task, and books its retry if it has attempts left.
pub fn fail_attempt(turn: &mut Turn, id: &TaskId, failure: Failure) {
    let state = turn.state();
    let task = &state.tasks[id];
    let doublings = task.attempts_used.saturating_sub(1);
    let first_delay = Duration::from_secs_f64(state.config.retry_delay_s);
    let delay = doubled(first_delay, doublings, LONGEST_RETRY_DELAY.max(first_delay));
    let retry_at = (task.attempts_used < task.spec.max_attempts).then(|| turn.now.awake.plus(delay));
    turn.emit_for(id, Change::TaskFailed { failure, retry_at });
}

pub fn release_retries(turn: &mut Turn) {
    let now = turn.now.awake;
    // Retries are ordered by boot first, and those of other boots are all due.
    let from_this_boot_on = turn.state().retries().take_while(|(at, _)| at.since(now).is_zero());
    let later_boots = turn.state().retries().rev().take_while(|(at, _)| at.boot > now.boot);
    let due: std::collections::BTreeSet<TaskId> =
        from_this_boot_on.chain(later_boots).map(|(_, task)| task.id().clone()).collect();
    due.iter().for_each(|task| turn.emit_for(task, Change::TaskRetried { checks_only: false }));
}
