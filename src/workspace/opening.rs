//! Looks the repository over before a goal's branch is begun, and says why if it cannot be.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::checkouts::worktrees::Worktrees;
use super::git::{self, Git};
use super::merge::trailer;
use super::repository::Repository;
use crate::model::text::{counted, listed};
use crate::model::{Merge, TaskId, short_commit};

/// The first with `merge-tree --write-tree`, which merges without a checkout.
const OLDEST_GIT: (u32, u32) = (2, 38);

/// What the goal has done already.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Past {
    /// Tasks from an earlier goal, whose work the base must hold.
    pub carried: Vec<(TaskId, Merge)>,
    /// Done, with no merge on record.
    pub done: Vec<TaskId>,
}

pub fn check_git(folder: &Path) -> Result<()> {
    let said = Git::at(folder).text(&["version"]).context("worktrees need git")?;
    let mut numbers = said.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    let (major, minor) = OLDEST_GIT;
    ensure!(
        numbers.next().zip(numbers.next()) >= Some(OLDEST_GIT),
        "worktrees need git {major}.{minor} or later, and this is {said}"
    );
    Ok(())
}

impl Repository {
    pub fn check_folder(&self) -> Result<()> {
        let is_ignored = || Git::at(&self.top.join(&self.prefix)).succeeds(&["check-ignore", "--quiet", "."]);
        ensure!(
            self.prefix.as_os_str().is_empty() || !is_ignored()?,
            "the repository in {} ignores this folder, so worktrees need a `git init` here",
            self.top.display()
        );
        Ok(())
    }
}

impl Worktrees {
    /// Returns the base and the tip. `ours` are paths that are no work of the user's.
    pub fn open(
        &self,
        base: Option<&str>,
        past: &Past,
        ours: &[PathBuf],
        warnings: &mut Vec<String>,
    ) -> Result<(String, String)> {
        let (repository, name) = (&self.repository, self.goal.branch());
        self.check_fitness()?;
        let base = match repository.resolve(base.unwrap_or("HEAD"))? {
            Some(commit) => commit,
            None if base.is_some() => {
                bail!("the base {} is not in the repository", short_commit(base.unwrap_or_default()))
            }
            None => repository.commit_for_keeps(
                &repository.git().text(&["mktree"])?,
                &[],
                "Start from nothing\n",
                warnings,
            )?,
        };
        // A key that cannot sign unattended is better heard of now.
        repository.commit_for_keeps(&repository.tree_of(&base)?, &[], "Try signing\n", warnings)?;
        warnings.dedup();
        warnings.extend(self.uncommitted(ours)?);
        if repository.is_partial()? && repository.is_set("core.sparseCheckout")? {
            warnings.push("in this partial clone, agents and checks see only what your sparse checkout holds".into());
        }
        let Some(found) = repository.branch(&name)? else {
            return self.check_carried(&base, past).map(|()| (base.clone(), base));
        };
        // Only a log that was rebuilt from the JSON files knows of done work and not of its branch.
        ensure!(
            !past.done.is_empty() || found.commit == base,
            "the branch {name} exists already; rename it with `git branch -m`"
        );
        for task in &past.done {
            let work = self.work_branch(task);
            if repository.resolve(&work)?.is_some() && !repository.is_ancestor(&work, &found.commit)? {
                warnings.push(format!("{task} is done, but {name} lacks work of its own branch, {work}"));
            }
        }
        Ok((repository.merge_base(&base, &found.commit)?.unwrap_or(base), found.commit))
    }

    pub fn check_fitness(&self) -> Result<()> {
        let repository = &self.repository;
        ensure!(
            !self.home.starts_with(&repository.top),
            "worktrees would lie inside the project, in {}; set `worktree_folder` in the config",
            self.home.display()
        );
        repository.check_folder()?;
        for name in ["aos", "aos-work"] {
            let is_taken = repository.resolve(&format!("refs/heads/{name}"))?.is_some();
            ensure!(!is_taken, "git allows no {name}/… while there is a branch {name}; rename it with `git branch -m`");
        }
        Ok(())
    }

