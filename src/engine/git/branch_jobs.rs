//! The jobs that open the goal's branch, run the checks on its base, move its ref and remove finished worktrees.

use super::branch;
use crate::engine::attempt::gate;
use crate::engine::attempt::job_spec::JobSpec;
use crate::engine::attempt::retries::losses;
use crate::engine::goal::criteria;
use crate::engine::{Observed, Transaction};
use crate::model::{Change, Cleanup, ExitReason, GoalStatus, Job, JobKind, JobRecord, Outcome, Owner, State, Step};

/// These cost nothing to run again, and giving up would hold the whole goal.
const MAX_LOST_STEPS: usize = 20;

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

fn tidy(state: &State) -> Option<Cleanup> {
    let closes = state.branch.has_merge_worktree && criteria::is_earned(state);
    let tip = state.branch.tip.clone().filter(|_| closes || !branch::is_in_step(state))?;
    Some(Cleanup {
        tip,
        tasks: branch::finished_worktrees(state).cloned().collect(),
        closes,
        adopts: state.branch.may_adopt,
    })
}

/// What a goal that was cancelled has left behind. No job starts after a goal's end, so whoever ends it does this.
pub fn last_cleanup(state: &State) -> Option<Cleanup> {
    let branch = &state.branch;
    let is_due =
        state.has_ended() && state.jobs.is_empty() && (branch.has_merge_worktree || !branch.worktrees.is_empty());
    let tip = branch.tip.clone().filter(|_| is_due)?;
    Some(Cleanup { tip, tasks: branch.worktrees.iter().cloned().collect(), closes: true, adopts: true })
}

pub fn next_job(state: &State) -> Option<JobKind> {
    let (branch, name) = (&state.branch, state.goal.id.branch());
    if !branch::is_used(state)
        || branch.error.is_some()
        || branch::own_job(state).is_some()
        || state.goal.status == GoalStatus::Draft
    {
        return None;
    }
    if branch.tip.is_none() {
        // Attempts that began in a shared folder end there first.
        let is_free = state.jobs.is_empty() && state.running_tasks().next().is_none();
        return is_free.then(|| JobKind::Open { branch: name, base: branch.base.clone() });
    }
    match check_to_try(state) {
        Some(check) => Some(JobKind::Check { command: check.clone(), checkout: branch::at_tip(state) }),
        None => tidy(state).map(|cleanup| JobKind::Cleanup { branch: name, cleanup }),
    }
}

/// A pause lets attempts under way finish, and so the ref must still follow them.
pub fn start(tx: &mut Transaction, seen: &Observed) {
    let state = tx.state();
    let may_start = |kind: &JobKind| {
        kind.step() == Step::Cleanup
            || (!state.paused && crate::engine::money::budget::allows(state, kind.step(), tx.now).is_ok())
    };
    if let Some(kind) = next_job(state).filter(may_start) {
        let job = JobSpec::without_allowance(kind).into_job(tx, seen, Owner::Branch, None);
        tx.emit(Change::JobStarted { job });
    }
}

/// For the branch's job that has just ended.
pub fn take_outcome(tx: &mut Transaction, job: &Job, outcome: &Outcome) {
    let state = tx.state();
    if state.has_ended() {
        return;
    }
    let failed = state.branch.job_records.last().filter(|last| last.job == job.id && !last.passed());
    let change = match (&job.kind, failed, &outcome.commit) {
        (_, Some(job), _) if job.is_inconclusive() && losses(&state.branch.job_records) < MAX_LOST_STEPS => return,
        (JobKind::Check { .. }, Some(job), _) => {
            Change::Notice { text: format!("before any work, {}", with_last_words(job)) }
        }
        (_, Some(job), _) => Change::BranchFailed { reason: with_last_words(job) },
        (JobKind::Open { .. }, None, Some(tip)) => {
            Change::BranchOpened { base: outcome.base.clone().unwrap_or_else(|| tip.clone()), tip: tip.clone() }
        }
        (JobKind::Cleanup { cleanup: tidy, .. }, None, Some(found))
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
    if !seen.attended && branch::trouble(tx.state()).is_some() {
        tx.emit(Change::BranchRetried);
    }
}
