//! A goal's worktrees that are not where they would be made now: the project was moved or copied in the middle of the
//! goal, or `worktree_folder` was changed. Git's records still say where they are.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::worktree::{CHECK_WORKTREE, Worktree};
use crate::model::GoalId;
use crate::workspace::git;
use crate::workspace::repository::Repository;

/// The goal's check worktree number one, for each copy of the project in git's records. It lasts as long as the goal and
/// has a name that only aos uses, so it shows where the goal's other worktrees are.
fn first_check_worktrees<'a>(repository: &'a Repository, goal: &GoalId) -> Result<Vec<Worktree<'a>>> {
    let name = Path::new(&goal.ref_name()).join(CHECK_WORKTREE);
    Ok(Worktree::all(repository)?.into_iter().filter(|worktree| worktree.folder.ends_with(&name)).collect())
}

/// Whether the worktree's `.git` file points back to this repository. A copy of a project has git's records of the
/// original's worktrees, but their `.git` files point to the original.
fn belongs_to_this_copy(worktree: &Worktree) -> bool {
    let link = fs::read(worktree.folder.join(".git")).unwrap_or_default();
    link.strip_prefix(b"gitdir: ").is_some_and(|named| {
        let real = |path: &Path| path.canonicalize().ok();
        let target = real(&worktree.folder.join(git::path(named.trim_ascii_end())));
        // The target is gone if the project was moved rather than copied.
        target.is_none() || target == real(&worktree.git_dir)
    })
}

/// Where the goal's worktrees were first made. They stay there, since installed packages may contain their paths.
pub fn earlier_storage_folder(repository: &Repository, goal: &GoalId) -> Result<Option<PathBuf>> {
    let found = first_check_worktrees(repository, goal)?.into_iter().find(belongs_to_this_copy);
    // Its path is STORAGE/GOAL/NAME.
    Ok(found.and_then(|worktree| Some(worktree.folder.parent()?.parent()?.to_owned())))
}

/// Drops this repository's records of another copy's worktrees, which would keep the tasks' branches checked out.
/// `own_folder` is where this copy has its first check worktree.
pub fn forget_foreign_worktrees(repository: &Repository, goal: &GoalId, own_folder: &Path) -> Result<()> {
    let is_foreign = |worktree: &Worktree| worktree.folder != own_folder && !belongs_to_this_copy(worktree);
    for foreign in first_check_worktrees(repository, goal)?.into_iter().filter(is_foreign) {
        for other in Worktree::all(repository)? {
            if other.folder != foreign.folder && other.folder.parent() == foreign.folder.parent() {
                other.remove_git_dir()?;
            }
        }
        // This goes last, so that a run which is interrupted can find the others again.
        foreign.remove_git_dir()?;
    }
    Ok(())
}
