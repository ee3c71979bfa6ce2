//! Tells whether the user has merged a goal's branch, by a merge, a squash or a rebase.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;

use super::git;
use super::repository::Repository;

/// How many commits are tried as the one that brought a branch's work. Each costs a merge.
const MAX_COMMITS_TRIED: usize = 100;
/// How many of a branch's changed files are used to find those commits. They go on a command line.
const MAX_FILES: usize = 200;

impl Repository {
    /// The commits of the branches that finished work is merged into: the one that is checked out, its upstream, the
    /// repository's main branch, and the full name that a goal was `chosen` to start from. A detached HEAD is none of
    /// them, since nothing keeps its commit.
    pub fn base_commits(&self, chosen: Option<&str>) -> Result<Vec<String>> {
        let mut names = ["refs/heads/main", "refs/heads/master", "refs/remotes/origin/HEAD"].map(String::from).to_vec();
        names.extend(chosen.filter(|name| name.starts_with("refs/")).map(String::from));
        if let Some(current) = self.git().text_if_found(&["symbolic-ref", "--quiet", "HEAD"])? {
            let upstream = self.git().text(&["for-each-ref", "--format=%(upstream)", &current])?;
            names.extend([current, upstream].into_iter().filter(|name| name.starts_with("refs/")));
        }
        // Our own branches may be deleted too.
        names.retain(|name| !name.starts_with("refs/heads/aos/") && !name.starts_with("refs/heads/aos-work/"));
        let mut commits = Vec::new();
        for name in names {
            commits.extend(self.resolve(&name)?.filter(|commit| !commits.contains(commit)));
        }
        Ok(commits)
    }

    /// Whether the history of `base` has all that `tip` changed. After a squash or a rebase, that is so if it has a
    /// commit to which merging `tip` would add nothing.
    pub fn contains_work(&self, base: &str, tip: &str) -> Result<bool> {
        let Some(fork) = self.merge_base(base, tip)? else { return Ok(false) };
        if self.has_merged(base, tip)? {
            return Ok(true);
        }
        // Later commits may have changed the same lines again, so the earlier ones are tried too.
        let changed = self.git().bytes(&["diff-tree", "-r", "-z", "--name-only", &fork, tip])?;
        let range = format!("{fork}..{base}");
        let mut arguments = ["rev-list", "--reverse", &range, "--"].map(OsStr::new).to_vec();
        arguments.extend(git::fields(&changed).take(MAX_FILES).map(OsStr::from_bytes));
        for commit in self.git().text(&arguments)?.lines().take(MAX_COMMITS_TRIED) {
            if self.has_merged(commit, tip)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
