//! Which task each item is, when the file has changed since it was last applied.

use std::collections::{HashMap, HashSet, VecDeque};

use super::outline::{Item, Outline};
use crate::model::text::same_words;
use crate::model::{Format, Origin, State, Task, TaskId};

/// The id of each item. `known` is the goal that came from this file before, if there is one.
///
/// Trackers never change an id. A checklist has none, and a model that rewrites a numbered list numbers it anew,
/// so there the words count for more than the number.
pub fn ids(outline: &mut Outline, format: Format, known: Option<&State>) -> Vec<TaskId> {
    if matches!(format, Format::Taskmaster | Format::Beads) {
        return outline.items.iter().map(|item| item.name.as_str().into()).collect();
    }
    let tasks = known.iter().flat_map(|state| state.tasks.values());
    let mut free: Vec<&Task> = tasks.clone().filter(|task| task.origin == Origin::Plan).collect();
    let mut ids: Vec<Option<TaskId>> = vec![None; outline.items.len()];
    let has_numbers = format != Format::Checklist;
    // From the surest likeness to the least, as `[name, title, brief]`.
    let numbered = [[true, true, false], [true, false, false]].map(|likeness| Some(likeness).filter(|_| has_numbers));
    for likeness in
        [numbered[0], Some([false, true, true]), Some([false, true, false]), numbered[1]].into_iter().flatten()
    {
        let key = |parts: [&str; 3]| [0, 1, 2].map(|n| if likeness[n] { same_words(parts[n]) } else { String::new() });
        let mut alike = HashMap::<_, VecDeque<&Task>>::new();
        for task in &free {
            let spec = task.spec.as_planned();
            alike.entry(key([spec.id.as_str(), &spec.title, &spec.description])).or_default().push_back(task);
        }
        for (id, Item { name, title, brief, .. }) in ids.iter_mut().zip(&outline.items).filter(|(id, _)| id.is_none()) {
            *id = alike.get_mut(&key([name, title, brief])).and_then(VecDeque::pop_front).map(|task| task.id().clone());
        }
        let claimed: HashSet<&TaskId> = ids.iter().flatten().collect();
        free.retain(|task| !claimed.contains(task.id()));
    }

    let mut taken: HashSet<TaskId> = tasks.map(|task| task.id().clone()).collect();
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
    let renamed = ids.iter().zip(&outline.items).filter(|(id, item)| has_numbers && id.as_str() != item.name);
    for pair in renamed.map(|(id, item)| format!("{} is {id}", item.name)).collect::<Vec<_>>() {
        outline.remark("A task keeps its id when the file numbers it anew, so the file's", pair);
    }
    ids
}
