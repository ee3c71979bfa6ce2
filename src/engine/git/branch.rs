//! The goal's branch: opening it, trying its base before money is spent, and keeping git in step with the log.

use crate::engine::{Refusal, Transaction, Wait};
use crate::model::{Actor, Change, Checkout, Job, JobKind, Owner, Phase, State, Task, TaskId, Workspace, short_commit};

/// Once it is open, or is being opened, a goal keeps its branch to the end, whatever the config comes to say.
pub fn is_used(state: &State) -> bool {
    let is_being_opened = || state.branch.has_merge_worktree && own_job(state).is_some();
    state.branch.tip.is_some() || state.config.isolation.workspace == Workspace::Worktree || is_being_opened()
}

/// Nothing has run, and nothing can until a person mends the cause.
pub fn cannot_open(state: &State) -> bool {
    state.branch.published.is_none() && trouble(state).is_some()
}

pub fn trouble(state: &State) -> Option<&String> {
    state.branch.error.as_ref().filter(|_| is_used(state) && !state.has_ended())
}

pub(super) fn own_job(state: &State) -> Option<&Job> {
    state.jobs.values().find(|job| job.owner == Owner::Branch)
}

/// Where the goal's own checks and its planner run.
pub fn at_tip(state: &State) -> Option<Checkout> {
    state.branch.tip.clone().map(|commit| Checkout::MergeWorktree { commit })
}

/// Whether the ref has been made. It is made once the base has been tried.
pub fn is_ready(state: &State) -> bool {
    !is_used(state) || state.branch.published.is_some()
}

/// Why the branch keeps a task from starting.
pub fn admits(state: &State, task: &TaskId) -> Result<(), Wait> {
    let is_being_tidied = |job: &Job| match &job.kind {
        JobKind::Cleanup { cleanup, .. } => cleanup.tasks.contains(task) || cleanup.closes || cleanup.adopts,
        _ => false,
    };
    let is_looked_at = state.branch.may_adopt && state.branch.error.is_none();
    if !is_ready(state) || is_looked_at || own_job(state).is_some_and(is_being_tidied) {
        Err(Wait::Branch)
    } else {
        Ok(())
    }
}

pub(super) fn finished_worktrees(state: &State) -> impl Iterator<Item = &TaskId> {
    let is_over = |id: &&TaskId| !state.tasks.get(*id).is_some_and(Task::is_open) && state.job_of(id).is_none();
    state.branch.worktrees.iter().filter(is_over)
}

/// Whether git shows what the log says, so that the goal as a whole can be judged.
pub fn is_in_step(state: &State) -> bool {
    let branch = &state.branch;
    is_ready(state) && branch.published == branch.tip && !branch.may_adopt && finished_worktrees(state).next().is_none()
}

/// A branch that never opened, and was then given up for a shared folder, has no tidy to wait for.
pub fn is_put_away(state: &State) -> bool {
    !state.branch.has_merge_worktree || state.branch.tip.is_none()
}

/// The tasks whose work nothing will go on with, unless a person asks.
pub fn given_up(state: &State) -> impl Iterator<Item = &TaskId> {
    let is_over = |task: &&Task| !task.is_open() || task.phase == Phase::Failed { retry_at: None };
    let is_idle =
        |id: &&TaskId| state.job_of(id).is_none() && (!state.is_done(id) || !state.branch.worktrees.contains(id));
    state.tasks.values().filter(is_over).map(Task::id).filter(is_idle)
}

pub fn refuse_other_base(state: &State, base: &str) -> Result<(), Refusal> {
    let is_fixed = state.branch.tip.is_some() || own_job(state).is_some();
    if is_fixed && state.branch.base.as_deref() != Some(base) {
        let message = format!("{} has begun already, and not at {}", state.goal.id.branch(), short_commit(base));
        return Err(Refusal::new(message, "leave out `--base`, or add `--new` to start over from there"));
    }
    Ok(())
}

pub fn choose_base(tx: &mut Transaction, base: &str) -> Result<(), Refusal> {
    Refusal::if_ended(tx.state())?;
    refuse_other_base(tx.state(), base)?;
    record_base(tx, base);
    Ok(())
}

pub fn record_base(tx: &mut Transaction, base: &str) {
    if tx.state().branch.base.as_deref() != Some(base) {
        tx.emit_as(Actor::Human, None, Change::BaseChosen { base: base.to_owned() });
    }
}
