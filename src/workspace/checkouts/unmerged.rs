//! The changes of a task that is still at work, read without disturbing it.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::worktree::OnDisk;
use super::worktrees::Worktrees;
use crate::model::TaskId;
use crate::workspace::{changes, git};

impl Worktrees {
    pub fn patch(&self, before: &str, after: &str) -> Result<Vec<u8>> {
        changes::patch(&self.repository, before, after, &[])
    }

    /// Where the task's worktree is, if it has one.
    pub fn workdir_of(&self, task: &TaskId) -> Option<PathBuf> {
        self.find(Some(task)).ok()?.map(|worktree| worktree.workdir()).filter(|folder| folder.is_dir())
    }

    /// What the task has that `tip` lacks, committed or not. `None` if it has no branch.
    pub fn unmerged_patch(&self, task: &TaskId, tip: &str) -> Result<Option<Vec<u8>>> {
        let Some(work) = self.repository.resolve(&format!("refs/heads/{}", self.work_branch(task)))? else {
            return Ok(None);
        };
        let began_on = self.repository.merge_base(tip, &work)?.unwrap_or_else(|| tip.to_owned());
        let Some(worktree) = self.find_whole(task)? else {
            return self.patch(&began_on, &work).map(Some);
        };
        // New files show only once an index knows of them, so a copy of the agent's is told.
        let (scratch, is_litter) = (tempfile::tempdir()?, worktree.litter()?);
        let index = scratch.path().join("index");
        fs::copy(worktree.records.join("index"), &index)?;
        fs::File::open(&index)?.set_modified(worktree.records.join("index").metadata()?.modified()?)?;
        let git = || worktree.git().with("GIT_INDEX_FILE", &index);
        let is_furnished = self.furnished(Some(&worktree))?;
        let is_work = |path: &PathBuf| !is_furnished(path) && !is_litter(path) && !worktree.folder.join(path).is_dir();
        let untracked = worktree.changes()?.into_iter().filter(|change| change.on_disk == OnDisk::Untracked);
        let mut new: Vec<PathBuf> = untracked.map(|change| change.path).filter(is_work).collect();
        let add = ["add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"];
        while !new.is_empty() {
            let Err(error) = git().fed(&git::path_list(&new))?.bytes(&add) else { break };
            // A file that the agent has removed meanwhile fails this, and the rest is still worth showing.
            let before = new.len();
            new.retain(|path| worktree.folder.join(path).symlink_metadata().is_ok());
            if new.len() == before {
                return Err(error);
            }
        }
        // The agent may have staged a file that was copied in, such as `.env`.
        let added = git().bytes(&["diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", &began_on])?;
        let copied: Vec<PathBuf> = git::fields(&added).map(git::path).filter(|path| is_furnished(path)).collect();
        git().fed(&git::path_list(&copied))?.bytes(&["update-index", "--force-remove", "-z", "--stdin"])?;
        git().bytes(&["diff-index", "--patch", "--find-renames", "--ignore-submodules=dirty", &began_on]).map(Some)
    }
}
