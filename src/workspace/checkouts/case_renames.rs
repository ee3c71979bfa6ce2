//! Renames that change only case. On a disk that ignores case, git does not see them, since the old name still opens the file.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::worktree::Worktree;
use crate::store::files;
use crate::workspace::git;

/// A file that the index and the disk spell differently.
struct Mismatch {
    /// Its mode, object and stage, as `git ls-files --stage` prints them.
    entry: Vec<u8>,
    indexed: PathBuf,
    on_disk: PathBuf,
}

/// A cache of folder listings. Each maps a name in lower case to the ways that the disk spells it.
struct Listings<'a> {
    worktree_folder: &'a Path,
    folders: HashMap<PathBuf, HashMap<String, Vec<OsString>>>,
}

fn lower_case(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}

impl Listings<'_> {
    fn spellings(&mut self, folder: &Path, name: &OsStr) -> &[OsString] {
        let names = self.folders.entry(folder.to_owned()).or_insert_with(|| {
            let mut names: HashMap<String, Vec<OsString>> = HashMap::new();
            for entry in fs::read_dir(self.worktree_folder.join(folder)).into_iter().flatten().flatten() {
                names.entry(lower_case(&entry.file_name())).or_default().push(entry.file_name());
            }
            names
        });
        names.get(&lower_case(name)).map_or(&[], Vec::as_slice)
    }

    /// How the disk spells `path`. `None` if it is missing, or if `committed` has both spellings, since a disk that
    /// ignores case can show only one of them.
    fn respelled(&mut self, path: &Path, committed: &HashSet<PathBuf>) -> Option<PathBuf> {
        let (mut indexed, mut on_disk) = (PathBuf::new(), PathBuf::new());
        for name in path {
            let spellings = self.spellings(&on_disk, name);
            on_disk.push(spellings.iter().find(|found| *found == name).or(spellings.first())?);
            indexed.push(name);
            if indexed != on_disk && committed.contains(&indexed) && committed.contains(&on_disk) {
                return None;
            }
        }
        Some(on_disk)
    }
}

/// The files whose case differs between the index and the disk. There are none on a disk that respects case.
fn mismatches(worktree: &Worktree, commit: &str) -> Result<Vec<Mismatch>> {
    if !worktree.repository.ignores_case()? {
        return Ok(Vec::new());
    }
    let committed = worktree.git().bytes(&["ls-tree", "-r", "-t", "-z", "--name-only", commit])?;
    let committed: HashSet<PathBuf> = git::fields(&committed).map(git::path).collect();
    let mut listings = Listings { worktree_folder: &worktree.folder, folders: HashMap::new() };
    let mut found = Vec::new();
    for line in git::fields(&worktree.git().bytes(&["ls-files", "-z", "--stage"])?) {
        let tab = line.iter().position(|byte| *byte == b'\t').context("git's listing is cut short")?;
        let indexed = git::path(&line[tab + 1..]);
        if let Some(on_disk) = listings.respelled(&indexed, &committed).filter(|on_disk| *on_disk != indexed) {
            found.push(Mismatch { entry: line[..=tab].to_vec(), indexed, on_disk });
        }
    }
    Ok(found)
}

/// Gives each file in the index the name that it has on the disk. This runs before a worktree is saved.
pub fn rename_in_index(worktree: &Worktree, head: &str) -> Result<()> {
    let found = mismatches(worktree, head)?;
    if found.is_empty() {
        return Ok(());
    }
    // Otherwise git would put the old spelling back.
    let git = || worktree.git().config("core.ignoreCase=false");
    let old = git::path_list(found.iter().map(|file| &file.indexed));
    git().stdin(&old)?.bytes(&["update-index", "--force-remove", "-z", "--stdin"])?;
    let new: Vec<u8> =
        found.iter().flat_map(|file| [file.entry.clone(), git::path_list([&file.on_disk])].concat()).collect();
    git().stdin(&new)?.bytes(&["update-index", "--add", "-z", "--index-info"]).map(drop)
}

/// Gives each file on the disk the name that it has in the index. This runs after a checkout, which leaves a folder
/// that was not empty with its old spelling. The next save would mistake that for a rename.
pub fn rename_on_disk(worktree: &Worktree, commit: &str) -> Result<()> {
    let mut renamed = HashSet::new();
    for file in mismatches(worktree, commit)? {
        let mut folder = worktree.folder.clone();
        for (right, wrong) in file.indexed.iter().zip(&file.on_disk) {
            let (from, to) = (folder.join(wrong), folder.join(right));
            if right != wrong && renamed.insert(from.clone()) {
                fs::rename(&from, &to).with_context(|| files::cannot("rename", &from))?;
            }
            folder = to;
        }
    }
    Ok(())
}
