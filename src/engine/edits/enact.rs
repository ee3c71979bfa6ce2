//! Turns an edit into events, on top of whatever has changed since the edit was made.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::engine::definition::define;
use crate::engine::definition::graph_rules::Draft;
use crate::engine::definition::three_way::merge;
use crate::engine::{Refusal, Transaction, requests};
use crate::model::{
    Actor, AgentId, AgentSpec, Change, Edit, EditTarget, GoalSpec, Origin, Phase, State, StatusEdit, Task, TaskId,
    TaskSpec,
};

/// The record before and after the edit. `None` means that it does not exist on that side.
pub fn versions<T: DeserializeOwned>(edit: &Edit) -> (Option<T>, Option<T>) {
    let before = if edit.before.is_null() { None } else { T::deserialize(&edit.before).ok() };
    (before, T::deserialize(&edit.after).ok())
}

/// The record once the edit is merged into `current`, or `None` if the edit removes it.
fn on_top_of<T: Clone + PartialEq + Serialize + DeserializeOwned>(current: Option<&T>, edit: &Edit) -> Option<T> {
    let (before, after) = versions::<T>(edit);
    Some(merge(&after?, before.as_ref().into_iter().chain(current)))
}

fn task_after(state: &State, id: &TaskId, edit: &Edit) -> Option<TaskSpec> {
    on_top_of(state.tasks.get(id).map(|task| &*task.spec), edit)
}

/// Checks that the task graph would be valid with all of the edits applied.
pub fn check(state: &State, edits: &[Edit]) -> Result<(), Refusal> {
    let mut agents: Vec<&AgentId> = state.agents.keys().collect();
    let mut specs = indexmap::IndexMap::<&TaskId, TaskSpec>::new();
    for edit in edits {
        match &edit.record {
            EditTarget::Task(id) => {
                let current = specs.get(id).or(state.tasks.get(id).map(|task| &*task.spec));
                specs.extend(on_top_of(current, edit).map(|spec| (id, spec)));
            }
            EditTarget::Agent(id) => agents.push(id),
            EditTarget::Config | EditTarget::Goal => {}
        }
    }
    let mut draft = Draft::of(state);
    for spec in specs.values() {
        draft.put(spec, None);
    }
    Refusal::unless_empty(draft.check(&agents))
}

pub fn enact(tx: &mut Transaction, actor: Actor, edit: &Edit) {
    let state = tx.state();
    match &edit.record {
        EditTarget::Config => {
            if let Some(config) = on_top_of(/* current */ None, edit) {
                tx.emit_as(actor, None, Change::ConfigChanged { config: Box::new(config) });
            }
        }
        EditTarget::Goal => {
            let current: &GoalSpec = &state.goal.spec;
            if let Some(goal) =
                on_top_of(Some(current), edit).filter(|goal| goal != current && goal.budget.is_bounded())
            {
                tx.emit_as(actor, None, Change::GoalEdited { goal: Box::new(goal), as_planned: None });
            }
            if edit.status == Some(StatusEdit::Cancel) && !tx.state().has_ended() {
                requests::end_as_cancelled(tx);
            }
        }
        EditTarget::Agent(id) => {
            let current: Option<&AgentSpec> = state.agents.get(id).map(|agent| &*agent.spec);
            match (current.is_some(), on_top_of(current, edit).map(Box::new)) {
                (false, Some(agent)) => tx.emit_as(actor, None, Change::AgentAdded { agent }),
                (true, Some(agent)) => tx.emit_as(actor, None, Change::AgentEdited { agent, as_planned: None }),
                (true, None) => drop(remove_agent(tx, actor, id)),
                (false, None) => {}
            }
        }
        EditTarget::Task(id) => enact_for_task(tx, actor, id, edit),
    }
}

fn enact_for_task(tx: &mut Transaction, actor: Actor, id: &TaskId, edit: &Edit) {
    let Some(spec) = task_after(tx.state(), id, edit) else { return };
    if tx.state().tasks.contains_key(id) {
        define::redefine(tx, actor, spec, /* as_planned */ None);
    } else {
        define::create(tx, actor, spec, Origin::File, /* inherited */ None);
    }
    let task = &tx.state().tasks[id];
    match edit.status {
        Some(StatusEdit::MarkDone) if may_be_marked_done(task) => {
            tx.emit_as(actor, Some(id), Change::TaskCompleted { verified: false });
        }
        Some(StatusEdit::Cancel) if task.is_open() => define::cancel(tx, actor, id, /* left_out_of_plan */ false),
        // The retry is refused if the task has moved on while the edit was pending, and is then not needed.
        Some(StatusEdit::Retry) => {
            drop(define::retry(tx, actor, id, /* attempts */ 1, /* checks_only */ false))
        }
        Some(StatusEdit::MarkDone | StatusEdit::Cancel) | None => {}
    }
}

pub fn may_be_marked_done(task: &Task) -> bool {
    let is_idle =
        matches!(task.phase, Phase::Pending | Phase::Ready { .. } | Phase::Failed { .. } | Phase::Cancelled { .. });
    is_idle && task.spec.approval.is_none() && task.spec.kind == crate::model::TaskKind::Work
}

/// Removes an agent, and returns whether it did. If a task needs the agent, it stays and a notice says so.
pub fn remove_agent(tx: &mut Transaction, actor: Actor, id: &AgentId) -> bool {
    let state = tx.state();
    let assigned = state.tasks.values().find(|task| task.spec.assignee.as_ref() == Some(id));
    let needed_by = state.agents[id].current_task.as_ref().or(assigned.map(Task::id)).cloned();
    match &needed_by {
        Some(task) => tx.notice(format!("agent {id} stays, because task {task} needs it")),
        None => tx.emit_as(actor, None, Change::AgentRemoved { agent: id.clone() }),
    }
    needed_by.is_none()
}
