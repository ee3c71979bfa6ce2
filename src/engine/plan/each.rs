//! Splits a list into one plan for each of its open items, for `aos queue --each`.

use std::collections::{HashMap, VecDeque};

use super::Plan;
use crate::model::saved::Saved;
use crate::model::text::{excerpt, normalized};
use crate::model::{Criterion, Format, GoalSpec, TaskId, TaskSpec};

pub struct ListItem {
    /// Identifies the item in later versions of the list too.
    pub key: String,
    pub plan: Plan,
    /// The keys of the open items that it depends on. They all come before it.
    pub after: Vec<String>,
}

/// Returns the items that can be queued, and the ids of those that are held or depend on one that is.
pub fn split(list: &Plan) -> (Vec<ListItem>, Vec<TaskId>) {
    let keys = keys(list);
    let open: Vec<&TaskSpec> =
        list.tasks.iter().map(|task| &task.spec).filter(|task| !list.done.contains(&task.id)).collect();
    let open_dependencies = |task: &TaskSpec| -> Vec<TaskId> {
        task.depends_on.iter().filter(|other| !list.done.contains(*other)).cloned().collect()
    };
    let mut unmet: HashMap<&TaskId, usize> = HashMap::new();
    let mut dependents: HashMap<TaskId, Vec<&TaskSpec>> = HashMap::new();
    for task in &open {
        for dependency in open_dependencies(task) {
            *unmet.entry(&task.id).or_default() += 1;
            dependents.entry(dependency).or_default().push(task);
        }
    }
    let mut ready: VecDeque<&TaskSpec> = open.iter().copied().filter(|task| !unmet.contains_key(&task.id)).collect();
    let mut items = Vec::new();
    while let Some(task) = ready.pop_front() {
        if task.hold.is_some() {
            continue;
        }
        let after = open_dependencies(task).iter().map(|dependency| keys[dependency].clone()).collect();
        items.push(ListItem { key: keys[&task.id].clone(), plan: plan_for(list, task), after });
        for dependent in dependents.remove(&task.id).unwrap_or_default() {
            let left = unmet.entry(&dependent.id).or_default();
            *left -= 1;
            if *left == 0 {
                ready.push_back(dependent);
            }
        }
    }
    let is_left_out = |task: &&TaskSpec| task.hold.is_some() || unmet.get(&task.id).is_some_and(|left| *left > 0);
    (items, open.into_iter().filter(is_left_out).map(|task| task.id.clone()).collect())
}

/// Each task's key. A list without lasting ids gets renumbered, so there the title is used, and a count if it recurs.
fn keys(list: &Plan) -> HashMap<&TaskId, String> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    let mut keys = HashMap::new();
    for Saved { spec, .. } in &list.tasks {
        let title = normalized(&spec.title);
        let key = match list.imported.as_ref().map_or(Format::Plan, |origin| origin.format) {
            Format::Beads | Format::Plan => spec.id.to_string(),
            // Titles such as "Write tests" recur from task to task, and each tag numbers its tasks from 1.
            Format::Taskmaster => format!("{} {title}", spec.id),
            Format::Checklist | Format::Speckit | Format::Ralph => title,
        };
        let count = counts.entry(key.clone()).or_default();
        *count += 1;
        keys.insert(&spec.id, if *count == 1 { key } else { format!("{key} #{count}") });
    }
    keys
}

fn plan_for(list: &Plan, task: &TaskSpec) -> Plan {
    // An imported list's checks are the project's tests. Those of a plan of ours are about all of its tasks together.
    let criteria = match list.imported {
        Some(_) => list.goal.success_criteria.clone(),
        None => vec![Criterion::every_task()],
    };
    let goal = GoalSpec { title: excerpt(&task.title, 80), success_criteria: criteria, ..list.goal.clone() };
    let spec = TaskSpec { depends_on: Vec::new(), planned_for: None, ..task.clone() };
    Plan {
        goal,
        tasks: vec![Saved { spec, ..Saved::default() }],
        agents: list.agents.clone(),
        imported: list.imported.clone(),
        ..Plan::default()
    }
}
