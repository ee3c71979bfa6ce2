//! How an attempt in a worktree reaches the branch. One at a time, work enters the lane: it is put on the tip and
//! checked there. Reviewers and people judge it outside the lane, so it enters again if the tip has moved meanwhile.

use super::branch;
use crate::engine::definition::define;
use crate::engine::{Refusal, Transaction, Wait};
use crate::model::{
    Actor, Candidate, Cause, Change, Checkout, Failure, Job, Phase, State, Step, Suspicion, Task, TestGuard,
};

/// The site of an attempt's first job, or `None` in a shared workspace.
pub fn first_site(state: &State, task: &Task, step: Step) -> Option<Checkout> {
    let tip = state.branch.tip.clone()?;
    let approved = if let Phase::Ready { grant: Some(grant) } = &task.phase { grant.commit.clone() } else { None };
    let commit = approved.unwrap_or_else(|| tip.clone());
    Some(match step {
        Step::Agent => Checkout::Carried { commit },
        // A command does all of its work again, and must find the commit that was approved and nothing else.
        Step::Command => Checkout::Fresh { commit },
        _ => Checkout::Merge { onto: tip, work: None },
    })
}

/// A command that changed no file has nothing to merge. Its checks run beside whatever it built.
fn stays_in_its_worktree(task: &Task) -> bool {
    task.job_records().first().is_some_and(|job| job.step == Step::Command && job.outcome.changed == Some(false))
}

/// Whether the attempt's work is missing from the tip as that is now.
pub fn is_behind(state: &State, task: &Task) -> bool {
    let is_current = |work: &Candidate| work.is_empty() || state.branch.tip.as_ref() == Some(&work.onto);
    task.is_isolated() && !stays_in_its_worktree(task) && !task.candidate().is_some_and(is_current)
}

/// The site of a later job of the attempt.
pub fn site(state: &State, task: &Task, step: Step) -> Option<Checkout> {
    let tip = state.branch.tip.clone().filter(|_| task.is_isolated())?;
    let work = task.candidate().map(|work| work.commit.clone());
    let began_on = || task.job_records().iter().find_map(|job| job.outcome.commit.clone());
    Some(match (step, work) {
        // Once it has been put on a tip, it is that commit and no longer the worktree: an approval names it.
        (Step::Merge, work) => Checkout::Merge { onto: tip, work },
        (Step::Check, Some(commit)) => Checkout::MergeWorktree { commit },
        (_, work) => Checkout::AsLeft { commit: work.or_else(began_on).unwrap_or(tip) },
    })
}

/// `is_being_checked` says whether a task has checks left to run on its candidate, and so keeps the lane.
pub fn admits(
    state: &State,
    task: &Task,
    site: Option<&Checkout>,
    is_being_checked: impl Fn(&Task) -> bool,
) -> Result<(), Wait> {
    if !site.is_some_and(Checkout::uses_merge_worktree) {
        return Ok(());
    }
    let in_lane = |job: &&Job| job.site.as_deref().is_some_and(Checkout::uses_merge_worktree);
    if let Some(job) = state.jobs.values().find(in_lane) {
        return Err(job.task().cloned().map_or(Wait::GoalChecks, Wait::Lane));
    }
    let keeps_it = |other: &&Task| other.id() != task.id() && other.candidate().is_some() && is_being_checked(other);
    match state.running_tasks().find(keeps_it) {
        Some(other) if matches!(site, Some(Checkout::Merge { .. })) => Err(Wait::Lane(other.id().clone())),
        _ => Ok(()),
    }
}

/// What the test guard found that a person must see before the work merges.
pub fn grave_suspicions<'a>(state: &State, task: &'a Task) -> impl Iterator<Item = &'a Suspicion> + use<'a> {
    let is_strict = state.config.isolation.test_guard == TestGuard::Strict;
    task.candidate()
        .into_iter()
        .flat_map(|work| &work.suspicions)
        .filter(move |found| is_strict || !found.kind.is_mild())
}

/// A log that was rebuilt no longer says which commit waited for review, so an approval would merge nothing.
/// The work is still on the task's branch, and goes through the lane again.
pub fn resubmit_after_repair(tx: &mut Transaction) -> Result<(), Refusal> {
    let state = tx.state();
    let waits = |task: &&Task| branch::is_used(state) && matches!(task.phase, Phase::NeedsReview { .. });
    let waiting = state.tasks.values().filter(waits).map(|task| (task.id().clone(), !task.spec.checks.is_empty()));
    for (id, has_checks) in waiting.collect::<Vec<_>>() {
        let reason = "the record of its work was lost with the log, and the work is still on its branch".into();
        tx.emit_for(&id, Change::TaskFailed { failure: Failure { cause: Cause::Lost, reason }, retry_at: None });
        if has_checks {
            define::retry(tx, Actor::Orchestrator, &id, 1, true)?;
        }
    }
    Ok(())
}
