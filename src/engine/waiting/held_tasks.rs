//! Tasks with a `hold` key. A person either releases them, or cancels them so that the goal can end.

use std::collections::BTreeSet;

use crate::engine::definition::define;
use crate::engine::{Refusal, Transaction};
use crate::model::{Actor, Remedy, State, Task, TaskId, TaskSpec};

pub fn held(state: &State) -> impl Iterator<Item = &Task> {
    state.tasks.values().filter(|task| task.is_held())
}

fn refuse_if_none(state: &State) -> Result<(), Refusal> {
    Refusal::if_ended(state)?;
    held(state)
        .next()
        .map(drop)
        .ok_or_else(|| Refusal::new("no task is held", Remedy::Status.hint("says what waits, and why")))
}

/// Releases the `named` tasks, or all held tasks if none is named. Dependencies that are held for the same reason are
/// released too.
pub fn release(tx: &mut Transaction, named: &[TaskId]) -> Result<Vec<TaskId>, Refusal> {
    let state = tx.state();
    let mut released = indexmap::IndexSet::new();
    for id in named {
        let task = Refusal::unless_known(state, id)?;
        if !task.is_held() {
            return Err(Refusal::untimely(id, format!("{id} is not held")));
        }
        let dependencies = task.spec.depends_on.iter().filter_map(|id| state.tasks.get(id));
        let dependencies =
            dependencies.filter(|dependency| dependency.is_held() && dependency.spec.hold == task.spec.hold);
        released.extend(std::iter::once(task).chain(dependencies).map(|task| task.id().clone()));
    }
    refuse_if_none(state)?;
    if named.is_empty() {
        released.extend(held(state).map(|task| task.id().clone()));
    }
    for id in &released {
        let spec = TaskSpec { hold: None, ..(*tx.state().tasks[id].spec).clone() };
        define::redefine(tx, Actor::Human, spec, None);
    }
    Ok(released.into_iter().collect())
}

/// The positions of the held tasks, and of the tasks that cannot start without them.
pub fn held_and_dependents(state: &State) -> BTreeSet<usize> {
    let (graph, mut reached) = (state.graph(), BTreeSet::new());
    let mut next: Vec<usize> = (0..state.tasks.len()).filter(|n| state.tasks[*n].is_held()).collect();
    while let Some(position) = next.pop() {
        if state.tasks[position].is_open() && reached.insert(position) {
            next.extend(graph.dependents(position));
        }
    }
    reached
}

/// Cancels the held tasks and their dependents, and returns them.
pub fn cancel(tx: &mut Transaction) -> Result<Vec<TaskId>, Refusal> {
    let state = tx.state();
    refuse_if_none(state)?;
    let cancelled: Vec<TaskId> = held_and_dependents(state).into_iter().map(|n| state.tasks[n].id().clone()).collect();
    for task in &cancelled {
        define::cancel(tx, Actor::Human, task, /* left_out_of_plan */ false);
    }
    Ok(cancelled)
}
