//! The pool of check worktrees. Any job may take one, to run a command on exactly one commit.

use super::candidate;
use crate::engine::Wait;
use crate::engine::evidence::checks;
use crate::model::{Checkout, State, Step, Task};

/// A check worktree that no job is using, at `commit`. Start the job before asking for another.
pub fn checkout(state: &State, commit: &str) -> Checkout {
    // A worktree that already has the commit needs no `setup`, and has what the commit's earlier checks built.
    let mut with_commit = state.branch.check_worktrees.iter().filter(|(_, last)| *last == commit);
    let worktree = with_commit.find(|(number, _)| !is_in_use(state, **number)).map(|(number, _)| *number);
    Checkout::Pooled { commit: commit.to_owned(), worktree: worktree.unwrap_or_else(|| spare(state)) }
}

/// The lowest number of a check worktree that nothing needs. It may not exist yet.
pub fn spare(state: &State) -> u32 {
    let mut number = 0;
    while is_in_use(state, number) || is_kept(state, number) {
        number += 1;
    }
    number
}

fn is_in_use(state: &State, number: u32) -> bool {
    state.jobs.values().any(|job| job.kind.check_worktree() == Some(number))
}

/// Whether a task is between two checks in the worktree. The next check may need what the last one built.
fn is_kept(state: &State, number: u32) -> bool {
    let Some(commit) = state.branch.check_worktrees.get(&number) else { return false };
    let has_checks_left = |task: &Task| {
        let records = candidate::check_records(task);
        let may_run_again = records.iter().any(|job| !job.passed()) || checks::has_caused_a_flake(task);
        may_run_again || records.len() < task.attempt_spec().checks.len()
    };
    state
        .running_tasks()
        .any(|task| candidate::current(state, task).is_some_and(|work| work.commit == *commit) && has_checks_left(task))
}

/// Makes a check wait while `max_parallel_checks` others are running in check worktrees.
pub fn allows_check(state: &State) -> Result<(), Wait> {
    let running = state
        .jobs
        .values()
        .filter(|job| matches!(job.step(), Step::Check | Step::Comparison) && job.kind.check_worktree().is_some());
    match state.config.isolation.max_parallel_checks {
        Some(limit) if running.count() >= limit as usize => Err(Wait::CheckSlots(limit)),
        Some(_) | None => Ok(()),
    }
}
