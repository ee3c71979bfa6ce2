//! Fails an attempt, and decides when a task or a lost job is tried again.

use std::time::Duration;

use crate::engine::Transaction;
use crate::model::text::listed;
use crate::model::{AgentStatus, Cause, Change, ExitReason, Failure, JobRecord, Step, TaskId, doubled};

/// A check that is lost this often in a row fails, so that one which kills its supervisor does not run forever.
pub const MAX_LOST_CHECKS: usize = 3;

const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(3600);

/// How many jobs in a row were lost at the end of `records`.
pub fn lost_in_a_row(records: &[JobRecord]) -> usize {
    records.iter().rev().take_while(|job| job.outcome.exit_reason == ExitReason::Lost).count()
}

/// Fails the attempt, and schedules a retry if the task has attempts left.
pub fn fail_attempt(tx: &mut Transaction, id: &TaskId, failure: Failure) {
    let state = tx.state();
    let task = &state.tasks[id];
    let doublings = task.attempts_used.saturating_sub(1);
    let first_delay = Duration::from_secs_f64(state.config.retry_delay_s);
    let delay = doubled(first_delay, doublings, LONGEST_RETRY_DELAY.max(first_delay));
    let retry_at = (task.attempts_used < task.spec.max_attempts).then(|| tx.now.awake.plus(delay));
    tx.emit_for(id, Change::TaskFailed { failure, retry_at });
}

/// The kind of failure of a job that failed its attempt.
pub fn cause_of(job: &JobRecord) -> Cause {
    match &job.outcome.exit_reason {
        ExitReason::Cluster { fault, .. } => fault.cause().unwrap_or(Cause::Exit),
        ExitReason::Lost => Cause::Lost,
        ExitReason::Stalled { .. } | ExitReason::Looped { .. } | ExitReason::Expired { .. } => Cause::Stall,
        ExitReason::TimedOut { .. } => Cause::Timeout,
        ExitReason::SetupFailed { .. } => Cause::Setup,
        ExitReason::Conflict { .. } => Cause::Conflict,
        ExitReason::OutOfScope { .. } => Cause::Scope,
        ExitReason::Refused { .. } => Cause::Merge,
        _ if job.step == Step::Check => Cause::Check,
        _ => Cause::Exit,
    }
}

/// Fails the running attempt because of `job`, which is one of its jobs.
pub fn fail_for_job(tx: &mut Transaction, id: &TaskId, job: &JobRecord) {
    fail_for_job_with_detail(tx, id, job, None);
}

/// Like `fail_for_job`. `detail` follows how the job ended in the reason.
pub fn fail_for_job_with_detail(tx: &mut Transaction, id: &TaskId, job: &JobRecord, detail: Option<String>) {
    let (task, cause) = (&tx.state().tasks[id], cause_of(job));
    let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
    let failure = Failure { cause, reason: job.describe() + &detail + &denials(task.job_records()) };
    let agent = if job.step == Step::Agent { task.agent().cloned() } else { None };
    if cause == Cause::Stall {
        tx.emit_for(id, Change::TaskStalled);
    }
    fail_attempt(tx, id, failure);
    if let Some(agent) = agent {
        let status = if cause == Cause::Stall { AgentStatus::Stalled } else { AgentStatus::Errored };
        tx.emit_for(id, Change::AgentErrored { agent, status });
    }
}

/// A suffix for a failure's reason that lists the tools that the agent was denied, since that may be the cause.
fn denials(records: &[JobRecord]) -> String {
    let work = records.iter().filter(|job| job.step == Step::Agent);
    let denied = listed(work.filter_map(|job| job.outcome.run_info.as_ref()).flat_map(|run_info| &run_info.denied));
    if denied.is_empty() { denied } else { format!("; the agent was denied {denied}") }
}

/// Retries the failed tasks whose delay has passed.
pub fn retry_due_tasks(tx: &mut Transaction) {
    let now = tx.now.awake;
    // Retries are sorted by boot id and then by time. Those of any other boot are due, and may be at either end.
    let up_to_now = tx.state().retries().take_while(|(at, _)| at.since(now).is_zero());
    let later_boots = tx.state().retries().rev().take_while(|(at, _)| at.boot > now.boot);
    let due: std::collections::BTreeSet<TaskId> =
        up_to_now.chain(later_boots).map(|(_, task)| task.id().clone()).collect();
    for task in &due {
        tx.emit_for(task, Change::TaskRetried { checks_only: false });
    }
}