    /// In words, the user's own changes that no agent will see.
    pub fn uncommitted(&self, ours: &[PathBuf]) -> Result<Option<String>> {
        let repository = &self.repository;
        let printed =
            repository.git().bytes(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"])?;
        let is_furnished = self.furnished(None)?;
        let is_theirs = |(path, is_untracked): &(PathBuf, bool)| {
            let is_copied = *is_untracked && is_furnished(path);
            !is_copied && !ours.iter().any(|own| repository.top.join(path).starts_with(own))
        };
        let changes = git::fields(&printed).filter_map(|entry| Some((git::path(entry.get(3..)?), entry[0] == b'?')));
        let files: Vec<String> = changes
            .filter(is_theirs)
            .map(|(path, _)| repository.seen_from_workdir(&path).display().to_string())
            .collect();
        const LATER: &str = "Nor will they see a later commit of yours, unless it is on the goal's branch";
        let (count, names) = (counted(files.len(), "uncommitted change"), listed(&files));
        Ok((!files.is_empty()).then(|| format!("the agents will not see your {count}: {names}. {LATER}")))
    }

    /// Whether a file of the user's is missing from `commit`. One that git ignores is for `setup` or `copy` to bring.
    pub fn lacks(&self, commit: &str, path: &str) -> Result<bool> {
        let (repository, path) = (&self.repository, self.repository.prefix.join(path));
        let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let listing = ["ls-tree".as_ref(), commit.as_ref(), "--".as_ref(), path.as_os_str()];
        let is_there = !repository.git().bytes(&listing)?.is_empty();
        // Git cannot be asked about a path in a submodule or behind a link.
        let is_elsewhere = |above: &Path| {
            let folder = repository.top.join(above);
            !above.as_os_str().is_empty() && (folder.is_symlink() || folder.join(".git").exists())
        };
        if is_there || path.ancestors().skip(1).any(is_elsewhere) {
            return Ok(false);
        }
        // This command refuses literal pathspecs.
        let git = repository.git().with("GIT_LITERAL_PATHSPECS", "0");
        let is_ignored = || git.succeeds(&["check-ignore", "--quiet", "--", &path.to_string_lossy()]);
        Ok(!self.furnished(None)?(&path) && !is_ignored()?)
    }

    fn check_carried(&self, base: &str, past: &Past) -> Result<()> {
        let mut unmatched: Vec<&(TaskId, Merge)> = Vec::new();
        let mut holders = vec![base.to_owned()];
        // After a squash, only a goal's last commit still matches the base. Those below it are in that one.
        for carried @ (task, merge) in &past.carried {
            if self.holds(base, task, merge)? {
                holders.push(merge.work.commit.clone());
            } else {
                unmatched.push(carried);
            }
        }
        let mut lacking = Vec::new();
        for carried @ (_, merge) in unmatched {
            if !self.is_below_any(&merge.work.commit, &holders)? {
                lacking.push(carried);
            }
        }
        let Some((_, merge)) = lacking.last() else { return Ok(()) };
        let (tasks, branch) = (listed(lacking.iter().map(|(task, _)| task)), merge.goal.branch());
        bail!(
            "the base {} lacks the work of {tasks}, done in an earlier goal. Take it in with `git merge {branch}`, build on it with \
             `aos run --base {branch}`, or run the plan with `--new --fresh` to do it again",
            short_commit(base)
        )
    }

    /// Git collects an earlier goal's commits some time after its branch is deleted, so any of these may be gone.
    fn is_below_any(&self, commit: &str, holders: &[String]) -> Result<bool> {
        if self.repository.resolve(commit)?.is_none() {
            return Ok(false);
        }
        for holder in holders {
            if self.repository.resolve(holder)?.is_some() && self.repository.is_ancestor(commit, holder)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn holds(&self, base: &str, task: &TaskId, merge: &Merge) -> Result<bool> {
        let (repository, commit) = (&self.repository, &merge.work.commit);
        if repository.resolve(commit)?.is_some() {
            if repository.is_ancestor(commit, base)? {
                return Ok(true);
            }
            let (tree, conflicts) = repository.merge(base, commit)?;
            if conflicts.is_empty() && tree == repository.tree_of(base)? {
                return Ok(true);
            }
        }
        let wanted = trailer(&merge.goal, task);
        let messages = repository.git().text(&[
            "rev-list",
            "--format=%B",
            "--fixed-strings",
            &format!("--grep={wanted}"),
            base,
        ])?;
        Ok(messages.lines().any(|line| line.trim() == wanted))
    }
}
