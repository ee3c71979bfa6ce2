//! Gives different names on disk to tasks whose ids differ only in case. A case-insensitive file system would otherwise
//! give them the same folder and branch.
//!
//! The first task keeps its plain name. A later one gets a hashed name, and an empty file in `run/clashes/` records
//! that.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Root;
use super::system::{disk, files};
use crate::model::{Change, Event, State, TaskId};

fn marker(root: &Root, task: &TaskId) -> PathBuf {
    root.run("clashes").join(task.hashed().file_name())
}

impl Root {
    /// The id that the task's folders and branch are named after.
    pub fn id_on_disk(&self, task: &TaskId) -> TaskId {
        if marker(self, task).exists() { task.hashed() } else { task.clone() }
    }
}

/// Marks each task created by `events` whose id clashes with an earlier one. Call it before `events` are in the log, so
/// that no job starts under the wrong name. `state` already includes them.
pub fn record(root: &Root, state: &State, events: &[Event]) -> Result<()> {
    let mut new = HashSet::new();
    for event in events {
        if let Change::TaskCreated { task, .. } = &event.change {
            new.insert(&task.id);
        }
    }
    if new.is_empty() {
        return Ok(());
    }
    // A task that is done may have artifacts under its present name.
    let is_new = |id: &&TaskId| new.contains(id) && !state.tasks[*id].is_done();
    let mut spellings: HashMap<String, Vec<&TaskId>> = HashMap::new();
    for id in state.tasks.keys().filter(|id| !is_new(id)).chain(state.tasks.keys().filter(is_new)) {
        let earlier = spellings.entry(id.as_str().to_ascii_lowercase()).or_default();
        let has_plain_name = |other: &&TaskId| root.id_on_disk(other) == **other;
        if is_new(&id) && earlier.iter().any(has_plain_name) {
            let marker = marker(root, id);
            files::make_folder(&root.run("clashes"))?;
            files::write(&marker, b"")
                .and_then(|_| disk::sync_name(&marker))
                .with_context(|| files::cannot("write", &marker))?;
        }
        earlier.push(id);
    }
    Ok(())
}
