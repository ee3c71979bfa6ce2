//! The merge queue: how the work of an attempt in a worktree reaches the goal's branch.
//!
//! One task at a time uses the merge worktree. There its work becomes one commit on the tip, the candidate, and is
//! checked. Reviewers and people judge the candidate outside the queue, so it is merged again if the tip has moved
//! meanwhile.

use super::branch;
use crate::engine::definition::define;
use crate::engine::{Refusal, Transaction, Wait};
use crate::model::{
    Actor, Candidate, Cause, Change, Checkout, Failure, JobKind, Phase, State, Step, Suspicion, Task, TestGuard,
};

/// The commit that a new attempt starts from: the one that a person approved, or else the tip. `None` in a shared
/// workspace.
pub fn commit_to_start_from(state: &State, task: &Task) -> Option<String> {
    let tip = state.branch.tip.clone()?;
    let approved = if let Phase::Ready { grant: Some(grant) } = &task.phase { grant.commit.clone() } else { None };
    Some(approved.unwrap_or(tip))
}

/// The job that puts a task's work on the tip. The first merge takes the work from the task's worktree. A later one
/// takes `candidate` instead, because that is the commit that a person may have approved.
pub fn merge_job(state: &State, candidate: Option<&Candidate>) -> Result<JobKind, Wait> {
    let onto = state.branch.tip.clone().ok_or(Wait::Branch)?;
    Ok(JobKind::Merge { branch: state.goal.id.branch(), onto, work: candidate.map(|work| work.commit.clone()) })
}

/// Whether the attempt is a command that changed no file. It has nothing to merge, so its checks run in its own
/// worktree, where the command's build output is.
fn stays_in_its_worktree(task: &Task) -> bool {
    task.job_records().first().is_some_and(|job| job.step == Step::Command && job.outcome.changed == Some(false))
}

/// Whether the attempt's work has yet to be put on the current tip.
pub fn is_behind(state: &State, task: &Task) -> bool {
    let is_current = |work: &Candidate| work.is_empty() || state.branch.tip.as_ref() == Some(&work.onto);
    task.is_isolated() && !stays_in_its_worktree(task) && !task.candidate().is_some_and(is_current)
}

/// Where a later job of the attempt works, or `None` in a shared workspace.
pub fn checkout(state: &State, task: &Task, step: Step) -> Option<Checkout> {
    if !task.is_isolated() {
        return None;
    }
    let tip = state.branch.tip.clone()?;
    let work = task.candidate().map(|work| work.commit.clone());
    let start_commit = || task.job_records().iter().find_map(|job| job.outcome.commit.clone());
    Some(match work {
        Some(commit) if step == Step::Check => Checkout::MergeWorktree { commit },
        work => Checkout::Unchanged { commit: work.or_else(start_commit).unwrap_or(tip) },
    })
}

/// Makes a job wait while another task uses the merge worktree. `is_being_checked` says whether a task has checks left
/// to run there.
pub fn allows_job(
    state: &State,
    task: &Task,
    kind: &JobKind,
    is_being_checked: impl Fn(&Task) -> bool,
) -> Result<(), Wait> {
    if !kind.uses_merge_worktree() {
        return Ok(());
    }
    if let Some(job) = state.jobs.values().find(|job| job.kind.uses_merge_worktree()) {
        return Err(job.task().cloned().map_or(Wait::GoalChecks, Wait::MergeQueue));
    }
    let keeps_merge_worktree =
        |other: &&Task| other.id() != task.id() && other.candidate().is_some() && is_being_checked(other);
    match state.running_tasks().find(keeps_merge_worktree) {
        Some(other) if matches!(kind, JobKind::Merge { .. }) => Err(Wait::MergeQueue(other.id().clone())),
        _ => Ok(()),
    }
}

/// The test guard's findings that a person must see before the work merges.
pub fn blocking_suspicions<'a>(state: &State, task: &'a Task) -> impl Iterator<Item = &'a Suspicion> + use<'a> {
    let is_strict = state.config.isolation.test_guard == TestGuard::Strict;
    task.candidate()
        .into_iter()
        .flat_map(|work| &work.suspicions)
        .filter(move |found| is_strict || !found.kind.is_mild())
}

/// Fails each task that waited for review when the log was rebuilt. The new log does not name its commit, so an
/// approval would merge nothing. A task with checks is retried at once, which merges the work from its branch again.
pub fn resubmit_after_repair(tx: &mut Transaction) -> Result<(), Refusal> {
    let state = tx.state();
    let waits = |task: &&Task| branch::is_used(state) && matches!(task.phase, Phase::NeedsReview { .. });
    let waiting = state.tasks.values().filter(waits).map(|task| (task.id().clone(), !task.spec.checks.is_empty()));
    for (id, has_checks) in waiting.collect::<Vec<_>>() {
        let reason = "the record of its work was lost with the log, and the work is still on its branch".into();
        tx.emit_for(&id, Change::TaskFailed { failure: Failure { cause: Cause::Lost, reason }, retry_at: None });
        if has_checks {
            define::retry(tx, Actor::Orchestrator, &id, /* attempts */ 1, /* checks_only */ true)?;
        }
    }
    Ok(())
}
