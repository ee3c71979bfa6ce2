//! A job that is about to start, and the slot and money that it needs.

use crate::engine::money::{allowance, budget, task_budget};
use crate::engine::{Observed, Transaction, Wait};
use crate::model::{Allowance, Job, JobKind, Now, Owner, State, Step, Task};

/// A job that can start now.
pub struct JobSpec {
    pub kind: JobKind,
    pub allowance: Allowance,
}

impl JobSpec {
    /// For a job that is given no share of the budget.
    pub fn without_allowance(kind: JobKind) -> Self {
        Self { kind, allowance: Allowance::default() }
    }

    /// Builds the job. Emit its start event next, since the job's id comes from that event.
    pub fn into_job(self, tx: &Transaction, seen: &Observed, owner: Owner, timeout_s: Option<f64>) -> Box<Job> {
        let config = &tx.state().config;
        Box::new(Job {
            id: tx.next_job_id(),
            owner,
            kind: self.kind,
            epoch: seen.epoch.clone(),
            started_at: tx.now.wall,
            timeout_s: timeout_s.unwrap_or(config.dispatch_timeout_s),
            stall_after_s: config.stall_after_s,
            allowance: self.allowance,
            stop: None,
        })
    }
}

/// Each job uses a slot, except for cleanups and claims. An attempt that is between two jobs uses none, but gets the
/// next free one.
pub fn free_slots(state: &State, seen: &Observed) -> usize {
    let slots = (state.config.max_parallel as usize).min(seen.share.turn.slots.unwrap_or(usize::MAX));
    slots.saturating_sub(state.slots_used())
}

/// Gives a job a slot and an allowance, or says which of them it must wait for.
pub fn with_slot_and_allowance(
    state: &State,
    seen: &Observed,
    task: Option<&Task>,
    kind: JobKind,
) -> Result<JobSpec, Wait> {
    if free_slots(state, seen) == 0 {
        return Err(Wait::Slots(state.config.max_parallel));
    }
    Ok(JobSpec { allowance: allowance::initial(state, seen, task, kind.step())?, kind })
}

/// Fails if the goal's budget or the task's own leaves no room for a job of this step.
pub fn check_budgets(state: &State, seen: &Observed, task: &Task, step: Step, now: Now) -> Result<(), Wait> {
    budget::allows(state, step, now)?;
    task_budget::allows(state, seen, task, step)
}
