//! A goal's worktrees that are not where they would be made now: the project was moved or copied in the middle of the
//! goal, or `worktree_folder` was changed. Git's records still say where they are.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::worktree::Worktree;
use super::worktrees::{LANE, Worktrees};
use crate::model::GoalId;
use crate::workspace::git;
use crate::workspace::repository::Repository;

/// A lane lasts as long as its goal, and no worktree of the user's has its name.
fn lanes<'a>(repository: &'a Repository, goal: &GoalId) -> Result<Vec<Worktree<'a>>> {
    let name = Path::new(&goal.ref_name()).join(LANE);
    Ok(Worktree::all(repository)?.into_iter().filter(|worktree| worktree.folder.ends_with(&name)).collect())
}

/// A copy of a project has the records of the original's worktrees, but those still lead to the original.
fn is_ours(worktree: &Worktree) -> bool {
    let link = fs::read(worktree.folder.join(".git")).unwrap_or_default();
    link.strip_prefix(b"gitdir: ").is_some_and(|named| {
        let real = |path: &Path| path.canonicalize().ok();
        let theirs = real(&worktree.folder.join(git::path(named.trim_ascii_end())));
        theirs.is_none() || theirs == real(&worktree.records)
    })
}

/// A goal keeps its worktrees where it began them, since what is installed in one may hold its path.
pub fn earlier_home(repository: &Repository, goal: &GoalId) -> Result<Option<PathBuf>> {
    let lane = lanes(repository, goal)?.into_iter().find(is_ours);
    Ok(lane.and_then(|lane| Some(lane.folder.parent()?.parent()?.to_owned())))
}

impl Worktrees {
    /// Drops this repository's records of another copy's worktrees, which would keep the tasks' branches checked out.
    pub fn forget_strays(&self) -> Result<()> {
        let is_foreign = |lane: &Worktree| lane.folder != self.lane_folder() && !is_ours(lane);
        for lane in lanes(&self.repository, &self.goal)?.into_iter().filter(is_foreign) {
            let is_beside =
                |other: &Worktree| other.folder != lane.folder && other.folder.parent() == lane.folder.parent();
            Worktree::all(&self.repository)?.into_iter().filter(is_beside).try_for_each(Worktree::remove_records)?;
            lane.remove_records()?;
        }
        Ok(())
    }
}
