//! Opens a goal from a plan.

use super::{Applied, Options, Plan, add, finished_tasks, record_origin};
use crate::engine::Transaction;
use crate::engine::definition::define;
use crate::engine::git::branch;
use crate::engine::goal::adopt::new_goal_id;
use crate::engine::goal::notes;
use crate::model::saved::Saved;
use crate::model::{Actor, Change, EditTarget, GoalStart, Inherited, Origin, State, TaskStatus};

/// Opens a goal in an empty log. `before` is the goal that it replaces, with that goal's folder in the archive.
pub fn begin(tx: &mut Transaction, plan: &Plan, options: Options, before: Option<(&State, &str)>) -> Applied {
    let start = GoalStart {
        id: new_goal_id(&plan.goal.title, tx.now),
        goal: plan.goal.clone(),
        replaces: before.map(|(_, folder)| folder.to_owned()),
        ..GoalStart::default()
    };
    tx.emit_as(Actor::Human, None, Change::GoalCreated(Box::new(start)));
    let empty_state = State::default();
    let before = before.map_or(&empty_state, |(state, _)| state);
    carry_config(tx, before);
    notes::carry_pinned(tx, before);
    if let Some(base) = &plan.base {
        branch::record_base(tx, base);
        branch::record_base_branch(tx, plan.base_branch.as_deref());
    }
    record_origin(tx, plan);
    for agent in plan.roster(before) {
        tx.emit_as(Actor::Human, None, Change::AgentAdded { agent: Box::new(agent.clone()) });
    }
    let mut applied = Applied::default();
    let finished = finished_tasks(before, plan);
    for Saved { spec, .. } in &plan.tasks {
        let inherited = finished.get(&spec.id).filter(|_| !options.fresh).map(|task| Inherited {
            status: TaskStatus::Done,
            // A hand edit may have replaced the plan's command or checks before it ran.
            verified: task.is_verified() && task.spec.command == spec.command && task.spec.checks == spec.checks,
            result: task.result.clone(),
            artifacts: task.artifacts.clone(),
            merged: task.merged.clone(),
            ..Inherited::default()
        });
        if inherited.is_none() {
            add(tx, plan, spec.clone(), &mut applied);
            continue;
        }
        applied.carried.push(spec.id.clone());
        define::create(tx, Actor::Human, spec.clone(), Origin::Plan, inherited);
    }
    tx.refresh();
    applied
}

/// The config carries over to the next goal, and so does an edit to it that waits for approval.
pub(super) fn carry_config(tx: &mut Transaction, before: &State) {
    if before.config != tx.state().config {
        tx.emit(Change::ConfigChanged { config: Box::new(before.config.clone()) });
    }
    for (edit, loosens) in before.pending_edits.iter().filter(|(edit, _)| edit.record == EditTarget::Config) {
        tx.emit(Change::EditPending { edit: Box::new(edit.clone()), loosens: loosens.clone() });
    }
}
