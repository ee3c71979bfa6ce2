//! Puts a task's work on the tip as one commit, and looks that commit over. The branch itself does not move here.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::checkouts::worktrees::Worktrees;
use crate::model::{Candidate, ExitReason, GoalId, Scope, TaskId, TestGuard};
use crate::secrets::Secrets;

/// More would only swell the log.
const MAX_NAMED_FILES: usize = 100;

/// What a task's work is judged by, and what its commit says.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rules {
    pub message: String,
    pub scope: Scope,
    pub may_change_tests: Scope,
    /// Its own and the goal's.
    pub checks: Vec<String>,
}

/// Ends each commit's message. It survives a rebase and most squashes, so a later goal can still find the work.
pub fn trailer(goal: &GoalId, task: &TaskId) -> String {
    format!("Aos-Task: {}/{}", goal.ref_name(), task.ref_name())
}

impl Worktrees {
    /// The inner error is the work's own fault. With no `work`, it is whatever the task's worktree holds.
    pub fn merge(
        &self,
        task: &TaskId,
        onto: &str,
        work: Option<&str>,
        rules: &Rules,
        secrets: &Secrets,
        warnings: &mut Vec<String>,
    ) -> Result<Result<Candidate, ExitReason>> {
        let (repository, saved) = (&self.repository, self.save(task)?);
        let nothing = Candidate { onto: onto.to_owned(), commit: onto.to_owned(), ..Candidate::default() };
        let Some(work) = work.or(saved.as_deref()) else { return Ok(Ok(nothing)) };
        let (tree, conflicts) = repository.merge(onto, work)?;
        if !conflicts.is_empty() {
            let shown = conflicts
                .iter()
                .take(MAX_NAMED_FILES)
                .map(|path| repository.seen_from_workdir(path).display().to_string());
            return Ok(Err(ExitReason::Conflict { files: shown.collect() }));
        }
        let (tree, changes) = self.without_what_we_brought(task, onto, tree)?;
        let mut outside = changes.outside(&rules.scope)?;
        if !outside.is_empty() {
            outside.truncate(MAX_NAMED_FILES);
            return Ok(Err(ExitReason::OutOfScope { files: outside }));
        }
        let mut candidate = Candidate {
            files: changes.files.len(),
            added_lines: changes.added_lines,
            removed_lines: changes.removed_lines,
            ..nothing
        };
        if candidate.files > 0 {
            let message = format!("{}\n\n{}\n", rules.message.trim(), trailer(&self.goal, task));
            candidate.commit = repository.commit_for_keeps(&tree, &[onto], &message, warnings)?;
        }
        candidate.suspicions = changes.added_secrets(secrets)?;
        if self.settings.test_guard != TestGuard::Off {
            let mut found = changes.suspicions(&rules.checks, &rules.may_change_tests)?;
            // A finding may quote the code.
            found.iter_mut().for_each(|suspicion| suspicion.detail = secrets.mask(&suspicion.detail));
            candidate.suspicions.extend(found);
        }
        // A worktree that was edited after its work was fixed keeps those edits, on its own branch.
        if saved.as_deref() == Some(work) {
            self.follow(task, &candidate.commit)?;
        }
        Ok(Ok(candidate))
    }

    /// An agent's own commits may hold caches, and what `setup` wrote.
    fn without_what_we_brought(&self, task: &TaskId, onto: &str, tree: String) -> Result<(String, Changes<'_>)> {
        let (changes, worktree) = (Changes::between(&self.repository, onto, &tree)?, self.find(Some(task))?);
        let is_litter = worktree.as_ref().map(|worktree| worktree.litter()).transpose()?;
        let is_furnished = self.furnished(worktree.as_ref())?;
        // Git takes a new `.env` for a deleted `.env.example` under another name.
        let added = changes.files.iter().filter_map(|file| {
            let path = &file.after.as_ref()?.path;
            file.before.as_ref().is_none_or(|before| before.path != *path).then_some(path)
        });
        let is_ours =
            |path: &&PathBuf| is_furnished(path) || is_litter.as_ref().is_some_and(|is_litter| is_litter(path));
        let ours: Vec<PathBuf> = added.filter(is_ours).cloned().collect();
        if ours.is_empty() {
            return Ok((tree, changes));
        }
        let tree = self.repository.restore(&tree, &ours, onto)?;
        Changes::between(&self.repository, onto, &tree).map(|changes| (tree, changes))
    }

    /// Reviewers then see the very commit that is checked, and git keeps it for as long as it waits.
    fn follow(&self, task: &TaskId, commit: &str) -> Result<()> {
        let branch = self.work_branch(task);
        match self.find(Some(task))? {
            // A merge that was cut short left it so, and it is made again from the branch.
            Some(worktree) if worktree.whole_for()?.is_none() => self.repository.move_branch(&branch, commit, None),
            Some(worktree) => worktree.put(Some(&branch), commit).and_then(|()| worktree.mark_whole(&branch)),
            None if self
                .in_turn(|| self.repository.branch(&branch))?
                .is_some_and(|found| found.checked_out_in.is_some()) =>
            {
                Ok(())
            }
            None => self.repository.move_branch(&branch, commit, None),
        }
    }
}
