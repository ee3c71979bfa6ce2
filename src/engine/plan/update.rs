//! Updates an unfinished goal to match a new version of its plan.

use std::collections::HashSet;

use super::{Applied, Plan, add, record_origin};
use crate::engine::attempt::rework;
use crate::engine::definition::define;
use crate::engine::definition::graph_rules::Draft;
use crate::engine::definition::three_way::merge;
use crate::engine::git::branch;
use crate::engine::{Refusal, Transaction, edits};
use crate::model::{Actor, AgentId, Change, Origin, Phase, State, Task, TaskId, TaskSpec};

/// Changes what the plan has changed since it was last applied, and keeps what was changed elsewhere.
pub fn update(tx: &mut Transaction, plan: &Plan) -> Result<Applied, Refusal> {
    let state = tx.state();
    let merged = |planned: &TaskSpec| match state.tasks.get(&planned.id) {
        Some(task) => merge(planned, [task.spec.as_planned(), &task.spec]),
        None => planned.clone(),
    };
    let specs: Vec<TaskSpec> = plan.tasks.iter().map(|task| merged(&task.spec)).collect();
    let mut draft = Draft::of(state);
    specs.iter().zip(&plan.tasks).for_each(|(spec, task)| draft.put(spec, Some(&task.path)));
    let agents: Vec<&AgentId> = state.agents.keys().chain(plan.agents.iter().map(|agent| &agent.id)).collect();
    Refusal::unless_empty(draft.check(&agents))?;

    let listed: HashSet<&TaskId> = plan.tasks.iter().map(|task| &task.spec.id).collect();
    let left_out = |task: &&Task| task.origin == Origin::Plan && task.is_open() && !listed.contains(task.id());
    let cancelled = state.tasks.values().filter(left_out).map(|task| task.id().clone()).collect();
    let mut applied = Applied { cancelled, goal_changed: update_goal(tx, plan), ..Applied::default() };
    applied.goal_changed |= update_agents(tx, plan);
    let outdated = outdated_work(tx.state(), plan, &specs);
    for (spec, planned) in specs.into_iter().zip(&plan.tasks) {
        update_task(tx, plan, spec, &planned.spec, &mut applied);
    }
    applied.run_again = rework::reopen(tx, &outdated);
    let run_again: HashSet<&TaskId> = applied.run_again.iter().collect();
    applied.changed_when_done.retain(|id| !run_again.contains(id));
    requeue_blocked_tasks(tx);
    if let Some(base) = &plan.base {
        branch::record_base(tx, base);
        branch::record_base_branch(tx, plan.base_branch.as_deref());
    }
    record_origin(tx, plan);
    applied.cancelled.iter().for_each(|task| define::cancel(tx, Actor::Human, task, /* left_out_of_plan */ true));
    applied.goal_changed |= remove_unlisted_agents(tx, plan);
    tx.refresh();
    Ok(applied)
}

/// The tasks whose finished work no longer stands. `specs` are the plan's tasks as they are about to become.
fn outdated_work(state: &State, plan: &Plan, specs: &[TaskSpec]) -> Vec<TaskId> {
    let is_outdated = |spec: &&TaskSpec| match state.tasks.get(&spec.id) {
        // An import gives other work a new id, and rewrites a task's notes whenever a neighbour is ticked off.
        _ if plan.done.contains(&spec.id) || plan.imported.is_some() => false,
        Some(task) if task.done_in_plan => true,
        Some(task) if task.is_done() || matches!(task.phase, Phase::NeedsReview { .. }) => {
            // New checks leave the work as it is, and only make it unverified.
            let with_old_checks = TaskSpec { checks: task.spec.checks.clone(), ..(*spec).clone() };
            !rework::has_same_definition(&task.spec, &with_old_checks)
        }
        Some(_) | None => false,
    };
    specs.iter().filter(is_outdated).map(|spec| spec.id.clone()).collect()
}

/// Merges the plan's changes into the goal's definition. Returns whether there were any.
fn update_goal(tx: &mut Transaction, plan: &Plan) -> bool {
    let current = &tx.state().goal.spec;
    let changed = *current.as_planned() != plan.goal;
    if changed {
        let mut goal = Box::new(merge(&plan.goal, [current.as_planned(), current]));
        // AOS-1 requires a limit, and the two sides together may have removed them all.
        if !goal.budget.is_bounded() {
            goal.budget = plan.goal.budget.clone();
        }
        tx.emit_as(Actor::Human, None, Change::GoalEdited { goal, as_planned: Some(Box::new(plan.goal.clone())) });
    }
    changed
}

