//! The pool of check worktrees. Any job may take one, to run a command on exactly one commit.

use super::candidate;
use crate::engine::Wait;
use crate::engine::evidence::checks;
use crate::model::{Checkout, Owner, Phase, State, Step, Task, WorktreeUse};

/// A check worktree that nothing else needs, at `commit`. Start the job before asking for another.
pub fn checkout(state: &State, commit: &str) -> Checkout {
    // A worktree that already has the commit needs no `setup`. One in which it was checked also has what that built.
    let with_commit = state.branch.check_worktrees.iter().filter(|(_, last)| last.commit == commit);
    let free = with_commit.filter(|(number, _)| is_free(state, **number));
    let worktree = free.min_by_key(|(_, last)| last.checked_for.is_none()).map(|(number, _)| *number);
    Checkout::Pooled { commit: commit.to_owned(), worktree: worktree.unwrap_or_else(|| spare(state)) }
}

/// Like `checkout`, for one of a task's checks. It goes on in the worktree of its last check on `commit`.
pub fn checkout_for(state: &State, task: &Task, commit: &str) -> Checkout {
    let own = WorktreeUse { commit: commit.to_owned(), checked_for: Some(Owner::Task(task.id().clone())) };
    match state.branch.check_worktrees.iter().find(|(_, last)| **last == own) {
        Some((number, _)) => Checkout::Pooled { commit: own.commit, worktree: *number },
        None => checkout(state, commit),
    }
}

/// The lowest number of a check worktree that nothing needs. It may not exist yet.
pub fn spare(state: &State) -> u32 {
    let mut number = 0;
    while !is_free(state, number) {
        number += 1;
    }
    number
}

fn is_free(state: &State, number: u32) -> bool {
    state.jobs.values().all(|job| job.kind.check_worktree() != Some(number)) && !is_kept(state, number)
}

/// Whether a task is between two checks in the worktree. The next check may need what the last one built.
fn is_kept(state: &State, number: u32) -> bool {
    let Some(WorktreeUse { commit, checked_for: Some(Owner::Task(id)) }) = state.branch.check_worktrees.get(&number)
    else {
        return false;
    };
    let Some(task) = state.tasks.get(id).filter(|task| task.phase == Phase::Running) else { return false };
    let records = candidate::check_records(task);
    let may_run_again = records.iter().any(|job| !job.passed()) || checks::has_caused_a_flake(task);
    let has_checks_left = may_run_again || records.len() < task.attempt_spec().checks.len();
    has_checks_left && candidate::current(state, task).is_some_and(|work| work.commit == *commit)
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
