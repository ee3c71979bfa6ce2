//! The checks that run on the base, before any work.

use crate::model::{Change, ExitReason, JobRecord, State, Step};

/// The checks to run on the base before any money is spent: the goal's, or else those that all agents' tasks share.
fn baseline_checks(state: &State) -> Vec<&String> {
    let of_goal: Vec<_> = state.goal.spec.success_criteria.iter().flat_map(|criterion| &criterion.checks).collect();
    if !of_goal.is_empty() {
        return of_goal;
    }
    let mut lists = state.tasks.values().filter(|task| task.spec.is_for_an_agent()).map(|task| &task.spec.checks);
    let mut shared: Vec<_> = lists.next().into_iter().flatten().collect();
    for checks in lists {
        shared.retain(|check| checks.contains(check));
    }
    shared
}

/// The next check to run on the base. There is none once work has started.
pub fn next_check(state: &State) -> Option<&String> {
    let branch = &state.branch;
    let was_tried = |check: &String| {
        let was_interrupted = |job: &JobRecord| job.is_inconclusive() && job.outcome.exit_reason != ExitReason::Lost;
        branch.job_records.iter().any(|job| job.step == Step::Check && job.command == *check && !was_interrupted(job))
    };
    let is_untouched = branch.published.is_none() && branch.tip == branch.base && state.open_tasks() > 0;
    if !is_untouched {
        return None;
    }
    baseline_checks(state).into_iter().find(|check| !was_tried(check))
}

/// The event that tells a person of a check that fails on the base. `failure` says how it failed.
pub fn report_failure(failure: &str) -> Change {
    Change::Notice { text: format!("before any work, {failure}") }
}
