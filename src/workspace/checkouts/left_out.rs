//! Files that an agent wrote and that no commit holds, mostly because git ignores them.
//! They are kept in a folder that outlasts the worktree, until `aos clean`.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use super::worktree::{Stamp, Worktree};
use super::worktrees::Worktrees;
use crate::model::TaskId;
use crate::model::text::{counted, listed, printable};
use crate::store::files;
use crate::workspace::git;

/// A worktree's note of the untracked files that it had when an agent began. The next save reads and removes it.
const BEFORE_AGENT: &str = "aos-before-agent";

/// Names that only tools use. `build`, `dist` and `coverage` are not among them, since people call source folders that too.
const BY_PRODUCTS: [&str; 24] = [
    ".git",
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".venv",
    ".coverage",
    ".nyc_output",
    ".eslintcache",
    ".parcel-cache",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".gradle",
    ".dart_tool",
    ".terraform",
    ".zig-cache",
    ".cache",
    ".DS_Store",
];
const BY_PRODUCT_EXTENSIONS: [&str; 5] = ["pyc", "o", "class", "tsbuildinfo", "egg-info"];
/// A tool's folder with another name has one of these in it.
const BY_PRODUCT_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];

pub struct LeftOut {
    task: TaskId,
    /// As seen from the working folder.
    pub files: Vec<String>,
    /// Holds them, each at its path from the top of the repository.
    pub folder: PathBuf,
}

impl LeftOut {
    pub fn warning(&self) -> String {
        let (count, names) = (counted(self.files.len(), "file"), listed(&self.files));
        let text = format!("the agent of {} wrote {count} that git ignores or cannot commit: {names}", self.task);
        printable(&format!("{text}. What it wrote is kept in {}", self.folder.display())).into_owned()
    }
}

fn is_by_product(entry: &DirEntry) -> bool {
    let path = entry.path();
    BY_PRODUCTS.iter().any(|name| entry.file_name() == *name)
        || path.extension().is_some_and(|extension| BY_PRODUCT_EXTENSIONS.iter().any(|known| extension == *known))
        || (entry.file_type().is_dir() && BY_PRODUCT_MARKERS.iter().any(|marker| path.join(marker).exists()))
}

/// The files and links below `top`, as paths from there. `skips` picks entries to pass over, with all that is in them.
fn files_below(top: &Path, skips: impl Fn(&DirEntry) -> bool) -> Vec<PathBuf> {
    let walk = WalkDir::new(top).min_depth(1).sort_by_file_name().into_iter().filter_entry(|entry| !skips(entry));
    let files = walk.flatten().filter(|entry| entry.file_type().is_file() || entry.file_type().is_symlink());
    files.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned())).collect()
}

fn tracked(worktree: &Worktree) -> Result<HashSet<PathBuf>> {
    Ok(git::fields(&worktree.git().bytes(&["ls-files", "-z"])?).map(git::path).collect())
}

/// A hard link takes no room and no time, however large the file.
fn keep(file: &Path, copy: &Path) -> std::io::Result<()> {
    match fs::read_link(file) {
        Ok(target) => std::os::unix::fs::symlink(target, copy),
        Err(_) => fs::hard_link(file, copy).or_else(|_| fs::copy(file, copy).map(drop)),
    }
}

impl Worktrees {
    pub fn left_out_of_goal(&self) -> PathBuf {
        self.home.join("_ignored").join(self.goal.ref_name())
    }

    pub fn left_out_of(&self, task: &TaskId) -> PathBuf {
        self.left_out_of_goal().join(self.name_of(task))
    }

    /// Git is not asked for these, since it lists nothing inside a submodule or another repository.
    fn untracked(&self, worktree: &Worktree, tracked: &HashSet<PathBuf>) -> Vec<PathBuf> {
        let caches: Vec<PathBuf> = self.settings.cache.iter().map(|name| worktree.workdir().join(name)).collect();
        let skips = |entry: &DirEntry| is_by_product(entry) || caches.iter().any(|cache| cache == entry.path());
        let mut files = files_below(&worktree.folder, skips);
        files.retain(|path| !tracked.contains(path));
        files
    }

    /// Notes what is there before an agent runs. An earlier agent's note stays if its work has not been saved yet.
    pub fn note_files_before_agent(&self, task: &TaskId) -> Result<()> {
        let Some(worktree) = self.find_whole(task)? else { return Ok(()) };
        if worktree.note::<BTreeMap<String, Stamp>>(BEFORE_AGENT)?.is_some() {
            return Ok(());
        }
        let untracked = self.untracked(&worktree, &tracked(&worktree)?);
        let stamps = untracked.iter().filter_map(|path| Some((path.to_string_lossy(), worktree.stamp(path)?)));
        worktree.keep_note(BEFORE_AGENT, &stamps.collect::<BTreeMap<_, _>>())
    }

    /// After a save: keeps what the agent wrote and the commit lacks.
    pub fn keep_left_out(&self, task: &TaskId, worktree: &Worktree) -> Result<()> {
        let Some(before) = worktree.note::<BTreeMap<String, Stamp>>(BEFORE_AGENT)? else { return Ok(()) };
        let (folder, tracked) = (self.left_out_of(task), tracked(worktree)?);
        for path in files_below(&folder, |_| false) {
            let was_removed = before.contains_key(&*path.to_string_lossy()) && worktree.stamp(&path).is_none();
            if was_removed || tracked.contains(&path) {
                files::remove(&folder.join(&path))?;
                self.remove_empty_folders_above(&folder.join(path));
            }
        }
        for path in self.untracked(worktree, &tracked) {
            if before.get(&*path.to_string_lossy()).copied() == worktree.stamp(&path) {
                continue;
            }
            // An earlier attempt may have had a file or a link where this one has a folder.
            let copy = folder.join(&path);
            for above in copy.ancestors().skip(1).take(path.iter().count() - 1).collect::<Vec<_>>().into_iter().rev() {
                if above.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                    files::remove(above)?;
                }
            }
            files::make_folder(copy.parent().unwrap_or(&folder))?;
            files::remove(&copy)?;
            keep(&worktree.folder.join(&path), &copy).with_context(|| files::cannot("keep", &path))?;
        }
        worktree.drop_note(BEFORE_AGENT)
    }

    pub fn remove_empty_folders_above(&self, path: &Path) {
        for above in path.ancestors().skip(1).take_while(|above| *above != self.home) {
            if fs::remove_dir(above).is_err() {
                break;
            }
        }
    }

    /// What is kept from all of the task's attempts, if anything.
    pub fn left_out(&self, task: &TaskId) -> Option<LeftOut> {
        let folder = self.left_out_of(task);
        let shown = |path: &PathBuf| self.repository.seen_from_workdir(path).display().to_string();
        let files: Vec<String> = files_below(&folder, |_| false).iter().map(shown).collect();
        (!files.is_empty()).then(|| LeftOut { task: task.clone(), files, folder })
    }
}
