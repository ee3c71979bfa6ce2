//! The goal's branch: opening it, trying its base before money is spent, and keeping git in step with the log.

use crate::engine::attempt::dispatch::JobSpec;
use crate::engine::attempt::gate;
use crate::engine::attempt::reap::losses;
use crate::engine::goal::criteria;
use crate::engine::{Observed, Refusal, Transaction, Wait};
use crate::model::{
    Actor, Change, Checkout, Cleanup, ExitReason, GoalStatus, Job, JobRecord, Outcome, Owner, Phase, State, Step, Task,
    TaskId, Workspace, short_commit,
};

/// These cost nothing to run again, and giving up would hold the whole goal.
const MAX_LOST_STEPS: usize = 20;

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

fn own_job(state: &State) -> Option<&Job> {
    state.jobs.values().find(|job| job.owner == Owner::Branch)
}

/// Where the goal's own checks and its planner run.
pub fn at_tip(state: &State) -> Option<Checkout> {
    state.branch.tip.clone().map(|commit| Checkout::MergeWorktree { commit })
}

/// The goal's checks, or else those that all of its tasks share.
fn checks_to_try(state: &State) -> Vec<&String> {
    let of_goal: Vec<_> = state.goal.spec.success_criteria.iter().flat_map(|criterion| &criterion.checks).collect();
    if !of_goal.is_empty() {
        return of_goal;
    }
    let mut lists = state.tasks.values().filter(|task| task.spec.is_for_an_agent()).map(|task| &task.spec.checks);
    let mut shared: Vec<_> = lists.next().into_iter().flatten().collect();
    lists.for_each(|checks| shared.retain(|check| checks.contains(check)));
    shared
}

/// Only before any work, which is while the lane has seen nothing but the base.
fn check_to_try(state: &State) -> Option<&String> {
    let branch = &state.branch;
    let was_tried = |check: &String| {
        let is_cut_short = |job: &JobRecord| job.is_inconclusive() && job.outcome.exit_reason != ExitReason::Lost;
        branch.job_records.iter().any(|job| job.step == Step::Check && job.command == *check && !is_cut_short(job))
    };
    let is_untouched = branch.published.is_none() && branch.tip == branch.base && state.open_tasks() > 0;
    is_untouched.then(|| checks_to_try(state).into_iter().find(|check| !was_tried(check)))?
}

/// Whether the ref has been made. It is made once the base has been tried.
pub fn is_ready(state: &State) -> bool {
    !is_used(state) || state.branch.published.is_some()
}

/// Why the branch keeps a task from starting.
pub fn admits(state: &State, task: &TaskId) -> Result<(), Wait> {
    let is_being_tidied = |job: &Job| matches!(job.site.as_deref(), Some(Checkout::Cleanup(tidy)) if tidy.tasks.contains(task) || tidy.closes || tidy.adopts);
    let is_looked_at = state.branch.may_adopt && state.branch.error.is_none();
    if !is_ready(state) || is_looked_at || own_job(state).is_some_and(is_being_tidied) {
        Err(Wait::Branch)
    } else {
        Ok(())
    }
}

