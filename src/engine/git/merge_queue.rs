//! The merge queue: how the work of an attempt in a worktree reaches the goal's branch.
//!
//! A task's work becomes one commit, its candidate, on top of the last candidate in the queue. All candidates are
//! checked side by side, and each merges once it has passed and its parent is the tip. The queue is not stored: it is
//! the candidates that lead down to the tip. So when a task leaves, those behind it find that they are in the queue no
//! longer, and enter it again. A failure counts only on top of work that has merged.
//!
//! Work that a reviewer or a person has yet to accept is checked on the tip, and nothing is put on top of it.

use std::collections::HashMap;

use super::{branch, candidate, check_worktrees, conflicts};
use crate::engine::attempt::retries;
use crate::engine::definition::define;
use crate::engine::{Refusal, Transaction, Wait};
use crate::model::{
    Actor, Candidate, Cause, Change, Checkout, ExitReason, Failure, Job, JobId, JobKind, Phase, State, Step,
    StopReason, Task, TaskId,
};

/// All that the queue knows about how a running task's work is judged.
#[derive(Clone, Copy)]
pub struct Progress {
    pub checks: Checks,
    /// A reviewer or a person has yet to accept the work.
    pub awaits_review: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Checks {
    Due,
    Passed,
    /// The failure is final: no check will run again on this candidate.
    Failed,
}

/// Tells the queue the progress of any running task.
pub type ProgressOf = fn(&State, &Task) -> Progress;

/// What the queue needs of a running attempt whose work is over.
#[derive(PartialEq)]
pub enum QueueStep {
    /// Nothing. Its due checks may run, and if none is due, their result stands.
    Proceed,
    /// The work needs a new candidate.
    Merge,
    /// Its result stands only if this task, which is ahead of it, merges.
    Wait(TaskId),
    /// No candidate could be made on work that has merged. Call `end_after_failed_merge`.
    MergeFailed,
}

/// What a commit is to the queue.
enum Position<'a> {
    Tip,
    /// The tip has moved on from it.
    EarlierTip,
    /// The candidate of this task, which is in the queue.
    Queued(&'a TaskId),
    /// A candidate that has left the queue without merging.
    Dropped,
}

/// The candidates that lead down to the tip, each after its parent. There are two on one parent only where a task was
/// checked outside the queue. Whichever passes first then merges.
fn members(state: &State, progress_of: ProgressOf) -> Vec<(&TaskId, &Candidate)> {
    let mut by_parent: HashMap<&str, Vec<(&TaskId, &Candidate)>> = HashMap::new();
    for task in state.running_tasks() {
        if let Some(work) = candidate::current(state, task).filter(|work| !work.is_empty()) {
            let progress = progress_of(state, task);
            if progress.checks != Checks::Failed && !progress.awaits_review {
                by_parent.entry(&work.onto).or_default().push((task.id(), work));
            }
        }
    }
    let mut members = state.branch.tip.as_deref().and_then(|tip| by_parent.remove(tip)).unwrap_or_default();
    let mut next = 0;
    while let Some((_, work)) = members.get(next) {
        members.extend(by_parent.remove(work.commit.as_str()).unwrap_or_default());
        next += 1;
    }
    members
}

fn position<'a>(state: &'a State, commit: &str, progress_of: ProgressOf) -> Position<'a> {
    if state.branch.is_tip(commit) {
        return Position::Tip;
    }
    if state.branch.was_tip(commit) {
        return Position::EarlierTip;
    }
    match members(state, progress_of).into_iter().find(|(_, work)| work.commit == commit) {
        Some((task, _)) => Position::Queued(task),
        None => Position::Dropped,
    }
}

/// What the queue needs next of a running task whose work is over.
pub fn next_step(state: &State, task: &Task, progress_of: ProgressOf) -> QueueStep {
    if !candidate::is_needed(task) {
        return QueueStep::Proceed;
    }
    let Some(merge) = candidate::latest_merge(task).filter(|merge| !merge.is_inconclusive()) else {
        return QueueStep::Merge;
    };
    let Some(work) = merge.candidate() else {
        return match position(state, merge.outcome.commit.as_deref().unwrap_or_default(), progress_of) {
            Position::Tip | Position::EarlierTip => QueueStep::MergeFailed,
            Position::Queued(ahead) => QueueStep::Wait(ahead.clone()),
            Position::Dropped => QueueStep::Merge,
        };
    };
    let Progress { checks, awaits_review } = progress_of(state, task);
    // The candidate was made on unmerged work, and the test guard has since asked for a person. It is made again on
    // the tip, so that they see this task's work alone.
    if awaits_review && work.own_commit.is_some() {
        return QueueStep::Merge;
    }
    match position(state, &work.onto, progress_of) {
        Position::Tip => QueueStep::Proceed,
        Position::EarlierTip if awaits_review || checks == Checks::Failed || work.is_empty() => QueueStep::Proceed,
        Position::Queued(_) if checks == Checks::Due => QueueStep::Proceed,
        Position::Queued(ahead) => QueueStep::Wait(ahead.clone()),
        Position::EarlierTip | Position::Dropped => QueueStep::Merge,
    }
}

