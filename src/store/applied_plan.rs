//! Remembers which plan file was last applied, and whether it has since changed while an agent ran.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Root;
use super::system::files;
use crate::model::{Digest, Timestamp};

/// The names of two files under `run/`.
const RECORD: &str = "applied-plan.json";
const CHANGED_MARKER: &str = "applied-plan.changed";

#[derive(Serialize, Deserialize)]
struct AppliedPlan {
    path: PathBuf,
    content: Digest,
}

fn read_record(root: &Root) -> Option<AppliedPlan> {
    serde_json::from_slice(&fs::read(root.run(RECORD)).ok()?).ok()
}

/// When a plan was saved. `None` unless it is a regular file.
pub fn saved_at(path: &Path) -> Option<Timestamp> {
    if path.is_file() { files::changed_at(path) } else { None }
}

/// Remembers `path` as the applied plan, and clears the marker of a change. Call it once the plan has been applied.
pub fn record(root: &Root, path: &Path) -> Result<()> {
    if !path.is_file() || path.to_str().is_none() {
        return Ok(());
    }
    let applied = AppliedPlan { path: path.canonicalize()?, content: Digest::of(fs::read(path)?) };
    files::write(&root.run(RECORD), &serde_json::to_vec(&applied)?)?;
    files::optional(fs::remove_file(root.run(CHANGED_MARKER)))?;
    Ok(())
}

/// Whether `path` is the applied plan and was changed during an agent's job. This stays true until the file is applied
/// again, so a later save by the person does not hide an agent's edit.
pub fn changed_while_an_agent_ran(root: &Root, path: &Path) -> bool {
    let is_the_applied_file = read_record(root).is_some_and(|applied| path.canonicalize().ok() == Some(applied.path));
    is_the_applied_file && root.run(CHANGED_MARKER).exists()
}

/// The plan file's change time when an agent's job started.
pub struct PlanWatch {
    saved_at: Option<Timestamp>,
}

impl PlanWatch {
    pub fn start(root: &Root) -> Option<Self> {
        Some(Self { saved_at: saved_at(&read_record(root)?.path) })
    }

    /// Leaves a marker if the plan file has changed since `start`, unless the person has applied the new version.
    pub fn mark_if_changed(&self, root: &Root) {
        let Some(applied) = read_record(root) else { return };
        let is_unapplied = || fs::read(&applied.path).is_ok_and(|bytes| Digest::of(bytes) != applied.content);
        if saved_at(&applied.path) != self.saved_at && is_unapplied() {
            // The marker is empty, so that it can be written on a full disk.
            let _ = files::write(&root.run(CHANGED_MARKER), b"");
        }
    }
}
