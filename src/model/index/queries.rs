//! Builds the index, and answers the scheduler's questions from it.

use super::Index;
use super::queue::{Offer, Rank, SharedKeys};
use crate::model::graph::Graph;
use crate::model::{Moment, Phase, Scope, State, Task, TaskStatus};

impl State {
    /// Rebuilds the index if the graph has changed. Call it after a run of `apply`.
    pub fn refresh(&mut self) {
        if self.index.fresh {
            return;
        }
        let graph = self.graph();
        let unmet = |task: &Task| task.spec.depends_on.iter().filter(|id| !self.is_done(id)).count();
        self.index = Index {
            fresh: true,
            dependents: (0..self.tasks.len()).map(|position| graph.dependents(position).collect()).collect(),
            unmet_dependencies: self.tasks.values().map(unmet).collect(),
            chain_lengths: graph.chain_lengths(),
            shared_keys: SharedKeys::of(self.tasks.values().map(|task| &task.spec.scope)),
            ..Index::default()
        };
        for (position, task) in self.tasks.values().enumerate() {
            self.index.set_indexed(position, task, /* member */ true);
        }
    }

    pub fn graph(&self) -> Graph {
        let edges = self.tasks.values().enumerate().flat_map(|(position, task)| {
            task.spec.depends_on.iter().filter_map(move |id| Some((position, self.tasks.get_index_of(id)?)))
        });
        Graph::new(self.tasks.len(), edges)
    }

    /// Updates the index for the tasks that depend on the one at position `done`, which has just been completed.
    pub fn unlock_dependents(&mut self, done: usize) {
        let index = &mut self.index;
        if !index.fresh {
            return;
        }
        for &dependent in &index.dependents[done] {
            index.unmet_dependencies[dependent] -= 1;
            if index.unmet_dependencies[dependent] == 0 && self.tasks[dependent].phase == Phase::Pending {
                index.unlocked.insert(dependent);
            }
        }
    }

    fn fresh_index(&self) -> &Index {
        assert!(self.index.fresh, "State::refresh must follow a change to the graph");
        &self.index
    }

    fn at<'a>(&'a self, positions: impl IntoIterator<Item = &'a usize>) -> impl Iterator<Item = &'a Task> {
        positions.into_iter().map(|position| &self.tasks[*position])
    }

    pub fn count(&self, status: TaskStatus) -> usize {
        self.fresh_index().counts.get(&status).copied().unwrap_or(0)
    }

    /// How many tasks count toward the goal, which cancelled ones do not.
    pub fn counted_tasks(&self) -> usize {
        self.tasks.len() - self.count(TaskStatus::Cancelled)
    }

    /// How many tasks are neither done nor cancelled.
    pub fn open_tasks(&self) -> usize {
        self.counted_tasks() - self.count(TaskStatus::Done)
    }

    /// Pending tasks whose dependencies are all done, and which are neither held nor waiting for an answer.
    pub fn unlocked_tasks(&self) -> impl Iterator<Item = &Task> {
        self.at(&self.fresh_index().unlocked).filter(|task| !task.is_held() && !task.awaits_answer())
    }

    /// The first task of each queue. Ready tasks are in a queue for each set of requirements.
    pub fn queue_heads(&self) -> impl Iterator<Item = &Task> {
        self.fresh_index()
            .queues
            .values()
            .filter_map(|queue| queue.front())
            .map(|(_, _, position)| &self.tasks[position])
    }

    /// For each queue, the first task that `offer` takes, with its rank. Tasks whose scope may overlap one of `taken`
    /// are passed over without being visited.
    pub fn search_queues<'a, T>(
        &'a self,
        taken: &[&Scope],
        mut offer: impl FnMut(&'a Task) -> Offer<T>,
    ) -> impl Iterator<Item = (Rank, T)> {
        self.fresh_index()
            .queues
            .values()
            .filter_map(move |queue| queue.find(taken, |(_, _, position)| offer(&self.tasks[position])))
    }

    /// Ready tasks that have used no attempt and no money, including those that wait for approval.
    pub fn unstarted_tasks(&self) -> impl Iterator<Item = &Task> {
        self.at(&self.fresh_index().unstarted)
    }

    pub fn dependents(&self, task: &Task) -> impl Iterator<Item = &Task> {
        let position = self.tasks.get_index_of(task.id());
        self.at(position.into_iter().flat_map(|position| &self.fresh_index().dependents[position]))
    }

    /// Ready tasks whose start a person has approved.
    pub fn granted_tasks(&self) -> impl Iterator<Item = &Task> {
        self.at(&self.fresh_index().granted)
    }

    pub fn running_tasks(&self) -> impl Iterator<Item = &Task> {
        self.at(&self.fresh_index().running)
    }

    /// Failed tasks that will be tried again, with the time for each.
    pub fn retries(&self) -> impl DoubleEndedIterator<Item = (Moment, &Task)> {
        self.fresh_index().retries.iter().map(|(at, position)| (*at, &self.tasks[*position]))
    }
}
