//! For a goal with no planner: adds one follow-up task for each criterion that stays unmet (step 5 of AOS-1's tick).

use super::criteria::{self, CriterionStatus};
use super::planner;
use crate::engine::Transaction;
use crate::engine::attempt::assignment;
use crate::engine::definition::define;
use crate::engine::evidence::{goal_checks, runs};
use crate::model::text::{excerpt, slug};
use crate::model::{Change, Criterion, Origin, State, TaskSpec};

/// Adds the follow-up tasks, once all other work and checks are over. A task that no agent could take is not added. The
/// goal then blocks on the failed check itself, which tells a person more.
pub fn plan_follow_ups(tx: &mut Transaction) {
    let state = tx.state();
    if state.has_ended() || !criteria::is_idle(state) || criteria::next_check(state).is_some() || planner::exists(state)
    {
        return;
    }
    let has_had_no_follow_up =
        |criterion: &&Criterion| state.goal.criteria.get(&criterion.id).is_none_or(|c| c.follow_up.is_none());
    let criteria = state.goal.spec.success_criteria.iter().filter(has_had_no_follow_up);
    let follow_ups: Vec<TaskSpec> = criteria
        .filter_map(|criterion| follow_up(state, criterion))
        .filter(|task| !assignment::drivers_for(state, task).is_empty())
        .collect();
    for mut task in follow_ups {
        let id = define::unused_id(tx.state(), &task.id);
        task.id = id.clone();
        tx.emit_for(&id, Change::TaskCreated { task: Box::new(task), origin: Origin::FollowUp, inherited: None });
        tx.emit_for(&id, Change::TaskReady);
    }
    tx.refresh();
}

/// A task to meet `criterion`, if one of its checks fails, or if it is only text and has no task yet.
fn follow_up(state: &State, criterion: &Criterion) -> Option<TaskSpec> {
    let mut description = format!("Every other task is done, but this criterion is not met: {}", criterion.text);
    let mut guards = Vec::new();
    match criteria::status(state, criterion) {
        CriterionStatus::FailsCheck(job) if let new @ [_, ..] = &goal_checks::new_failures(state, job)[..] => {
            description += &format!("\n\nWhen last run, {}.\n\n{}", job.describe(), job.failed_tests_in_full(new));
            // The description names the tests that must pass, so the task need not fix the old failures too.
            if runs::failed_tests(job).count() > new.len() {
                guards.push(job.command.clone());
            }
        }
        CriterionStatus::FailsCheck(job) => {
            let (what, output) = (job.describe(), job.outcome.tail.trim_end());
            description += &format!("\n\nWhen last run, {what}. Its output ended:\n\n{output}");
        }
        CriterionStatus::Unplanned => {}
        CriterionStatus::Met
        | CriterionStatus::AwaitsTasks
        | CriterionStatus::AwaitsCheck(_)
        | CriterionStatus::FailsAsBefore
        | CriterionStatus::Abandoned => return None,
    }
    Some(TaskSpec {
        id: format!("meet-{}", slug(criterion.id.as_str(), "criterion")).into(),
        title: format!("Meet the criterion: {}", excerpt(&criterion.text, 120)),
        description,
        max_attempts: TaskSpec::DEFAULT_MAX_ATTEMPTS,
        checks: criterion.checks.clone(),
        guards,
        planned_for: Some(criterion.id.clone()),
        ..TaskSpec::default()
    })
}
