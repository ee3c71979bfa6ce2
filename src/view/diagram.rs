//! The dependency graph as boxes and arrows, for any format to draw.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Mark;
use crate::model::text::{counted, grouped};
use crate::model::{State, Task, TaskId};

#[derive(Serialize)]
pub struct Diagram {
    pub title: String,
    pub nodes: Vec<Node>,
    /// Pairs of positions in `nodes`, from a dependency to the task that waits for it.
    pub edges: BTreeSet<(usize, usize)>,
}

#[derive(Serialize)]
pub struct Node {
    /// `None` for the node that stands for all folded tasks.
    pub task: Option<TaskId>,
    pub title: String,
    pub mark: Mark,
    pub gated: bool,
}

impl Diagram {
    /// With `fold`, finished tasks are shown as one node.
    pub fn of(state: &State, fold: bool) -> Self {
        let folded = if fold { finished_part(state) } else { BTreeSet::new() };
        let mut nodes = Vec::new();
        if !folded.is_empty() {
            nodes.push(Node::folding(state, &folded));
        }
        // A folded task keeps the 0, which is the position of the node that stands for them all.
        let mut node_of = vec![0; state.tasks.len()];
        for (position, task) in state.tasks.values().enumerate().filter(|(position, _)| !folded.contains(position)) {
            node_of[position] = nodes.len();
            nodes.push(Node::of(state, task));
        }
        let edges = state.tasks.values().zip(&node_of).flat_map(|(task, to)| {
            dependencies(state, task).map(|dependency| (node_of[dependency], *to)).filter(|(from, to)| from != to)
        });
        Self { title: state.goal.spec.title.clone(), edges: edges.collect(), nodes }
    }

    pub fn marks_used(&self) -> BTreeSet<Mark> {
        self.nodes.iter().map(|node| node.mark).collect()
    }
}

impl Node {
    fn of(state: &State, task: &Task) -> Self {
        let gated = task.spec.approval.is_some();
        Self { task: Some(task.id().clone()), title: task.spec.title.clone(), mark: Mark::of(state, task), gated }
    }

    /// The node for the folded tasks. It counts as verified only if all of them are.
    fn folding(state: &State, folded: &BTreeSet<usize>) -> Self {
        let done = format!("{} done", counted(folded.len(), "task"));
        let (title, mark) = match folded.iter().filter(|position| !state.tasks[**position].is_verified()).count() {
            0 => (done, Mark::Verified),
            count => (format!("{done}, {} unverified", grouped(count as u64)), Mark::Unverified),
        };
        Self { task: None, title, mark, gated: false }
    }
}

fn dependencies(state: &State, task: &Task) -> impl Iterator<Item = usize> {
    task.spec.depends_on.iter().filter_map(|id| state.tasks.get_index_of(id))
}

/// The done tasks whose dependencies, direct or not, are all done too. Folding any other task could create a cycle.
fn finished_part(state: &State) -> BTreeSet<usize> {
    let waves = state.graph().waves();
    let mut done: Vec<usize> = (0..state.tasks.len()).filter(|position| state.tasks[*position].is_done()).collect();
    done.sort_by_key(|position| waves[*position]);
    let mut finished = BTreeSet::new();
    for position in done {
        if dependencies(state, &state.tasks[position]).all(|dependency| finished.contains(&dependency)) {
            finished.insert(position);
        }
    }
    finished
}
