//! What the scheduler asks of the tasks, kept up to date so that no event has to visit them all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::work::graph::Graph;
use super::{AgentId, Moment, Phase, Scope, State, Task, TaskStatus, Usd};

/// What a task must have before it can start, apart from its scope.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Needs {
    checks_only: bool,
    agent: bool,
    assignee: Option<AgentId>,
    capabilities: Vec<String>,
    /// The position of a task that its own dollar limit may hold back. Alone in its queue, it holds back no other.
    alone: Option<usize>,
}

impl Needs {
    fn of(position: usize, task: &Task) -> Self {
        Self {
            checks_only: task.checks_only,
            agent: task.spec.command.is_none() && !task.checks_only,
            assignee: task.spec.assignee.clone(),
            capabilities: task.spec.capabilities.clone(),
            alone: may_be_out_of_money(task).then_some(position),
        }
    }
}

fn may_be_out_of_money(task: &Task) -> bool {
    task.spent > Usd(0) || task.spec.max_usd == Some(Usd(0))
}

/// Ready tasks with equal needs. When the first of a scope cannot start, the rest of that scope need no look.
#[derive(Clone, Debug, Default, PartialEq)]
struct Queue {
    by_scope: BTreeMap<Scope, BTreeSet<Rank>>,
    /// The first of each scope.
    fronts: BTreeSet<Rank>,
}

impl Queue {
    fn set_member(&mut self, scope: &Scope, rank: Rank, member: bool) {
        let mut ranks = self.by_scope.remove(scope).unwrap_or_default();
        if let Some(front) = ranks.first() {
            self.fronts.remove(front);
        }
        set_member(&mut ranks, rank, member);
        if let Some(front) = ranks.first() {
            self.fronts.insert(*front);
            self.by_scope.insert(scope.clone(), ranks);
        }
    }
}

/// Lowest goes first: by priority, then by the chain that waits on it, then by position.
pub type Rank = (Reverse<i32>, Reverse<u32>, usize);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Index {
    /// False once the graph has changed, until `State::refresh`.
    fresh: bool,
    dependents: Vec<Vec<usize>>,
    unmet_dependencies: Vec<usize>,
    chain_lengths: Vec<u32>,
    counts: BTreeMap<TaskStatus, usize>,
    unlocked: BTreeSet<usize>,
    queues: BTreeMap<Needs, Queue>,
    unstarted: BTreeSet<usize>,
    granted: BTreeSet<usize>,
    running: BTreeSet<usize>,
    retries: BTreeSet<(Moment, usize)>,
}

fn set_member<T: Ord>(set: &mut BTreeSet<T>, item: T, member: bool) {
    if member {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}

impl Index {
    pub fn invalidate(&mut self) {
        self.fresh = false;
    }

    /// Call with `member` false before a task changes, and with true afterwards.
    pub fn file(&mut self, position: usize, task: &Task, member: bool) {
        if !self.fresh {
            return;
        }
        let count = self.counts.entry(task.status()).or_default();
        *count = if member { *count + 1 } else { *count - 1 };
        if *count == 0 {
            self.counts.remove(&task.status());
        }
        if task.status() == TaskStatus::Ready && task.attempts_used == 0 && !may_be_out_of_money(task) {
            set_member(&mut self.unstarted, position, member);
        }
        match &task.phase {
            Phase::Pending => {
                set_member(&mut self.unlocked, position, member && self.unmet_dependencies[position] == 0)
            }
            Phase::Ready { .. } if task.awaits_approval_to_start() => {}
            Phase::Ready { grant } => {
                set_member(&mut self.granted, position, member && grant.is_some());
                self.queue(position, task, member);
            }
            Phase::Running => set_member(&mut self.running, position, member),
            Phase::Failed { retry_at: Some(at) } => set_member(&mut self.retries, (*at, position), member),
            Phase::Failed { retry_at: None }
            | Phase::NeedsReview { .. }
            | Phase::Done { .. }
            | Phase::Cancelled { .. } => {}
        }
    }

    fn queue(&mut self, position: usize, task: &Task, member: bool) {
        let needs = Needs::of(position, task);
        let mut queue = self.queues.remove(&needs).unwrap_or_default();
        let rank = (Reverse(task.spec.priority), Reverse(self.chain_lengths[position]), position);
        queue.set_member(&task.spec.scope, rank, member);
        if !queue.fronts.is_empty() {
            self.queues.insert(needs, queue);
        }
    }
}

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
            ..Index::default()
        };
        for (position, task) in self.tasks.values().enumerate() {
            self.index.file(position, task, true);
        }
    }

    pub fn graph(&self) -> Graph {
        let edges = self.tasks.values().enumerate().flat_map(|(position, task)| {
            task.spec.depends_on.iter().filter_map(move |id| Some((position, self.tasks.get_index_of(id)?)))
        });
        Graph::new(self.tasks.len(), edges)
    }

    pub(super) fn unlock_dependents(&mut self, done: usize) {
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

    /// Pending tasks whose dependencies are all done, and which are neither held nor parked.
    pub fn unlocked_tasks(&self) -> impl Iterator<Item = &Task> {
        self.at(&self.fresh_index().unlocked).filter(|task| !task.is_held() && !task.awaits_answer())
    }

    /// Ready tasks, in a queue for each set of needs. A queue gives the first task of each scope, in order of rank.
    pub fn queues(&self) -> impl Iterator<Item = impl Iterator<Item = (Rank, &Task)>> {
        let queues = self.fresh_index().queues.values();
        queues.map(|queue| queue.fronts.iter().map(|rank| (*rank, &self.tasks[rank.2])))
    }

    /// Ready tasks that have used no attempt and no money, those at a gate included.
    pub fn unstarted_tasks(&self) -> impl Iterator<Item = &Task> {
        self.at(&self.fresh_index().unstarted)
    }

    pub fn dependents(&self, task: &Task) -> impl Iterator<Item = &Task> {
        let position = self.tasks.get_index_of(task.id());
        self.at(position.into_iter().flat_map(|position| &self.fresh_index().dependents[position]))
    }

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
