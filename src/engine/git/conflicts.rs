//! A conflict is no fault of the work, so it uses no attempt. The task goes back to its agent to resolve only that.
//!
//! Each resolution costs money, so two rules keep their number low. Tasks that conflict in the same file resolve it one
//! after another. And while a task resolves a conflict that keeps coming back, no other work enters the merge queue.

use super::candidate;
use crate::engine::{Transaction, Wait};
use crate::model::text::{counted, listed};
use crate::model::{Attempt, Cause, Change, Failure, Phase, State, StopReason, Task, TaskId};

/// After this many conflicts in a row, a task's resolution merges before other work.
const CONFLICTS_FOR_PRIORITY: usize = 2;

/// The conflicts that the task has been sent back with since it last failed, newest first.
fn recent(task: &Task) -> impl Iterator<Item = &[String]> {
    let attempts_under_way = usize::from(task.phase == Phase::Running);
    task.attempts
        .iter()
        .rev()
        .skip(attempts_under_way)
        .take_while(|attempt| attempt.failure.is_none())
        .filter_map(Attempt::conflict)
}

/// Whether the running attempt follows directly on one that ended in a conflict, and has run no job yet.
pub fn is_starting_to_resolve(task: &Task) -> bool {
    task.job_records().is_empty() && task.attempts.iter().nth_back(1).and_then(Attempt::conflict).is_some()
}

/// Ends the running attempt, whose work conflicts with the branch in `files`.
pub fn send_back(tx: &mut Transaction, id: &TaskId, files: &[String]) {
    let state = tx.state();
    let resolved = recent(&state.tasks[id]).count();
    if resolved < state.config.isolation.max_conflicts as usize {
        return tx.emit_for(id, Change::TaskReleased { reason: StopReason::Conflict });
    }
    let reason = format!(
        "the merge met a conflict in {}, after the {} that `max_conflicts` allows",
        listed(files),
        counted(resolved, "resolution")
    );
    tx.emit_for(id, Change::TaskFailed { failure: Failure { cause: Cause::Conflict, reason }, retry_at: None });
}

/// Makes a ready task wait while another resolves a conflict in one of the same files, which would undo its resolution.
pub fn allows_start(state: &State, task: &Task) -> Result<(), Wait> {
    let Some(files) = task.attempts.last().and_then(Attempt::conflict) else { return Ok(()) };
    let overlaps =
        |other: &&Task| recent(other).next().is_some_and(|theirs| theirs.iter().any(|file| files.contains(file)));
    match state.running_tasks().find(overlaps) {
        Some(other) => Err(Wait::Conflict(other.id().clone())),
        None => Ok(()),
    }
}

/// Makes a task's merge wait for a task that has priority and is still resolving its conflict.
pub fn allows_merge(state: &State, task: &Task) -> Result<(), Wait> {
    let has_priority = |task: &Task| recent(task).count() >= CONFLICTS_FOR_PRIORITY;
    // A person's own session may take any time, so nothing waits for one.
    let is_resolving =
        |other: &&Task| has_priority(other) && !other.is_claimed() && candidate::latest_merge(other).is_none();
    match state.running_tasks().find(is_resolving) {
        Some(other) if !has_priority(task) => Err(Wait::Conflict(other.id().clone())),
        Some(_) | None => Ok(()),
    }
}