/// Adds the plan's new agents, and updates those that it changed. Returns whether there were any.
fn update_agents(tx: &mut Transaction, plan: &Plan) -> bool {
    let mut changed = false;
    for planned in &plan.agents {
        let change = match tx.state().agents.get(&planned.id) {
            None => Change::AgentAdded { agent: Box::new(planned.clone()) },
            Some(current) if current.spec.as_planned() == planned => continue,
            Some(current) => Change::AgentEdited {
                agent: Box::new(merge(planned, [current.spec.as_planned(), &current.spec])),
                as_planned: Some(Box::new(planned.clone())),
            },
        };
        tx.emit_as(Actor::Human, None, change);
        changed = true;
    }
    changed
}

fn remove_unlisted_agents(tx: &mut Transaction, plan: &Plan) -> bool {
    let state = tx.state();
    let is_unlisted = |id: &&AgentId| !plan.agents.is_empty() && plan.agents.iter().all(|agent| agent.id != **id);
    let unlisted: Vec<AgentId> = state.agents.keys().filter(is_unlisted).cloned().collect();
    let mut removed_any = false;
    for agent in &unlisted {
        removed_any |= edits::remove_agent(tx, Actor::Human, agent);
    }
    removed_any
}

/// Adds or updates one task. `planned` is the plan's version, and `spec` is that merged with changes made elsewhere.
fn update_task(tx: &mut Transaction, plan: &Plan, spec: TaskSpec, planned: &TaskSpec, applied: &mut Applied) {
    let id = &planned.id;
    let Some(task) = tx.state().tasks.get(id) else {
        return add(tx, plan, spec, applied);
    };
    let changed = task.spec.as_planned() != planned;
    // Ticking off an item in an imported list changes its neighbours' dependencies, which is not worth reporting.
    let is_reworded = plan.imported.is_none() || task.spec.as_planned().title != planned.title;
    if changed {
        define::redefine(tx, Actor::Human, spec, Some(planned.clone()));
    }
    if apply_done_mark(tx, id, plan.done.contains(id), applied) {
        return;
    }
    // Whoever rewrites a task that has given up, or lists one again, wants it to run.
    let phase = &tx.state().tasks[id].phase;
    let should_retry = *phase == Phase::Cancelled { left_out_of_plan: true }
        || (changed && *phase == Phase::Failed { retry_at: None });
    let revived =
        should_retry && define::retry(tx, Actor::Human, id, /* attempts */ 1, /* checks_only */ false).is_ok();
    if changed && tx.state().tasks[id].is_done() {
        if is_reworded {
            applied.changed_when_done.push(id.clone());
        }
    } else if changed || revived {
        applied.changed.push(id.clone());
    }
}

/// Completes a task that the plan marks as done, or reopens one that it no longer marks. Returns whether it did either.
fn apply_done_mark(tx: &mut Transaction, id: &TaskId, is_marked: bool, applied: &mut Applied) -> bool {
    let task = &tx.state().tasks[id];
    if is_marked && !task.is_done() {
        if !edits::may_be_marked_done(task) {
            applied.not_marked_done.push(id.clone());
            return false;
        }
        tx.emit_as(Actor::Human, Some(id), Change::DoneInPlan);
        applied.marked_done.push(id.clone());
    } else if !is_marked && task.done_in_plan {
        let max_attempts = task.spec.max_attempts.max(task.attempts_used + 1);
        define::redefine(tx, Actor::Human, TaskSpec { max_attempts, ..(*task.spec).clone() }, None);
        tx.emit_as(Actor::Human, Some(id), Change::ReopenedInPlan);
        applied.reopened.push(id.clone());
    } else {
        return false;
    }
    true
}

/// Makes ready tasks wait again if one of their dependencies has been reopened.
fn requeue_blocked_tasks(tx: &mut Transaction) {
    let state = tx.state();
    let is_early = |task: &&Task| matches!(task.phase, Phase::Ready { .. }) && !state.dependencies_are_done(&task.spec);
    let early: Vec<_> =
        state.tasks.values().filter(is_early).map(|task| (task.id().clone(), task.checks_only)).collect();
    early.into_iter().for_each(|(id, checks_only)| tx.emit_for(&id, Change::TaskRetried { checks_only }));
}
