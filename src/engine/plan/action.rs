//! Decides whether a plan starts a goal, updates the present one or replaces it.

use super::{ApplyAction, Options, Plan, finished_tasks, is_same_goal, unseen_edits};
use crate::engine::Refusal;
use crate::engine::git::branch;
use crate::model::{GoalStatus, Remedy, State, TaskSpec};

pub fn choose_action(state: &State, plan: &Plan, options: Options) -> Result<ApplyAction, Refusal> {
    Refusal::unless_empty(plan.problems(state))?;
    if !state.has_goal() {
        return Ok(ApplyAction::Begin);
    }
    if !options.trust_edits {
        unseen_edits::refuse_unconfirmed(state, plan)?;
    }
    let same_goal = is_same_goal(state, plan);
    if state.has_ended() {
        let finished = finished_tasks(state, plan);
        let is_done = |spec: &TaskSpec| plan.done.contains(&spec.id) || finished.contains_key(&spec.id);
        let all_done = same_goal
            && state.goal.status == GoalStatus::Achieved
            && state.goal.spec.as_planned().success_criteria == plan.goal.success_criteria
            && plan.tasks.iter().all(|task| is_done(&task.spec));
        if !all_done || options.fresh || options.new {
            return Ok(ApplyAction::Replace);
        }
        if plan.base.is_some() && plan.base != state.branch.base {
            let hint = "add `--fresh` to do the work again from there";
            return Err(Refusal::new("the goal is achieved already, from another base than `--base` names", hint));
        }
        return Ok(ApplyAction::Nothing);
    }
    if options.new {
        return Ok(ApplyAction::Replace);
    }
    if same_goal && !options.fresh {
        if let Some(base) = &plan.base {
            branch::refuse_other_base(state, base)?;
        }
        return Ok(ApplyAction::Update);
    }
    if state.goal.queued.is_some() {
        return Err(Refusal::new(
            format!("this plan is not a version of the goal \"{}\"", state.goal.spec.title),
            Remedy::Queue.hint("adds it as a goal of its own"),
        ));
    }
    Err(Refusal::new(
        format!("this root has the unfinished goal \"{}\"", state.goal.spec.title),
        Remedy::Queue
            .hint("runs this one beside it. Or add `--new` to stop that goal, move it to archive/ and start this one"),
    ))
}
