//! Step 4, for tasks: runs an attempt's checks one after another, and decides what its work has earned.

use std::collections::HashSet;

use super::{Observed, Turn, budget, dispatch};
use crate::model::{Attempt, Change, Gate, Job, Owner, State, Step, Task, TaskId, Unchecked};

/// Running tasks whose latest job is over.
fn between_jobs(state: &State) -> Vec<TaskId> {
    let busy: HashSet<&TaskId> = state.jobs.values().filter_map(Job::task).collect();
    state.running_tasks().map(Task::id).filter(|id| !busy.contains(id)).cloned().collect()
}

fn next_check(task: &Task) -> Option<&String> {
    let evidence = task.attempts.last().into_iter().flat_map(|attempt| &attempt.evidence);
    let passed = evidence.filter(|evidence| evidence.step == Step::Check && evidence.passed()).count();
    task.attempt_spec().checks.get(passed)
}

pub fn conclude_attempts(turn: &mut Turn) {
    for id in between_jobs(turn.state()) {
        let task = &turn.state().tasks[&id];
        if next_check(task).is_some() {
            continue;
        }
        let verified = is_verified(task);
        let gated = task.attempt_spec().has_gate(Gate::After) || task.spec.has_gate(Gate::After);
        let needs_review = gated || (!verified && turn.state().config.unchecked == Unchecked::Review);
        turn.emit_for(
            &id,
            if needs_review { Change::ReviewNeeded { verified } } else { Change::TaskCompleted { verified } },
        );
    }
}

/// A command answers for itself with its exit code. An agent's word is not enough,
/// and neither are checks that would have passed without it.
fn is_verified(task: &Task) -> bool {
    fn agent_job(attempt: &Attempt) -> Option<&crate::model::Outcome> {
        attempt.evidence.iter().find(|evidence| evidence.step == Step::Agent).map(|evidence| &evidence.outcome)
    }
    let Some(latest) = task.attempts.last().and_then(agent_job) else { return true };
    let changed_earlier = task.attempts.iter().filter_map(agent_job).any(|outcome| outcome.changed == Some(true));
    let left_nothing = latest.changed == Some(false) && !changed_earlier && latest.artifacts.is_empty();
    !task.attempt_spec().checks.is_empty() && !left_nothing
}

pub fn start_checks(turn: &mut Turn, seen: &Observed) {
    if budget::out_of_time(turn.state(), turn.now).is_some() {
        return;
    }
    for id in between_jobs(turn.state()) {
        let task = &turn.state().tasks[&id];
        let Some(check) = next_check(task) else { continue };
        let timeout_s = task.attempt_spec().timeout_s;
        let job = dispatch::new_job(turn, seen, Owner::Task(id.clone()), Step::Check, check, timeout_s);
        turn.emit_for(&id, Change::JobStarted { job });
    }
}
