//! Orders a plan's tasks into waves, for a dry run.

use std::collections::BTreeMap;

use crate::engine::waiting::held_tasks;
use crate::model::graph::Graph;
use crate::model::{State, Task};

/// Returns the open tasks, grouped by the earliest round in which each could run. The second list has those that cannot
/// run: held tasks and their dependents.
pub fn waves(state: &State) -> (Vec<Vec<&Task>>, Vec<&Task>) {
    let open = state.tasks.values().enumerate().filter(|(_, task)| task.is_open());
    let edges = open.clone().flat_map(|(position, task)| {
        let unmet = task.spec.depends_on.iter().filter(|id| !state.is_done(id));
        unmet.filter_map(move |id| Some((position, state.tasks.get_index_of(id)?)))
    });
    let rounds = Graph::new(state.tasks.len(), edges).waves();
    let (mut waves, kept_back) = (BTreeMap::<usize, Vec<&Task>>::new(), held_tasks::held_and_dependents(state));
    for (position, task) in open.filter(|(position, _)| !kept_back.contains(position)) {
        waves.entry(rounds[position]).or_default().push(task);
    }
    (waves.into_values().collect(), kept_back.into_iter().map(|position| &state.tasks[position]).collect())
}
