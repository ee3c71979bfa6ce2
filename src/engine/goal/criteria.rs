//! Steps 4 and 5, for the goal: judges its criteria, and plans one follow-up task for each that stays unmet.
//!
//! A criterion's checks run only once no task is open. Earlier, other work could still undo what they saw.

use crate::engine::attempt::job_spec::JobSpec;
use crate::engine::attempt::retries::{MAX_LOST_CHECKS, losses};
use crate::engine::git::branch;
use crate::engine::money::budget;
use crate::engine::{Observed, Transaction, edits};
use crate::model::{Change, Criterion, CriterionId, GoalStatus, JobKind, JobRecord, Owner, State, TaskStatus};

pub enum CriterionStatus<'a> {
    Met,
    AwaitsTasks,
    AwaitsCheck(&'a str),
    FailsCheck(&'a JobRecord),
    /// It is only prose, and no task has been planned for it.
    Unplanned,
    /// Every task that could have met it was cancelled.
    Abandoned,
}

pub fn verdict<'a>(state: &'a State, criterion: &'a Criterion) -> CriterionStatus<'a> {
    let progress = state.goal.criteria.get(&criterion.id);
    if criterion.is_prose_only() {
        return match progress.and_then(|progress| state.tasks.get(progress.follow_up.as_ref()?)) {
            Some(task) if task.is_done() => CriterionStatus::Met,
            // Another tool judged it before we took over.
            _ if progress.is_some_and(|progress| progress.met) => CriterionStatus::Met,
            Some(task) if task.is_open() => CriterionStatus::AwaitsTasks,
            Some(_) => CriterionStatus::Abandoned,
            None => CriterionStatus::Unplanned,
        };
    }
    let mut required = criterion.requires.iter().rev().filter_map(|id| state.tasks.get(id));
    let waits_for_all = criterion.all_tasks || !criterion.checks.is_empty();
    if (waits_for_all && state.open_tasks() > 0) || required.clone().any(|task| task.is_open()) {
        return CriterionStatus::AwaitsTasks;
    }
    if criterion.checks.is_empty() {
        let any_done =
            if criterion.all_tasks { state.count(TaskStatus::Done) > 0 } else { required.any(|t| t.is_done()) };
        return if any_done { CriterionStatus::Met } else { CriterionStatus::Abandoned };
    }
    let fresh = progress.map(|progress| progress.fresh_job_records()).unwrap_or_default();
    for check in &criterion.checks {
        match fresh.iter().rfind(|evidence| evidence.command == *check) {
            Some(evidence) if evidence.passed() => {}
            Some(evidence) if !evidence.is_inconclusive() || losses(fresh) >= MAX_LOST_CHECKS => {
                return CriterionStatus::FailsCheck(evidence);
            }
            Some(_) | None => return CriterionStatus::AwaitsCheck(check),
        }
    }
    CriterionStatus::Met
}

pub fn judge(tx: &mut Transaction) {
    let state = tx.state();
    let criteria = &state.goal.spec.success_criteria;
    let verdicts =
        criteria.iter().map(|criterion| (&criterion.id, matches!(verdict(state, criterion), CriterionStatus::Met)));
    let changed: Vec<(CriterionId, bool)> =
        verdicts.filter(|(id, met)| state.goal.is_met(id) != *met).map(|(id, met)| (id.clone(), met)).collect();
    changed.into_iter().for_each(|(criterion, met)| tx.emit(Change::CriterionJudged { criterion, met }));

    if is_earned(tx.state()) && branch::is_put_away(tx.state()) {
        tx.emit(Change::GoalAchieved);
    }
}

/// Nothing is left to do but to put the worktrees away.
pub fn is_earned(state: &State) -> bool {
    let criteria = &state.goal.spec.success_criteria;
    let something_was_earned = !criteria.is_empty() || state.count(TaskStatus::Done) > 0;
    let all_met = criteria.iter().all(|criterion| state.goal.is_met(&criterion.id));
    // A file that we cannot read may hold more work.
    let may_get_more_work = !state.refused_files.is_empty() || edits::holds_more_work(state);
    is_quiet(state) && something_was_earned && all_met && !may_get_more_work
}

pub fn is_quiet(state: &State) -> bool {
    state.open_tasks() == 0
        && state.jobs.is_empty()
        && state.proposals.is_empty()
        && state.goal.status != GoalStatus::Draft
        && branch::is_in_step(state)
}

pub fn next_check(state: &State) -> Option<(&Criterion, &str)> {
    state.goal.spec.success_criteria.iter().find_map(|criterion| match verdict(state, criterion) {
        CriterionStatus::AwaitsCheck(check) => Some((criterion, check)),
        _ => None,
    })
}

pub fn start_check(tx: &mut Transaction, seen: &Observed) {
    let state = tx.state();
    if !is_quiet(state) || state.paused || budget::out_of_time(state, tx.now).is_some() {
        return;
    }
    if let Some((criterion, check)) = next_check(state) {
        let kind = JobKind::Check { command: check.to_owned(), checkout: branch::at_tip(state) };
        let job = JobSpec::without_allowance(kind).into_job(tx, seen, Owner::Criterion(criterion.id.clone()), None);
        tx.emit(Change::JobStarted { job });
    }
}