fn finished_worktrees(state: &State) -> impl Iterator<Item = &TaskId> {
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

fn tidy(state: &State) -> Option<Cleanup> {
    let closes = state.branch.has_merge_worktree && criteria::is_earned(state);
    let tip = state.branch.tip.clone().filter(|_| closes || !is_in_step(state))?;
    Some(Cleanup { tip, tasks: finished_worktrees(state).cloned().collect(), closes, adopts: state.branch.may_adopt })
}

/// What a goal that was cancelled has left behind. No job starts after a goal's end, so whoever ends it does this.
pub fn last_cleanup(state: &State) -> Option<Cleanup> {
    let branch = &state.branch;
    let is_due =
        state.has_ended() && state.jobs.is_empty() && (branch.has_merge_worktree || !branch.worktrees.is_empty());
    let tip = branch.tip.clone().filter(|_| is_due)?;
    Some(Cleanup { tip, tasks: branch.worktrees.iter().cloned().collect(), closes: true, adopts: true })
}

/// The tasks whose work nothing will go on with, unless a person asks.
pub fn given_up(state: &State) -> impl Iterator<Item = &TaskId> {
    let is_over = |task: &&Task| !task.is_open() || task.phase == Phase::Failed { retry_at: None };
    let is_idle =
        |id: &&TaskId| state.job_of(id).is_none() && (!state.is_done(id) || !state.branch.worktrees.contains(id));
    state.tasks.values().filter(is_over).map(Task::id).filter(is_idle)
}

pub fn next_job(state: &State) -> Option<JobSpec> {
    let (branch, name) = (&state.branch, state.goal.id.branch());
    if !is_used(state) || branch.error.is_some() || own_job(state).is_some() || state.goal.status == GoalStatus::Draft {
        return None;
    }
    if branch.tip.is_none() {
        // Attempts that began in a shared folder end there first.
        let is_free = state.jobs.is_empty() && state.running_tasks().next().is_none();
        let site = Checkout::Open { base: branch.base.clone() };
        return is_free.then(|| JobSpec::chore(Step::Open, &name).at(Some(site)));
    }
    match check_to_try(state) {
        Some(check) => Some(JobSpec::chore(Step::Check, check).at(at_tip(state))),
        None => tidy(state).map(|tidy| JobSpec::chore(Step::Tidy, &name).at(Some(Checkout::Cleanup(tidy)))),
    }
}

/// A pause lets attempts under way finish, and so the ref must still follow them.
pub fn start(tx: &mut Transaction, seen: &Observed) {
    let state = tx.state();
    let may_start = |order: &JobSpec| {
        order.step == Step::Tidy
            || (!state.paused && crate::engine::money::budget::allows(state, order.step, tx.now).is_ok())
    };
    if let Some(order) = next_job(state).filter(may_start) {
        let job = order.into_job(tx, seen, Owner::Branch, None);
        tx.emit(Change::JobStarted { job });
    }
}

/// For the branch's job that has just ended.
pub fn take_outcome(tx: &mut Transaction, job: &Job, outcome: &Outcome) {
    let state = tx.state();
    if state.has_ended() {
        return;
    }
    let (Some(site), failed) =
        (job.site.as_deref(), state.branch.job_records.last().filter(|last| last.job == job.id && !last.passed()))
    else {
        return;
    };
    let change = match (site, failed, &outcome.commit) {
        (_, Some(job), _) if job.is_inconclusive() && losses(&state.branch.job_records) < MAX_LOST_STEPS => return,
        (Checkout::MergeWorktree { .. }, Some(job), _) => {
            Change::Notice { text: format!("before any work, {}", with_last_words(job)) }
        }
        (_, Some(job), _) => Change::BranchFailed { reason: with_last_words(job) },
        (Checkout::Open { .. }, None, Some(tip)) => {
            Change::BranchOpened { base: outcome.base.clone().unwrap_or_else(|| tip.clone()), tip: tip.clone() }
        }
        (Checkout::Cleanup(tidy), None, Some(found))
            if *found != tidy.tip && state.branch.tip.as_ref() == Some(&tidy.tip) =>
        {
            Change::TipAdopted { tip: found.clone() }
        }
        _ => return,
    };
    let opens = matches!(change, Change::BranchOpened { .. });
    tx.emit(change);
    if opens {
        gate::void_approvals_of_other_commits(tx);
    }
}

fn with_last_words(job: &JobRecord) -> String {
    match &job.outcome.exit_reason {
        ExitReason::Refused { error } => error.clone(),
        ExitReason::Lost => format!("{} {MAX_LOST_STEPS} times in a row", job.describe()),
        _ => format!("{}. `aos logs branch` has its output", job.describe_with_last_words()),
    }
}

/// A new heartbeat tries again, since a person who has mended the cause just types `aos run`.
pub fn retry_for_new_heartbeat(tx: &mut Transaction, seen: &Observed) {
    if !seen.attended && trouble(tx.state()).is_some() {
        tx.emit(Change::BranchRetried);
    }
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
