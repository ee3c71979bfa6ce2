//! What people ask for. Each request either emits its events or refuses and emits none.

use serde_json::Value;

use super::definition::define;
use super::definition::graph_rules::Draft;
use super::goal::criteria;
use super::{Refusal, Turn};
use crate::model::fields::{self, Fields};
use crate::model::text::slug;
use crate::model::{
    Actor, Budget, Change, FieldPath, GoalSpec, GoalStatus, JobId, Object, Origin, Spend, State, StopReason, Task,
    TaskId, TaskSpec, TaskStatus, Usd, saved,
};

pub(super) fn checked_text(what: &str, text: &str) -> Result<String, Refusal> {
    fields::filled_text(&text.into())
        .map_err(|wanted| Refusal::new(format!("{what} must be {wanted}"), "write it again"))
}

/// Adds a task, given by the fields of a plan's task. With no `id`, one is made from the title.
pub fn add(turn: &mut Turn, task: Object) -> Result<TaskId, Refusal> {
    let state = turn.state();
    Refusal::if_ended(state)?;
    let from_title = slug(task.get("title").and_then(Value::as_str).unwrap_or_default(), "task").into();
    let mut problems = Vec::new();
    let mut fields = Fields::open("a task", Value::Object(task), FieldPath::default(), &mut problems);
    fields.allow_null(|_| true);
    let id = fields.take("id", fields::id).unwrap_or_else(|| criteria::unused_id(state, &from_title));
    let task = saved::task_spec(id.clone(), &mut fields);
    fields.refuse_rest();
    if state.tasks.contains_key(&id) {
        return Err(Refusal::new(format!("there is already a task \"{id}\""), "choose another id, or leave it out"));
    }
    let mut draft = Draft::of(state);
    draft.put(&task, None);
    problems.extend(draft.check(&state.agents.keys().collect::<Vec<_>>()));
    Refusal::unless_empty(problems)?;
    define::create(turn, Actor::Human, task, Origin::Command, None);
    Ok(id)
}

pub fn retry(turn: &mut Turn, task: &TaskId, attempts: u32, checks_only: bool) -> Result<(), Refusal> {
    Refusal::if_ended(turn.state())?;
    define::retry(turn, Actor::Human, task, attempts.max(1), checks_only)
}

/// Whether cancelling `id` would leave no task open, so that the goal can end without it.
pub fn cancel_would_end_goal(state: &State, id: &TaskId) -> bool {
    let is_the_last = state.open_tasks() == 1 && state.tasks.get(id).is_some_and(Task::is_open);
    let has_checks = state.goal.spec.success_criteria.iter().any(|criterion| !criterion.checks.is_empty());
    is_the_last && (has_checks || state.count(TaskStatus::Done) > 0)
}

pub fn cancel_task(turn: &mut Turn, id: &TaskId) -> Result<(), Refusal> {
    let task = Refusal::unless_known(turn.state(), id)?;
    Refusal::if_ended(turn.state())?;
    if !task.is_open() {
        return Err(Refusal::new(format!("{id} is already {}", task.status()), "only open tasks can be cancelled"));
    }
    define::cancel(turn, Actor::Human, id, false);
    Ok(())
}

pub fn cancel_goal(turn: &mut Turn) -> Result<(), Refusal> {
    Refusal::if_ended(turn.state())?;
    turn.emit_as(Actor::Human, None, Change::CancelRequested);
    end_as_cancelled(turn);
    Ok(())
}

pub(super) fn end_as_cancelled(turn: &mut Turn) {
    let open = turn.state().tasks.values().filter(|task| task.is_open());
    for task in open.map(|task| task.id().clone()).collect::<Vec<_>>() {
        turn.emit_for(&task, Change::TaskCancelled { left_out_of_plan: false });
    }
    turn.stop_jobs(Actor::Orchestrator, StopReason::Cancelled, |_| true);
    turn.emit(Change::GoalCancelled);
}

/// Ends every job, at no cost in attempts.
pub fn stop(turn: &mut Turn) {
    turn.stop_jobs(Actor::Human, StopReason::Person, |_| true);
}

/// Returns whether it was not paused already.
pub fn pause(turn: &mut Turn) -> Result<bool, Refusal> {
    Refusal::if_ended(turn.state())?;
    let changes = !turn.state().paused;
    if changes {
        turn.emit_as(Actor::Human, None, Change::Paused { reason: None });
    }
    Ok(changes)
}

/// Pauses on our own account, because something happened that a person should see first.
pub fn halt(turn: &mut Turn, reason: &str) {
    if !turn.state().has_ended() {
        turn.emit(Change::Paused { reason: Some(reason.to_owned()) });
    }
}

/// Ends a pause and every hold, and has a blocked goal's checks run again. Returns whether there was any of that to do.
pub fn resume(turn: &mut Turn) -> Result<bool, Refusal> {
    Refusal::if_ended(turn.state())?;
    let state = turn.state();
    let changes = state.paused
        || !state.holds.is_empty()
        || state.branch.trouble.is_some()
        || state.goal.status == GoalStatus::Blocked;
    if changes {
        turn.emit_as(Actor::Human, None, Change::Resumed);
    }
    Ok(changes)
}

/// Sets each limit that `limits` has, and keeps the others.
pub fn set_budget(turn: &mut Turn, limits: &Budget) -> Result<(), Refusal> {
    Refusal::if_ended(turn.state())?;
    let goal: &GoalSpec = &turn.state().goal.spec;
    let budget = Budget {
        max_ticks: limits.max_ticks.or(goal.budget.max_ticks),
        max_usd: limits.max_usd.or(goal.budget.max_usd),
        max_wall_clock_s: limits.max_wall_clock_s.or(goal.budget.max_wall_clock_s),
        max_tokens: limits.max_tokens.or(goal.budget.max_tokens),
        extra: goal.budget.extra.clone(),
    };
    if budget != goal.budget {
        let goal = Box::new(GoalSpec { budget, ..goal.clone() });
        turn.emit_as(Actor::Human, None, Change::GoalEdited { goal, as_planned: None });
    }
    Ok(())
}

pub fn set_task_budget(turn: &mut Turn, id: &TaskId, max_usd: Usd) -> Result<(), Refusal> {
    let task = Refusal::unless_known(turn.state(), id)?;
    Refusal::if_ended(turn.state())?;
    let spec = TaskSpec { max_usd: Some(max_usd), ..(*task.spec).clone() };
    define::redefine(turn, Actor::Human, spec, None);
    Ok(())
}

/// Counts a job of `aos plan` toward the goal's budget, unless it has been counted.
pub fn charge_draft(turn: &mut Turn, job: &JobId, spend: Spend) {
    if !turn.state().drafts.contains_key(job) {
        turn.emit(Change::DraftCharged { job: job.clone(), spend });
    }
}
