//! Which task each item is, when the file has changed since it was last applied.

use std::collections::{HashMap, HashSet, VecDeque};

use super::outline::{Item, Outline};
use crate::model::text::{excerpt, same_words};
use crate::model::{Format, Origin, State, Task, TaskId};

/// How much of its title a finished task must keep, if only its number says that it is the same.
const MIN_SIMILARITY: f64 = 0.8;

/// What an item and a task must share to be the same.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    NumberAndTitle,
    TitleAndBrief,
    Title,
    Number,
}

impl Likeness {
    /// From the surest to the least. Lists are numbered anew, so words count for more than numbers.
    fn of(format: Format) -> &'static [Self] {
        match format {
            Format::Checklist => &[Self::TitleAndBrief, Self::Title],
            Format::Speckit | Format::Ralph => &[Self::NumberAndTitle, Self::TitleAndBrief, Self::Title, Self::Number],
            // Titles such as "Write tests" recur from task to task.
            Format::Taskmaster => &[Self::NumberAndTitle, Self::TitleAndBrief, Self::Number],
            Format::Beads | Format::Plan => &[],
        }
    }

    fn key(self, name: &str, title: &str, brief: &str) -> (String, String) {
        match self {
            Self::NumberAndTitle => (name.to_owned(), same_words(title)),
            Self::TitleAndBrief => (same_words(title), same_words(brief)),
            Self::Title => (same_words(title), String::new()),
            Self::Number => (name.to_owned(), String::new()),
        }
    }
}

/// Other work under a finished task's number must not pass for finished.
fn may_be_reworded(task: &Task, item: &Item) -> bool {
    let [was, is] = [&task.spec.as_planned().title, &item.title].map(|title| same_words(&excerpt(title, 200)));
    !task.is_done_here() || item.is_done() || strsim::normalized_levenshtein(&was, &is) >= MIN_SIMILARITY
}

fn known_ids(items: &[Item], format: Format, known: &[&Task]) -> Vec<Option<TaskId>> {
    let mut free: Vec<&Task> = known.iter().copied().filter(|task| task.origin == Origin::Plan).collect();
    let mut ids: Vec<Option<TaskId>> = vec![None; items.len()];
    for likeness in Likeness::of(format) {
        if free.is_empty() {
            break;
        }
        let mut alike = HashMap::<_, VecDeque<&Task>>::new();
        for task in &free {
            let spec = task.spec.as_planned();
            alike.entry(likeness.key(spec.id.as_str(), &spec.title, &spec.description)).or_default().push_back(task);
        }
        for (id, item) in ids.iter_mut().zip(items).filter(|(id, _)| id.is_none()) {
            let task = alike.get_mut(&likeness.key(&item.name, &item.title, &item.brief)).and_then(VecDeque::pop_front);
            let task = task.filter(|task| *likeness != Likeness::Number || may_be_reworded(task, item));
            *id = task.map(|task| task.id().clone());
        }
        let claimed: HashSet<&TaskId> = ids.iter().flatten().collect();
        free.retain(|task| !claimed.contains(task.id()));
    }
    ids
}

/// The id of each item. `known` is the goal that came from this file before, if there is one.
pub fn ids(outline: &mut Outline, format: Format, known: Option<&State>) -> Vec<TaskId> {
    // beads never changes an id, or uses one again.
    if format == Format::Beads {
        return outline.items.iter().map(|item| item.name.as_str().into()).collect();
    }
    let tasks: Vec<&Task> = known.iter().flat_map(|state| state.tasks.values()).collect();
    let ids = known_ids(&outline.items, format, &tasks);
    // An ended goal goes to the archive, and its ids are free again.
    let mut taken: HashSet<TaskId> = match known.is_some_and(State::has_ended) {
        true => ids.iter().flatten().cloned().collect(),
        false => tasks.iter().map(|task| task.id().clone()).collect(),
    };
    let mut suffixes = HashMap::<&str, usize>::new();
    let mut unused = |name| {
        let (suffix, mut id) = (suffixes.entry(name).or_insert(1), TaskId::from(name));
        while !taken.insert(id.clone()) {
            *suffix += 1;
            id = format!("{name}-{suffix}").into();
        }
        id
    };
    let ids: Vec<TaskId> =
        ids.into_iter().zip(&outline.items).map(|(id, item)| id.unwrap_or_else(|| unused(&item.name))).collect();
    let is_renamed = |(id, item): &(&TaskId, &Item)| format != Format::Checklist && id.as_str() != item.name;
    let renamed = ids.iter().zip(&outline.items).filter(is_renamed);
    for pair in renamed.map(|(id, item)| format!("{} is {id}", item.name)).collect::<Vec<_>>() {
        outline.remark("An id stays with the task that first had it, so the file's", pair);
    }
    ids
}

/// Whether aos saw this very item done. What was done on the file's word alone does not count.
pub fn is_finished(state: &State, id: &TaskId, item: &Item) -> bool {
    let has_its_title = |task: &Task| same_words(&task.spec.as_planned().title) == same_words(&item.title);
    state.tasks.get(id).is_some_and(|task| task.is_done_here() && has_its_title(task))
}
