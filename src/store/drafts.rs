//! Records what `aos plan` has spent. It runs outside any goal, so each of its jobs has a file here until the next goal
//! is charged for it.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Root;
use super::system::files;
use crate::model::{JobId, Spend};

#[derive(Serialize, Deserialize)]
pub struct Draft {
    pub job: JobId,
    pub spend: Spend,
}

fn folder(root: &Root) -> PathBuf {
    root.run("drafts")
}

fn path(root: &Root, job: &JobId) -> PathBuf {
    folder(root).join(format!("{}.json", job.file_name()))
}

pub fn save(root: &Root, draft: &Draft) -> Result<()> {
    files::make_folder(&folder(root))?;
    root.replace_file_synced(&path(root, &draft.job), &serde_json::to_vec(draft)?[..])
}

/// Every saved draft. An unreadable file is skipped, because it must not keep a plan from being applied.
pub fn all(root: &Root) -> Vec<Draft> {
    let mut paths = files::entries(&folder(root)).unwrap_or_default();
    paths.sort();
    paths.iter().filter_map(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok()).collect()
}

pub fn remove(root: &Root, job: &JobId) -> Result<()> {
    files::remove(&path(root, job)).map(drop)
}
