//! Step 3: records jobs that are over, fails or releases their attempts, and brings retries back.

use super::questions;
use super::retries::{self, MAX_LOST_CHECKS, losses};
use crate::engine::git::branch_jobs;
use crate::engine::goal::{notes, planner};
use crate::engine::money::budget;
use crate::engine::waiting::cooldown;
use crate::engine::{JobStatus, Observed, Transaction, requests};
use crate::model::text::listed;
use crate::model::{
    AgentStatus, Cause, Change, ExitReason, Failure, Job, JobRecord, Outcome, Owner, Phase, Step, StopReason,
};

pub fn record_endings(tx: &mut Transaction, seen: &Observed) {
    for (id, job_status) in &seen.jobs {
        if let (JobStatus::Over(outcome), Some(job)) = (job_status, tx.state().jobs.get(id)) {
            record_ending(tx, &job.clone(), outcome);
        }
    }
}

fn record_ending(tx: &mut Transaction, job: &Job, outcome: &Outcome) {
    let mut outcome = Box::new(Outcome { ended: None, ..outcome.clone() });
    if let Some(provider_error) = cooldown::repeated_error(tx.state(), job, &outcome.exit_reason) {
        outcome.exit_reason = ExitReason::ProviderError { provider_error };
    }
    for model in outcome.run_info.iter().flat_map(|account| &account.unknown_models) {
        if !tx.state().unknown_models.contains(model) {
            tx.notice(budget::how_to_price(model));
        }
    }
    let written = std::mem::take(&mut outcome.notes);
    if job.step() == Step::Check && outcome.exit_reason.is_success() {
        // Nothing quotes a check that passed, and its log has the output.
        outcome.tail.clear();
    }
    let subject =
        (job.task().is_none() && !outcome.exit_reason.is_success()).then(|| job.step().subject(job.kind.command()));
    let ended = Change::JobEnded { job: job.id.clone(), outcome: outcome.clone(), subject };
    tx.emit_as(crate::model::Actor::Orchestrator, job.task(), ended);
    let task = job.task().and_then(|id| tx.state().tasks.get(id));
    let agent = task.and_then(|task| task.agent().cloned()).filter(|_| job.step() == Step::Agent);
    let author = agent.unwrap_or_else(|| format!("job {}", job.id).into());
    // One that breaks a note's rules is no reason to lose the job's end.
    written.iter().for_each(|text| _ = notes::add(tx, job.task(), text, Some(author.clone())));
    for warning in outcome.warnings.iter().chain(&outcome.checkout_warning(job.step(), job.task())) {
        if tx.state().notices.iter().all(|notice| notice.text != *warning) {
            tx.notice(warning.clone());
        }
    }
    match (&outcome.exit_reason, job.kind.cli()) {
        (ExitReason::ProviderError { provider_error }, Some(cli)) => cooldown::place(tx, cli.runtime, provider_error),
        (ExitReason::NoSandbox { error }, _) if !tx.state().paused => requests::halt(tx, error),
        (exit_reason @ ExitReason::Cluster { fault, .. }, _) if fault.cause().is_none() && !tx.state().paused => {
            requests::halt(tx, &format!("a job {}", exit_reason.describe()));
        }
        _ => {}
    }
    match job.owner {
        Owner::Planner => return planner::take_answer(tx),
        Owner::Branch => return branch_jobs::take_outcome(tx, job, &outcome),
        Owner::Task(_) | Owner::Criterion(_) => {}
    }

    let running = job.task().and_then(|id| tx.state().tasks.get(id)).filter(|task| task.phase == Phase::Running);
    let Some((id, attempt)) = running.and_then(|task| Some((task.id().clone(), task.attempts.last()?))) else { return };
    let Some(evidence) = attempt.job_records.last().filter(|evidence| !evidence.passed()) else { return };
    if matches!(outcome.exit_reason, ExitReason::NoSandbox { .. }) {
        return tx.emit_for(&id, Change::TaskReleased { reason: StopReason::Sandbox });
    }
    // What a review leads to depends on the other reviewers.
    if job.step() == Step::Review {
        return;
    }
    if !job.step().is_work() && evidence.is_inconclusive() && losses(&attempt.job_records) < MAX_LOST_CHECKS {
        return;
    }
    let cause = match (&evidence.outcome.exit_reason, job.stop) {
        (ExitReason::Capped | ExitReason::SessionGone, None) => return,
        (ExitReason::Asked { question }, _) => return questions::park(tx, &id, question.clone()),
        (ExitReason::Unapproved { .. }, _) => {
            return tx.emit_for(&id, Change::TaskReleased { reason: StopReason::Outdated });
        }
        (ExitReason::Starved { .. }, _) => {
            return tx.emit_for(&id, Change::TaskReleased { reason: StopReason::Shortage });
        }
        (ExitReason::Released, _) => return tx.emit_for(&id, Change::TaskReleased { reason: StopReason::Claimant }),
        (ExitReason::ProviderError { .. }, _) => {
            return tx.emit_for(&id, Change::TaskReleased { reason: StopReason::Runtime });
        }
        (ExitReason::OutOfBudget, _) => return tx.emit_for(&id, Change::TaskReleased { reason: StopReason::Budget }),
        (ExitReason::Stopped | ExitReason::Capped | ExitReason::SessionGone, stop) => {
            return tx.emit_for(&id, Change::TaskReleased { reason: stop.unwrap_or(StopReason::Person) });
        }
        (ExitReason::Cluster { fault, .. }, _) => match fault.cause() {
            Some(cause) => cause,
            None => return tx.emit_for(&id, Change::TaskReleased { reason: StopReason::Cluster }),
        },
        (ExitReason::Lost, _) => Cause::Lost,
        (ExitReason::Stalled { .. } | ExitReason::Looped { .. } | ExitReason::Expired { .. }, _) => Cause::Stall,
        (ExitReason::TimedOut { .. }, _) => Cause::Timeout,
        (ExitReason::SetupFailed { .. }, _) => Cause::Setup,
        (ExitReason::Conflict { .. }, _) => Cause::Conflict,
        (ExitReason::OutOfScope { .. }, _) => Cause::Scope,
        (ExitReason::Refused { .. }, _) => Cause::Merge,
        _ if job.step() == Step::Check => Cause::Check,
        (
            ExitReason::Exited { .. }
            | ExitReason::Signalled { .. }
            | ExitReason::Lingered { .. }
            | ExitReason::CouldNotStart { .. }
            | ExitReason::Submitted
            | ExitReason::NoSandbox { .. }
            | ExitReason::Unfinished { .. }
            | ExitReason::Erred { .. },
            _,
        ) => Cause::Exit,
    };
    let failure = Failure { cause, reason: evidence.describe() + &denials(&attempt.job_records) };
    let agent = attempt.agent.clone().filter(|_| job.step() == Step::Agent);
    if cause == Cause::Stall {
        tx.emit_for(&id, Change::TaskStalled);
    }
    retries::fail_attempt(tx, &id, failure);
    if let Some(agent) = agent {
        let status = if cause == Cause::Stall { AgentStatus::Stalled } else { AgentStatus::Errored };
        tx.emit_for(&id, Change::AgentErrored { agent, status });
    }
}

/// Ends the reason for a failure with what the attempt's agent was refused, which may well be the cause.
fn denials(evidence: &[JobRecord]) -> String {
    let work = evidence.iter().filter(|job| job.step == Step::Agent);
    let denied = listed(work.filter_map(|job| job.outcome.run_info.as_ref()).flat_map(|account| &account.denied));
    if denied.is_empty() { denied } else { format!("; the agent was denied {denied}") }
}
