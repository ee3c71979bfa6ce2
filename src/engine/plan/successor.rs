//! Continues an achieved goal. AOS-1 never reopens a goal that has ended, so a new one, its successor, copies its
//! state.

use super::begin::carry_config;
use crate::engine::Transaction;
use crate::engine::definition::define;
use crate::engine::goal::adopt::new_goal_id;
use crate::model::{Actor, Change, GoalStart, GoalStatus, Inherited, Phase, State, Task, TaskId, TaskStatus};

/// Whether `id` is a cancelled task of an achieved goal, so that a retry of it must start a new goal.
pub fn retry_needs_a_successor(state: &State, id: &TaskId) -> bool {
    let is_cancelled = state.tasks.get(id).is_some_and(|task| task.status() == TaskStatus::Cancelled);
    is_cancelled && state.goal.status == GoalStatus::Achieved
}

/// Opens a goal in an empty log, with the tasks, spend and commits of `before`, which is archived in `folder`.
pub fn begin_successor(tx: &mut Transaction, before: &State, folder: &str) {
    let goal = &before.goal;
    let prose_criteria = goal.spec.success_criteria.iter().filter(|criterion| criterion.is_prose_only());
    let start = GoalStart {
        id: new_goal_id(&goal.spec.title, tx.now),
        goal: (*goal.spec).clone(),
        replaces: Some(folder.to_owned()),
        met: prose_criteria.map(|criterion| criterion.id.clone()).collect(),
        spent: before.spent,
        ticks: before.ticks_counted,
        ..GoalStart::default()
    };
    tx.emit_as(Actor::Human, None, Change::GoalCreated(Box::new(start)));
    if *goal.spec != *goal.spec.as_planned() {
        let (goal, as_planned) = (Box::new((*goal.spec).clone()), Some(Box::new(goal.spec.as_planned().clone())));
        tx.emit(Change::GoalEdited { goal, as_planned });
    }
    carry_config(tx, before);
    tx.emit(Change::ClockSet { clock: before.clock });
    if let Some(imported) = &before.imported {
        tx.emit(Change::OriginSet { imported: Some(Box::new(imported.clone())) });
    }
    if let (Some(base), Some(tip)) = (&before.branch.base, &before.branch.tip) {
        tx.emit(Change::BranchOpened { base: base.clone(), tip: tip.clone() });
    }
    for agent in before.agents.values() {
        tx.emit(Change::AgentAdded { agent: Box::new((*agent.spec).clone()) });
    }
    before.tasks.values().for_each(|task| carry_task(tx, task));
    carry_notes_and_answers(tx, before);
    tx.refresh();
}

fn carry_task(tx: &mut Transaction, task: &Task) {
    let inherited = Inherited {
        status: task.status(),
        attempts: task.attempts_used,
        verified: task.is_verified(),
        done_in_plan: task.done_in_plan,
        result: task.result.clone(),
        artifacts: if task.is_done() { task.artifacts.clone() } else { Vec::new() },
        merged: task.merged.clone(),
        ..Inherited::default()
    };
    define::create(tx, Actor::Human, (*task.spec).clone(), task.origin, Some(inherited));
    define::redefine(tx, Actor::Human, (*task.spec).clone(), Some(task.spec.as_planned().clone()));
    if task.phase == (Phase::Cancelled { left_out_of_plan: true }) {
        tx.emit_for(task.id(), Change::TaskCancelled { left_out_of_plan: true });
    }
}

fn carry_notes_and_answers(tx: &mut Transaction, before: &State) {
    for note in &before.notes {
        let actor = if note.author.is_some() { Actor::Orchestrator } else { Actor::Human };
        let (text, author) = (note.text.clone(), note.author.clone());
        tx.emit_as(
            actor,
            note.task.as_ref(),
            Change::Note { text, author, pinned: note.pinned, written_at: Some(note.ts) },
        );
    }
    for decision in &before.decisions {
        let (question, answer) = (decision.question.clone(), decision.answer.clone());
        tx.emit_as(Actor::Human, Some(&decision.task), Change::Answered { question, answer });
    }
}
