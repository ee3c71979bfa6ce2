//! Prepares the merge worktree, where `setup` and the checks run on exactly the commit that is to be merged.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::prepare::PreparedWorktree;
use super::provision;
use super::worktrees::Worktrees;
use crate::store::files;
use crate::workspace::git;

impl Worktrees {
    /// Checks out `commit`. Nothing is left of any other commit's checks, apart from the caches.
    pub fn prepare_merge_worktree(&self, commit: &str) -> Result<PreparedWorktree> {
        let was_used = self.merge_folder().exists();
        let prepared = self.reset_merge_worktree(commit);
        // A check can leave files that we may not delete, such as those that a container wrote as root.
        if was_used && (prepared.is_err() || self.is_merge_worktree_damaged()?) {
            self.discard_merge_worktree()?;
            return self.reset_merge_worktree(commit);
        }
        prepared
    }

    pub fn finish_merge_worktree_setup(&self, commit: &str) -> Result<()> {
        self.existing(None)?.mark_ready(&self.setup_key(commit))
    }

    /// Everything that the result of `setup` depends on. While this stays the same, `setup` need not run again.
    fn setup_key(&self, commit: &str) -> String {
        format!("{commit} {:?} {}", self.settings.setup, provision::stamp(&self.repository, &self.settings.copy))
    }

    fn reset_merge_worktree(&self, commit: &str) -> Result<PreparedWorktree> {
        let worktree = self.find_or_add(None, commit)?;
        let key = self.setup_key(commit);
        let is_set_up = worktree.ready_for()?.as_ref() == Some(&key);
        worktree.check_out(None, commit)?;
        if is_set_up {
            worktree.mark_ready(&key)?;
            return Ok(PreparedWorktree::without_setup(&worktree, commit));
        }
        // `-x` removes ignored files too, and a second `--force` removes nested repositories.
        self.remove_untracked(&worktree, &["--force", "-x"])?;
        self.provision(&worktree, commit)
    }

    /// Whether a check has left something that neither a checkout nor `git clean` undoes: files that git is told to
    /// skip, or a repository inside a tracked folder.
    fn is_merge_worktree_damaged(&self) -> Result<bool> {
        let worktree = self.existing(None)?;
        let mut skips_files = false;
        let mut folders = HashSet::new();
        for entry in git::fields(&worktree.git().bytes(&["ls-files", "-z", "-v"])?) {
            // `H` is the status of an ordinary tracked file.
            skips_files |= entry[0] != b'H';
            let path = git::path(entry.get(2..).unwrap_or_default());
            folders.extend(path.ancestors().skip(1).map(Path::to_owned));
        }
        folders.remove(Path::new(""));
        let has_repository = folders.iter().any(|folder| worktree.folder.join(folder).join(".git").exists());
        Ok(has_repository || (skips_files && !self.repository.is_partial()?))
    }

    /// Deletes the merge worktree, which never has unsaved work. If that fails, it is renamed, and `aos clean` lists
    /// it.
    fn discard_merge_worktree(&self) -> Result<()> {
        let Some(worktree) = self.find(None)? else { return Ok(()) };
        if self.remove(worktree).is_ok() {
            return Ok(());
        }
        let folder = self.merge_folder();
        std::fs::rename(&folder, files::unused_path(&self.goal_folder(), "_undeletable"))
            .with_context(|| files::cannot("move", &folder))
    }
}
