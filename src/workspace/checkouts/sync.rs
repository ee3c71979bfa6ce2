//! The work of a sync: a merge of commits from outside the goal.
//!
//! Unlike a task's own conflicts, these are left in the files as git's markers. If a file got one side's version, an
//! agent that did nothing would undo the other side's work unnoticed.

use std::path::PathBuf;

use anyhow::Result;

use super::conflicts::ConflictingChange;
use super::prepare::PreparedWorktree;
use super::worktrees::Worktrees;
use crate::model::TaskId;
use crate::workspace::git;
use crate::workspace::repository::Repository;

/// Our merges name each side by its commit's id, which tells their markers from those in a file that is about git.
const MARKER: &str = "^(<{7,}|>{7,}) [0-9a-f]{40}";

impl Repository {
    /// A commit that contains both, and the paths that conflict in it.
    pub fn combine(&self, ours: &str, theirs: &str) -> Result<(String, Vec<PathBuf>)> {
        for (earlier, later) in [(theirs, ours), (ours, theirs)] {
            if self.is_ancestor(earlier, later)? {
                return Ok((later.to_owned(), Vec::new()));
            }
        }
        let (tree, conflicts) = self.merge(ours, theirs)?;
        Ok((self.commit(&tree, &[ours, theirs], "Merge, with any conflicts unresolved\n")?, conflicts))
    }

    /// The files of `tree` with conflict markers that neither of its `parents` has.
    pub fn files_with_markers(&self, tree: &str, parents: [&str; 2]) -> Result<Vec<String>> {
        let differing = |parent| {
            self.git().bytes(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", "-G", MARKER, parent, tree])
        };
        let (first, second) = (differing(parents[0])?, differing(parents[1])?);
        let in_both = git::fields(&first).filter(|name| git::fields(&second).any(|other| other == *name));
        Ok(in_both.map(|name| self.shown(&git::path(name))).collect())
    }
}

impl Worktrees {
    /// Prepares the worktree of a sync, with its work so far, `tip` and `incoming` all merged.
    pub fn prepare_sync(&self, task: &TaskId, tip: &str, incoming: &str) -> Result<PreparedWorktree> {
        let repository = &self.repository;
        let Ok(saved) = self.save(task) else { return self.prepare_on_tip(task, tip) };
        let mut unresolved = self.conflicting_changes(task)?;
        let (on_tip, earlier_conflicts) = repository.combine(tip, saved.as_deref().unwrap_or(tip))?;
        let (commit, conflicts) = repository.combine(&on_tip, incoming)?;
        for path in earlier_conflicts.into_iter().chain(conflicts) {
            unresolved.push(ConflictingChange::in_place(repository, path, &commit));
        }
        // The note comes first, since the conflicts cannot be found again once the branch has moved.
        self.find_or_add(Some(task), &commit)?;
        self.write_conflicting_changes(task, &unresolved)?;
        let prepared = self.prepare_at(task, &commit)?;
        self.write_conflicting_changes(task, &unresolved)?;
        Ok(prepared)
    }
}
