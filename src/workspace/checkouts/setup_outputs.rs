//! The untracked files that `setup` left in a check worktree. They are kept for the next commit, and a check's are not.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::worktree::{FileStamp, Worktree};
use crate::store::files;
use crate::workspace::git;

/// The stamp of each file and folder, by its path from the top.
#[derive(Serialize, Deserialize)]
pub struct SetupOutputs(BTreeMap<String, FileStamp>);

/// Every untracked file and folder, ignored or not, apart from the `caches` and the folders that contain them.
fn untracked_paths(worktree: &Worktree, caches: &[String]) -> Result<Vec<PathBuf>> {
    let caches: Vec<PathBuf> = caches.iter().map(|name| worktree.workdir().join(name)).collect();
    let mut paths = Vec::new();
    for top in git::fields(&worktree.git().bytes(&["ls-files", "-z", "--others", "--directory"])?).map(git::path) {
        let top: PathBuf = worktree.folder.join(top).components().collect();
        let entries = WalkDir::new(top).follow_root_links(false).into_iter();
        for entry in entries.filter_entry(|entry| !caches.iter().any(|cache| entry.path().starts_with(cache))) {
            let path = entry?.into_path();
            if !caches.iter().any(|cache| cache.starts_with(&path)) {
                paths.push(path.strip_prefix(&worktree.folder)?.to_owned());
            }
        }
    }
    Ok(paths)
}

impl SetupOutputs {
    pub fn list(worktree: &Worktree, caches: &[String]) -> Result<Self> {
        let stamped = |path: PathBuf| Some((path.to_string_lossy().into_owned(), worktree.stamp(&path)?));
        Ok(Self(untracked_paths(worktree, caches)?.into_iter().filter_map(stamped).collect()))
    }

    /// Removes every other untracked file. Returns false, and removes none, if one of these has changed or is gone.
    pub fn restore(&self, worktree: &Worktree, caches: &[String]) -> Result<bool> {
        if self.0.iter().any(|(path, stamp)| worktree.stamp(path.as_ref()) != Some(*stamp)) {
            return Ok(false);
        }
        let is_output = |path: &PathBuf| self.0.contains_key(&*path.to_string_lossy());
        let (outputs, others): (Vec<_>, Vec<_>) = untracked_paths(worktree, caches)?.into_iter().partition(is_output);
        // Fewer are found if the commit tracks one of them, or a check has put a link in place of a folder.
        if outputs.len() < self.0.len() {
            return Ok(false);
        }
        for path in others {
            files::remove(&worktree.folder.join(path))?;
        }
        Ok(true)
    }
}
