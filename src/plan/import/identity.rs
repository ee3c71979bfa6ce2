//! Gives each imported item its task id. The file may have been edited or renumbered since its last import, so items
//! are first matched to the goal's existing tasks. An item's "number" is the file's own id for it, such as `T014`.

use std::collections::{HashMap, HashSet, VecDeque};

use super::outline::{Item, Outline};
use crate::model::text::{excerpt, normalized};
use crate::model::{Format, Origin, State, Task, TaskId};

/// How similar the titles must be for an item to match a finished task by its number alone.
const MIN_SIMILARITY: f64 = 0.8;

/// What an item and a task must have in common to match.
#[derive(Clone, Copy, PartialEq)]
enum MatchRule {
    NumberAndTitle,
    TitleAndBrief,
    Title,
    Number,
}

impl MatchRule {
    /// The rules to try, the most reliable first. Lists get renumbered, so a title counts for more than a number.
    fn of(format: Format) -> &'static [Self] {
        match format {
            Format::Checklist => &[Self::TitleAndBrief, Self::Title],
            Format::Speckit | Format::Ralph => &[Self::NumberAndTitle, Self::TitleAndBrief, Self::Title, Self::Number],
            // Titles such as "Write tests" recur from task to task.
            Format::Taskmaster => &[Self::NumberAndTitle, Self::TitleAndBrief, Self::Number],
            Format::Beads | Format::Plan => &[],
        }
    }

    /// The text that must be equal under this rule.
    fn key(self, name: &str, title: &str, brief: &str) -> (String, String) {
        match self {
            Self::NumberAndTitle => (name.to_owned(), normalized(title)),
            Self::TitleAndBrief => (normalized(title), normalized(brief)),
            Self::Title => (normalized(title), String::new()),
            Self::Number => (name.to_owned(), String::new()),
        }
    }
}

/// Whether `item` may be `task` with a new wording. Different work that reuses a finished task's number must not count as done.
fn may_be_reworded(task: &Task, item: &Item) -> bool {
    let [old_title, new_title] =
        [&task.spec.as_planned().title, &item.title].map(|title| normalized(&excerpt(title, 200)));
    !task.is_done_here() || item.is_done() || strsim::normalized_levenshtein(&old_title, &new_title) >= MIN_SIMILARITY
}

/// For each item, the id of the existing task that it matches, if any.
fn matching_ids(items: &[Item], format: Format, existing: &[&Task]) -> Vec<Option<TaskId>> {
    let mut unmatched: Vec<&Task> = existing.iter().copied().filter(|task| task.origin == Origin::Plan).collect();
    let mut ids: Vec<Option<TaskId>> = vec![None; items.len()];
    for rule in MatchRule::of(format) {
        if unmatched.is_empty() {
            break;
        }
        let mut by_key = HashMap::<_, VecDeque<&Task>>::new();
        for task in &unmatched {
            let spec = task.spec.as_planned();
            by_key.entry(rule.key(spec.id.as_str(), &spec.title, &spec.description)).or_default().push_back(task);
        }
        for (id, item) in ids.iter_mut().zip(items).filter(|(id, _)| id.is_none()) {
            let task = by_key.get_mut(&rule.key(&item.name, &item.title, &item.brief)).and_then(VecDeque::pop_front);
            if let Some(task) = task
                && (*rule != MatchRule::Number || may_be_reworded(task, item))
            {
                *id = Some(task.id().clone());
            }
        }
        let matched: HashSet<&TaskId> = ids.iter().flatten().collect();
        unmatched.retain(|task| !matched.contains(task.id()));
    }
    ids
}

/// The task id of each item. `previous` is the state of the goal that came from this file before, if there is one.
pub fn ids(outline: &mut Outline, format: Format, previous: Option<&State>) -> Vec<TaskId> {
    // beads never changes or reuses an id.
    if format == Format::Beads {
        return outline.items.iter().map(|item| item.name.as_str().into()).collect();
    }
    let tasks: Vec<&Task> = previous.iter().flat_map(|state| state.tasks.values()).collect();
    let matched_ids = matching_ids(&outline.items, format, &tasks);
    // An ended goal goes to the archive, and its ids are free again.
    let mut taken: HashSet<TaskId> = if previous.is_some_and(State::has_ended) {
        matched_ids.iter().flatten().cloned().collect()
    } else {
        tasks.iter().map(|task| task.id().clone()).collect()
    };
    // An item with no match gets its own name as its id, with a number added if that is taken.
    let mut last_suffixes = HashMap::<String, usize>::new();
    let mut ids = Vec::new();
    for (n, matched) in matched_ids.into_iter().enumerate() {
        let name = outline.items[n].name.clone();
        let id = matched.unwrap_or_else(|| {
            let suffix = last_suffixes.entry(name.clone()).or_insert(1);
            let mut id = TaskId::from(name.as_str());
            while !taken.insert(id.clone()) {
                *suffix += 1;
                id = format!("{name}-{suffix}").into();
            }
            id
        });
        if format != Format::Checklist && id.as_str() != name {
            outline.remark("An id stays with the task that first had it, so the file's", format!("{name} is {id}"));
        }
        ids.push(id);
    }
    ids
}

/// Whether aos itself completed this item, under the same title. A task that was imported as done does not count.
pub fn is_finished(state: &State, id: &TaskId, item: &Item) -> bool {
    let has_its_title = |task: &Task| normalized(&task.spec.as_planned().title) == normalized(&item.title);
    state.tasks.get(id).is_some_and(|task| task.is_done_here() && has_its_title(task))
}
