//! Hands a root over to a new goal, and moves the old one to `archive/`.
//!
//! Writing `state/events.next` decides the handover. Every later step can be repeated,
//! so whoever next takes the write lock finishes one that was cut short.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::inputs::Inputs;
use super::log::{self, Chain};
use super::{Root, disk, files};
use crate::model::{Change, Event, GoalId, InputFile, State};

/// What belongs to one goal, relative to the root.
const OF_THE_GOAL: [&str; 7] = [
    "state/heartbeat.json",
    "state/goal.json",
    "state/tasks.json",
    "state/agents.json",
    "artifacts",
    "run/jobs",
    "state/events.ndjson",
];

pub fn unused_folder(root: &Root, goal: &GoalId) -> String {
    let path = files::unused_path(&root.archive(), &goal.file_name());
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn begin_handover(root: &Root, goal: &GoalId, events: &[Event]) -> Result<()> {
    files::replace_synced(root, &root.next_log(), &Chain::default().encode(events, goal)?[..])
}

pub fn finish_handover(root: &Root) -> Result<()> {
    let Some(next) = files::optional(File::open(root.next_log()))? else { return Ok(()) };
    let (mut state, mut folder) = (State::default(), None);
    Chain::default().read_on(log::bytes_from(&next, 0), |event| {
        if let Change::GoalCreated(opening) = &event.change {
            folder = opening.replaces.as_deref().and_then(|name| Path::new(name).file_name()).map(PathBuf::from);
        }
        state.apply(&event);
    })?;
    let old = root.archive().join(folder.with_context(|| format!("{} names no archive", root.next_log().display()))?);
    move_into(root, &old, &OF_THE_GOAL)?;
    for task in state.tasks.values().filter(|task| task.is_done()) {
        files::make_ignored_folder(&root.artifacts())?;
        copy_tree(&old.join("artifacts").join(task.id().file_name()), &root.artifacts_of(task.id()))?;
    }
    disk::remove(&root.run("reports"))?;
    Inputs::forget(root)?;
    disk::rename(&root.next_log(), &root.log())?;
    Ok(disk::sync_name(&root.log())?)
}

/// Moves each of `names` that is not there already to the same place under `folder`.
pub fn move_into(root: &Root, folder: &Path, names: &[&str]) -> Result<()> {
    files::make_ignored_folder(&root.archive())?;
    for name in names {
        let (from, to) = (root.dir().join(name), folder.join(name));
        if from.exists() && !to.exists() {
            files::make_folder(to.parent().unwrap_or(folder))?;
            disk::rename(&from, &to)
                .and_then(|()| disk::sync_name(&to))
                .with_context(|| files::cannot("archive", &from))?;
        }
    }
    Ok(())
}

fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from).into_iter().filter(|_| from.is_dir()) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            files::make_folder(&target)?;
            continue;
        }
        disk::remove(&target)?;
        if entry.file_type().is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, &target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), &target).with_context(|| files::cannot("copy", entry.path()))?;
        }
    }
    Ok(())
}

/// Whether `log` is the log of a goal in the archive.
pub fn holds(root: &Root, log: &File) -> bool {
    let mut goals = fs::read_dir(root.archive()).into_iter().flatten().flatten();
    goals.any(|goal| files::still_names(&goal.path().join(log::NAME), log).unwrap_or(false))
}

/// The ids of the goals in the archive.
pub fn archived_goals(root: &Root) -> Vec<GoalId> {
    let id_in = |folder: fs::DirEntry| {
        let goal: serde_json::Value =
            serde_json::from_slice(&fs::read(folder.path().join(InputFile::Goal.path())).ok()?).ok()?;
        goal["id"].as_str().map(GoalId::from)
    };
    fs::read_dir(root.archive()).into_iter().flatten().flatten().filter_map(id_in).collect()
}

/// The goals in the archive, as their logs have them. An error names a log that cannot be read.
pub fn archived_states(root: &Root) -> impl Iterator<Item = Result<State>> {
    let logs = fs::read_dir(root.archive()).into_iter().flatten().flatten().map(|goal| goal.path().join(log::NAME));
    logs.filter(|path| path.exists()).map(|path| {
        let (mut state, file) = (State::default(), File::open(&path)?);
        Chain::default()
            .read_on(log::bytes_from(&file, 0), |event| state.apply(&event))
            .map_err(anyhow::Error::from)
            .with_context(|| files::cannot("read", &path))?;
        Ok(state)
    })
}
