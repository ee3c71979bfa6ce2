//! What a worktree gets besides its tracked files: copies of the user's, and caches that earlier worktrees left.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use super::worktree::Worktree;
use super::worktrees::Worktrees;
use crate::model::{Digest, Hasher};
use crate::store::files;
use crate::workspace::git;
use crate::workspace::repository::Repository;

/// A worktree's note of the files that were copied into it, which outlasts the originals and the setting.
const COPIED: &str = "aos-copied";

impl Worktrees {
    /// Says whether a path from the top is one that we bring into a worktree, and so is never committed.
    pub fn furnished(&self, worktree: Option<&Worktree>) -> Result<impl Fn(&Path) -> bool + use<>> {
        let repository = &self.repository;
        let copied: BTreeSet<String> = match worktree {
            Some(worktree) => worktree.note(COPIED)?.unwrap_or_default(),
            None => BTreeSet::new(),
        };
        let mut whole: Vec<PathBuf> = self.settings.cache.iter().map(|name| repository.prefix.join(name)).collect();
        // In a folder that also holds tracked files, a new one of the agent's is work like any other.
        let mut in_part = Vec::new();
        for path in self.settings.copy.iter().map(|name| repository.prefix.join(name)) {
            let listing = ["ls-files".as_ref(), "--".as_ref(), path.as_os_str()];
            let is_shared = repository.top.join(&path).is_dir() && !repository.git().bytes(&listing)?.is_empty();
            if is_shared { &mut in_part } else { &mut whole }.push(path);
        }
        let top = repository.top.clone();
        Ok(move |path: &Path| {
            let is_in = |names: &[PathBuf]| names.iter().any(|name| path.starts_with(name));
            is_in(&whole)
                || copied.contains(&*path.to_string_lossy())
                || (is_in(&in_part) && top.join(path).symlink_metadata().is_ok())
        })
    }
}

/// The files that `names` stand for in the user's checkout. One that is missing is passed over.
fn originals(repository: &Repository, names: &[String]) -> impl Iterator<Item = DirEntry> {
    let workdir = repository.top.join(&repository.prefix);
    let all = names.iter().flat_map(move |name| WalkDir::new(workdir.join(name)).sort_by_file_name()).flatten();
    all.filter(|entry| !entry.path().is_dir() || (entry.path_is_symlink() && entry.depth() > 0))
}

/// Changes when one of them does.
pub fn stamp(repository: &Repository, names: &[String]) -> Digest {
    let mut hasher = Hasher::default();
    for entry in originals(repository, names) {
        let file = entry.path().metadata().ok().map(|file| (file.len(), file.modified().ok()));
        hasher.update(format!("{:?} {file:?}", entry.path()).as_bytes());
    }
    hasher.digest()
}

/// A tracked file is left as the commit has it.
pub fn copy(worktree: &Worktree, names: &[String]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let (repository, mut listing) = (worktree.repository, vec!["ls-files".into(), "-z".into(), "--".into()]);
    listing.extend(names.iter().map(|name| repository.prefix.join(name)));
    let tracked: Vec<PathBuf> = git::fields(&worktree.git().bytes(&listing)?).map(git::path).collect();
    let mut copied: BTreeSet<String> = worktree.note(COPIED)?.unwrap_or_default();
    let mut wanted = Vec::new();
    for entry in originals(repository, names) {
        let path = entry.path().strip_prefix(&repository.top)?;
        if !tracked.iter().any(|tracked| tracked == path) {
            copied.insert(path.to_string_lossy().into_owned());
            wanted.push((worktree.inside(path)?, entry));
        }
    }
    worktree.keep_note(COPIED, &copied)?;
    wanted
        .iter()
        .try_for_each(|(copy, entry)| copy_one(entry, copy).with_context(|| files::cannot("copy", entry.path())))
}

fn copy_one(original: &DirEntry, copy: &Path) -> Result<()> {
    files::make_folder(copy.parent().unwrap_or(copy))?;
    files::optional(fs::remove_file(copy))?;
    // A link that was named stands for its file. One inside a folder is part of that folder.
    match fs::read_link(original.path()).ok().filter(|_| original.depth() > 0) {
        Some(target) => std::os::unix::fs::symlink(target, copy)?,
        None if original.path().is_file() => drop(fs::copy(original.path(), copy)?),
        None => {}
    }
    Ok(())
}

/// Folders that no worktree is using. Each belongs to one worktree at a time, since build tools that share one
/// take another checkout's output for their own.
pub struct Pool(pub PathBuf);

impl Pool {
    fn shelf(&self, name: &str) -> PathBuf {
        self.0.join(Digest::of(name).short())
    }

    /// A cache only saves time, so one that cannot be moved is done without.
    pub fn lend(&self, worktree: &Worktree, names: &[String]) {
        for name in names {
            let Ok(place) = worktree.inside(&worktree.repository.prefix.join(name)) else { continue };
            let mut spares = fs::read_dir(self.shelf(name)).into_iter().flatten().flatten();
            if place.symlink_metadata().is_err() && place.parent().is_some_and(Path::is_dir) {
                spares.any(|spare| fs::rename(spare.path(), &place).is_ok());
            }
        }
    }

    pub fn take_back(&self, worktree: &Worktree, names: &[String]) {
        for name in names {
            let Ok(place) = worktree.inside(&worktree.repository.prefix.join(name)) else { continue };
            if place.symlink_metadata().is_ok_and(|found| found.is_dir())
                && files::make_folder(&self.shelf(name)).is_ok()
            {
                // Moving a folder changes it, and the next job must be able to write in it.
                files::grant_to_folders(&place, files::READ_WRITE);
                let _ = fs::rename(place, files::unused_path(&self.shelf(name), "spare"));
            }
        }
    }
}
