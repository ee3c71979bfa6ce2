//! The rules that tie records together: distinct ids, references that resolve, and no cycle.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::model::graph::Graph;
use crate::model::limits::MAX_TASKS;
use crate::model::saved::{Saved, too_many};
use crate::model::text::{grouped, nearest};
use crate::model::{AgentId, FieldPath, GoalSpec, Problem, State, TaskId, TaskSpec};

/// Finding a similar name visits every id, so only the first few problems get a suggestion.
const MAX_SUGGESTIONS: usize = 20;
const MAX_CYCLE_SHOWN: usize = 30;

/// The tasks as they would be after a change, each with its path in the document, if it has one.
#[derive(Default)]
pub struct Draft<'a>(IndexMap<&'a TaskId, (&'a TaskSpec, Option<&'a FieldPath>)>);

impl<'a> Draft<'a> {
    pub fn of(state: &'a State) -> Self {
        Self(state.tasks.iter().map(|(id, task)| (id, (&*task.spec, None))).collect())
    }

    pub fn put(&mut self, task: &'a TaskSpec, path: Option<&'a FieldPath>) {
        self.0.insert(&task.id, (task, path));
    }

    /// Finds unknown dependencies, assignees that are not among `agents`, and cycles.
    pub fn check(&self, agents: &[&AgentId]) -> Vec<Problem> {
        if self.0.len() > MAX_TASKS {
            return vec![too_many("task", FieldPath::default())];
        }
        let mut problems = Vec::new();
        let mut edges = Vec::new();
        for (position, (task, path)) in self.0.values().enumerate() {
            for (n, dependency) in task.depends_on.iter().enumerate() {
                match self.0.get_index_of(dependency) {
                    Some(other) => edges.push((position, other)),
                    None => problems.push(Problem::new(
                        field_path(*path, "depends_on").index(n),
                        format!("task \"{}\" depends on \"{dependency}\", which does not exist", task.id),
                        self.hint_for(dependency, problems.len()),
                    )),
                }
            }
            if let Some(agent) = task.assignee.as_ref().filter(|agent| !agents.contains(agent)) {
                let message = format!("task \"{}\" is assigned to \"{agent}\", which is not an agent", task.id);
                let meant = nearest(agent.as_str(), agents.iter().map(|agent| agent.as_str()));
                let hint = meant.map_or("add that agent, or remove `assignee`".into(), did_you_mean);
                problems.push(Problem::new(field_path(*path, "assignee"), message, hint));
            }
        }
        problems.extend(Graph::new(self.0.len(), edges).cycles().iter().map(|cycle| self.cycle_problem(cycle)));
        problems
    }

    /// Finds repeated ids and unknown tasks in the goal's criteria. `criteria` is the path of their list in the
    /// document.
    pub fn check_goal(&self, goal: &GoalSpec, criteria: &FieldPath) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut ids = HashSet::new();
        for (position, criterion) in goal.success_criteria.iter().enumerate() {
            let path = criteria.index(position);
            if !ids.insert(&criterion.id) {
                problems.push(repeated_id_problem("criterion", criterion.id.as_str(), &path));
            }
            for (n, task) in criterion.requires.iter().enumerate().filter(|(_, task)| !self.0.contains_key(task)) {
                let message = format!("criterion \"{}\" requires \"{task}\", which does not exist", criterion.id);
                let hint = self.hint_for(task, problems.len());
                problems.push(Problem::new(path.key("requires").index(n), message, hint));
            }
        }
        problems
    }

    fn hint_for(&self, unknown: &TaskId, problems_so_far: usize) -> String {
        let known = self.0.keys().map(|id| id.as_str());
        let meant = if problems_so_far < MAX_SUGGESTIONS { nearest(unknown.as_str(), known) } else { None };
        meant.map_or("add that task, or remove the reference".into(), did_you_mean)
    }

    fn cycle_problem(&self, cycle: &[usize]) -> Problem {
        let name = |position: &usize| {
            let (task, _) = self.0[*position];
            task.id.to_string()
        };
        let mut names: Vec<String> = cycle.iter().take(MAX_CYCLE_SHOWN).map(name).collect();
        if cycle.len() > MAX_CYCLE_SHOWN {
            names.push(format!("({} more)", grouped((cycle.len() - MAX_CYCLE_SHOWN) as u64)));
        }
        names.push(name(&cycle[0]));
        let path = field_path(cycle.iter().find_map(|position| self.0[*position].1), "depends_on");
        let message = format!("tasks depend on each other in a cycle: {}", names.join(" -> "));
        Problem::new(path, message, "remove one of these dependencies")
    }
}

fn field_path(record: Option<&FieldPath>, key: &str) -> FieldPath {
    record.map(|path| path.key(key)).unwrap_or_default()
}

fn did_you_mean(name: &str) -> String {
    format!("did you mean \"{name}\"?")
}

fn repeated_id_problem(what: &str, id: &str, path: &FieldPath) -> Problem {
    Problem::new(path.key("id"), format!("another {what} already has the id \"{id}\""), "give each its own id")
}

pub fn repeated_ids<S, P>(what: &str, records: &[Saved<S, P>], id: impl Fn(&S) -> &str) -> Vec<Problem> {
    let mut ids = HashSet::with_capacity(records.len());
    let duplicates = records.iter().filter(|record| !ids.insert(id(&record.spec)));
    duplicates.map(|record| repeated_id_problem(what, id(&record.spec), &record.path)).collect()
}
