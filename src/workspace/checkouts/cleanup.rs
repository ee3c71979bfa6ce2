//! Moves the goal's branch, and puts finished work away. Nothing here deletes unmerged work unless a person asks.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::worktree::Worktree;
use super::worktrees::Worktrees;
use crate::model::{Cleanup, TaskId, short_commit};
use crate::store::files;
use crate::workspace::repository::BranchRef;

/// A task's branch, or worktree, or both, or the files of its agent that git ignored.
pub struct StaleWorktree {
    pub name: String,
    pub is_merged: bool,
    branch: Option<BranchRef>,
    folder: PathBuf,
}

impl Worktrees {
    pub fn are_left(&self) -> bool {
        self.goal_folder().exists()
    }

    /// Returns where the branch is afterwards.
    pub fn tidy(&self, tidy: &Cleanup, warnings: &mut Vec<String>) -> Result<String> {
        self.in_turn(|| self.forget_strays())?;
        let published = self.publish(tidy);
        for task in &tidy.tasks {
            if let Err(error) = self.put_away(task, published.as_deref().ok()) {
                let folder = self.folder(Some(task))?;
                warnings.push(format!("the worktree of {task} stays in {}: {error:#}", folder.display()));
            }
            // An agent that was lost with its supervisor has had its work saved only now.
            warnings.extend(self.left_out(task).map(|files| files.warning()));
        }
        // While the ref trails, it is the lane that keeps git from collecting the tip.
        let published = published?;
        if tidy.closes {
            let removed = self.find(None)?.map_or(Ok(()), |lane| self.remove(lane));
            warnings.extend(removed.err().map(|error| format!("a worktree stays: {error:#}")));
            let _ = (fs::remove_dir(self.goal_folder()), fs::remove_dir(&self.home));
        }
        Ok(published)
    }

    /// Leaves nothing of a goal that has only looked at `tip`. A branch that has moved since is someone else's.
    pub fn abandon(&self, tip: Option<&str>) -> Result<()> {
        self.find(None)?.map_or(Ok(()), |lane| self.remove(lane))?;
        let _ = (fs::remove_dir(self.goal_folder()), fs::remove_dir(&self.home));
        let branch = self.in_turn(|| self.repository.branch(&self.goal.branch()))?;
        let untouched = branch.filter(|branch| Some(&*branch.commit) == tip && branch.checked_out_in.is_none());
        untouched.iter().try_for_each(|branch| self.repository.delete_branch(branch))
    }

    fn publish(&self, Cleanup { tip, adopts, .. }: &Cleanup) -> Result<String> {
        let (repository, name) = (&self.repository, self.goal.branch());
        let Some(found) = self.in_turn(|| repository.branch(&name))? else {
            return repository.move_branch(&name, tip, Some("")).map(|()| tip.clone());
        };
        let (theirs, ours) = (short_commit(&found.commit), short_commit(tip));
        match found.checked_out_in {
            _ if found.commit == *tip => {}
            _ if repository.is_ancestor(tip, &found.commit)? => match adopts {
                true => return Ok(found.commit),
                false => bail!(
                    "{name} has commits that aos did not check, up to {theirs}. If they are not yours, drop them with `git branch -f {name} {ours}`"
                ),
            },
            _ if !repository.is_ancestor(&found.commit, tip)? => bail!(
                "{name} was moved to {theirs} by someone else, while the checked work went on to {ours}. Merge {ours} into it, or \
                 rename it with `git branch -m`"
            ),
            Some(folder) => bail!(
                "{name} cannot move on to {ours} while it is checked out in {}. `git merge --ff-only {ours}` there moves it, and \
                 `git switch --detach` frees it",
                folder.display()
            ),
            None => repository.move_branch(&name, tip, Some(&found.commit))?,
        }
        Ok(tip.clone())
    }

    /// Its branch goes too, if `published` holds all of it.
    fn put_away(&self, task: &TaskId, published: Option<&str>) -> Result<()> {
        self.save(task)?;
        self.evict(task)?;
        let branch = self.in_turn(|| self.repository.branch(&self.work_branch(task)))?;
        match branch.filter(|branch| branch.checked_out_in.is_none()).zip(published) {
            Some((branch, published)) if self.repository.is_ancestor(&branch.commit, published)? => {
                self.repository.delete_branch(&branch)
            }
            _ => Ok(()),
        }
    }

    /// What the goal has left, apart from its own branch. One that a person has checked out is theirs.
    pub fn remnants(&self) -> Result<Vec<StaleWorktree>> {
        let (prefix, goal_branch) = (self.goal.work_branches(), format!("refs/heads/{}", self.goal.branch()));
        // The person may have merged the goal's branch, and deleted it.
        let tip = self.repository.resolve(&goal_branch)?;
        let mut remnants = Vec::new();
        for branch in self.repository.branches(&prefix)? {
            let folder = self.folder_named(branch.name.strip_prefix(&prefix).unwrap_or_default())?;
            if branch.checked_out_in.as_ref().is_none_or(|place| *place == folder) {
                let is_merged = match &tip {
                    Some(tip) if !folder.exists() => self.repository.is_ancestor(&branch.commit, tip)?,
                    _ => false,
                };
                remnants.push(StaleWorktree { name: branch.name.clone(), is_merged, branch: Some(branch), folder });
            }
        }
        for folder in [files::entries(&self.goal_folder())?, files::entries(&self.left_out_of_goal())?].concat() {
            if remnants.iter().all(|known| known.folder != folder) {
                remnants.push(StaleWorktree {
                    name: folder.display().to_string(),
                    is_merged: false,
                    branch: None,
                    folder,
                });
            }
        }
        Ok(remnants)
    }

    pub fn is_of(&self, remnant: &StaleWorktree, task: &TaskId) -> bool {
        remnant.folder == self.left_out_of(task) || self.folder(Some(task)).is_ok_and(|folder| folder == remnant.folder)
    }

    pub fn discard(&self, remnant: &StaleWorktree) -> Result<()> {
        match Worktree::find(&self.repository, &remnant.folder)? {
            Some(worktree) => self.remove(worktree)?,
            None => drop(files::remove(&remnant.folder)?),
        }
        self.remove_empty_folders_above(&remnant.folder);
        remnant.branch.iter().try_for_each(|branch| self.repository.delete_branch(branch))
    }

    /// Returns whether there were any.
    pub fn discard_caches(&self) -> Result<bool> {
        let removed = files::remove(&self.home.join("_cache"))?;
        let _ = fs::remove_dir(&self.home);
        Ok(removed)
    }
}
