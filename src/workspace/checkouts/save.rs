//! Commits what a task's worktree holds, on top of any commits of the agent's own.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::worktree::{Change, OnDisk, Worktree};
use super::worktrees::Worktrees;
use super::{case_renames, submodules};
use crate::model::TaskId;
use crate::model::text::listed;
use crate::store::files;
use crate::workspace::git;

impl Worktrees {
    /// Returns where the task's branch is afterwards, if it has one.
    pub fn save(&self, task: &TaskId) -> Result<Option<String>> {
        let branch = self.work_branch(task);
        let Some(worktree) = self.find_whole(task)? else {
            return self.repository.resolve(&format!("refs/heads/{branch}"));
        };
        worktree.clear_unfinished()?;
        files::grant_to_folders(&worktree.folder, files::READ);
        let mut head = match worktree.git().answer(&["rev-parse", "--verify", "--quiet", "HEAD"])? {
            Some(head) => head,
            None => self.repository.resolve(&branch)?.context("the worktree's branch is gone")?,
        };
        if !worktree.records.join("index").exists() {
            worktree.git().bytes(&["read-tree", &head])?;
        }
        let is_furnished = self.furnished(Some(&worktree))?;
        if !self.settings.copy.is_empty() {
            head = self.remove_from_history(&worktree, &branch, head, &is_furnished)?;
        }
        case_renames::follow_disk(&worktree, &head)?;
        let (changes, is_litter) = (worktree.changes()?, worktree.litter()?);
        let mut saved = head.clone();
        let mut nested = Vec::new();
        if !changes.is_empty() {
            nested = stage(&worktree, changes, |path| is_furnished(path) || is_litter(path))?;
            let tree = worktree.git().text(&["write-tree"])?;
            if tree != self.repository.tree_of(&head)? {
                saved = self.repository.commit(&tree, &[&head], "Work so far\n")?;
            }
        }
        worktree.attach(Some(&branch), &saved)?;
        let shown = |path: &PathBuf| self.repository.seen_from_workdir(path).display().to_string();
        ensure!(
            nested.is_empty(),
            "{} is a git repository of its own, so its files cannot be committed; remove its .git",
            listed(nested.iter().map(shown))
        );
        submodules::refuse_changes(&worktree)?;
        self.keep_left_out(task, &worktree)?;
        Ok(Some(saved))
    }

    /// Makes the agent's own commits again without the files that we brought, such as `.env`. Returns the new head.
    fn remove_from_history(
        &self,
        worktree: &Worktree,
        branch: &str,
        head: String,
        is_furnished: &impl Fn(&Path) -> bool,
    ) -> Result<String> {
        let repository = &self.repository;
        let Some(tip) = repository.resolve(&format!("refs/heads/{}", self.goal.branch()))? else { return Ok(head) };
        let range = ["rev-list", "--topo-order", "--reverse", "--parents", &head, "--not", &tip];
        let commits = repository.git().bytes(&range)?;
        let listing =
            ["diff-tree", "--stdin", "--no-commit-id", "--root", "-r", "-c", "-z", "--name-only", "--diff-filter=A"];
        let added = repository.git().fed(&commits)?.bytes(&listing)?;
        let unwanted: BTreeSet<PathBuf> =
            git::fields(&added).map(git::path).filter(|path| is_furnished(path)).collect();
        if unwanted.is_empty() {
            return Ok(head);
        }
        let unwanted = Vec::from_iter(unwanted);
        let mut replaced: HashMap<&str, String> = HashMap::new();
        for line in str::from_utf8(&commits)?.lines() {
            let (commit, parents) = line.split_once(' ').unwrap_or((line, ""));
            let old_tree = repository.tree_of(commit)?;
            let tree = repository.restore(&old_tree, &unwanted, &tip)?;
            if tree == old_tree && !parents.split(' ').any(|parent| replaced.contains_key(parent)) {
                continue;
            }
            let parents = parents.split_whitespace().map(|parent| replaced.get(parent).map_or(parent, String::as_str));
            let message = repository.git().text(&["rev-list", "-1", "--no-commit-header", "--format=%B", commit])?;
            let new = repository.commit(&tree, &parents.collect::<Vec<_>>(), &format!("{message}\n"))?;
            replaced.insert(commit, new);
        }
        let head = replaced.remove(head.as_str()).unwrap_or(head);
        // The index goes first: if this is cut short, the old head shows that it has to be done again.
        let reset = ["reset", "--quiet", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul", &head];
        worktree.git().fed(&git::path_list(&unwanted))?.bytes(&reset)?;
        worktree.attach(Some(branch), &head)?;
        worktree.git().bytes(&["reflog", "expire", "--expire=all", "HEAD", &format!("refs/heads/{branch}")])?;
        Ok(head)
    }
}

/// Brings the index up to date, less the new files that `is_ours` picks. Returns the repositories that it could not add.
fn stage(worktree: &Worktree, changes: Vec<Change>, is_ours: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let (mut removed, mut added, mut nested) = (Vec::new(), Vec::new(), Vec::new());
    for Change { path, on_disk, is_new } in changes {
        match on_disk {
            OnDisk::Untracked if is_ours(&path) => {}
            _ if is_new && is_ours(&path) => removed.push(path),
            OnDisk::Deleted => removed.push(path),
            OnDisk::AsStaged => {}
            // Git lists a whole folder only where that is a repository.
            OnDisk::Untracked if path.as_os_str().as_encoded_bytes().ends_with(b"/") => nested.push(path),
            OnDisk::Untracked | OnDisk::Modified => {
                files::grant(&worktree.folder.join(&path), 0o400);
                added.push(path);
            }
        }
    }
    for (paths, options) in [(removed, &["--force-remove"][..]), (added, &["--add", "--remove", "--replace"])] {
        if !paths.is_empty() {
            let arguments = [&["update-index"], options, &["-z", "--stdin"]].concat();
            worktree.git().fed(&git::path_list(&paths))?.bytes(&arguments)?;
        }
    }
    Ok(nested)
}