/// Sorts running tasks so that those nearest to the tip get a slot first, and those with no candidate last.
pub fn sort_by_position(state: &State, tasks: &mut [TaskId]) {
    // A candidate is always made after its parent, and a job's id starts with the `seq` of its start.
    let merge_seq = |id: &TaskId| -> Option<u64> {
        let merge = candidate::latest_merge(&state.tasks[id])?;
        merge.job.as_str().split('-').next()?.parse().ok()
    };
    tasks.sort_by_cached_key(|id| merge_seq(id).unwrap_or(u64::MAX));
}

/// The commit that a new attempt starts from: the one that a person approved, or else the tip. `None` in a shared
/// workspace.
pub fn commit_to_start_from(state: &State, task: &Task) -> Option<String> {
    let tip = state.branch.tip.clone()?;
    let approved = if let Phase::Ready { grant: Some(grant) } = &task.phase { grant.commit.clone() } else { None };
    Some(approved.unwrap_or(tip))
}

/// The job that makes a running task's next candidate. The first takes the work from the task's worktree. A later one
/// takes it from the last candidate, because that is what a person may have approved.
pub fn merge_job(state: &State, task: &Task, progress_of: ProgressOf) -> Result<JobKind, Wait> {
    conflicts::allows_merge(state, task)?;
    let mut onto = state.branch.tip.clone().ok_or(Wait::Branch)?;
    if !progress_of(state, task).awaits_review {
        // The last candidate in the queue is known only once the merge that makes it has ended.
        if let Some(other) = state.jobs.values().filter(|job| job.step() == Step::Merge).find_map(Job::task) {
            return Err(Wait::MergeQueue(other.clone()));
        }
        if let Some((_, last)) = members(state, progress_of).last() {
            onto.clone_from(&last.commit);
        }
    }
    // Work that breaks `setup` must not merge, even if it has no check that would find out.
    let runs_setup = task.attempt_spec().checks.is_empty() && state.config.isolation.setup.is_some();
    Ok(JobKind::Merge {
        branch: state.branch_goal().branch(),
        onto,
        work: task.candidate().map(|work| work.work().to_owned()),
        worktree: runs_setup.then(|| check_worktrees::spare(state)),
    })
}

/// The first job of an attempt that only runs the checks. It puts the contents of the task's worktree on the tip.
pub fn merge_job_on_tip(state: &State) -> Result<JobKind, Wait> {
    let onto = state.branch.tip.clone().ok_or(Wait::Branch)?;
    Ok(JobKind::Merge { branch: state.branch_goal().branch(), onto, work: None, worktree: None })
}

/// Whether the attempt's work has yet to be put on the current tip.
pub fn is_behind(state: &State, task: &Task) -> bool {
    let branch = &state.branch;
    let is_current = |work: &Candidate| branch.is_tip(&work.onto) || (work.is_empty() && branch.was_tip(&work.onto));
    candidate::is_needed(task) && !task.candidate().is_some_and(is_current)
}

/// Makes the task's candidate the tip. It must have passed, and must not be behind.
pub fn merge(tx: &mut Transaction, id: &TaskId) {
    if let Some(work) = tx.state().tasks[id].candidate().filter(|work| !work.is_empty()) {
        tx.emit_for(id, Change::Merged { work: Box::new(work.clone()) });
    }
}

/// Ends an attempt whose next step is `QueueStep::MergeFailed`.
pub fn end_after_failed_merge(tx: &mut Transaction, id: &TaskId) {
    let task = &tx.state().tasks[id];
    let Some(merge) = candidate::latest_merge(task).cloned() else { return };
    // Whoever asked for only the checks has not asked for an agent. Whoever asked for a sync has.
    let is_checks_only = task.incoming.is_none() && task.attempts.last().is_some_and(|attempt| attempt.checks_only);
    match &merge.outcome.exit_reason {
        ExitReason::Conflict { files } if !is_checks_only => conflicts::send_back(tx, id, files),
        _ => retries::fail_for_job(tx, id, &merge),
    }
}

/// Stops each check whose candidate must be made again, so that its slot is not spent on a result that cannot count.
pub fn stop_outdated_checks(tx: &mut Transaction, progress_of: ProgressOf) {
    let state = tx.state();
    let is_outdated = |job: &&Job| {
        let task = job.task().and_then(|id| state.tasks.get(id)).filter(|task| task.phase == Phase::Running);
        let commit = job.kind.checkout().map(Checkout::commit);
        task.is_some_and(|task| {
            task.candidate().is_some_and(|work| Some(work.commit.as_str()) == commit)
                && next_step(state, task, progress_of) == QueueStep::Merge
        })
    };
    let checks = state.jobs.values().filter(|job| job.step() == Step::Check && job.stop.is_none());
    let outdated: Vec<JobId> = checks.filter(is_outdated).map(|job| job.id.clone()).collect();
    tx.stop_jobs(Actor::Orchestrator, StopReason::Outdated, |job| outdated.contains(&job.id));
}

/// Where a later job of the attempt works, or `None` in a shared workspace.
pub fn checkout(state: &State, task: &Task, step: Step) -> Option<Checkout> {
    if !task.is_isolated() {
        return None;
    }
    let tip = state.branch.tip.clone()?;
    let start_commit = || task.job_records().iter().find_map(|job| job.outcome.commit.clone());
    Some(match task.candidate() {
        Some(work) if step == Step::Check => check_worktrees::checkout_for(state, task, &work.commit),
        Some(work) => Checkout::Unchanged { commit: work.work().to_owned() },
        None => Checkout::Unchanged { commit: start_commit().unwrap_or(tip) },
    })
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
