//! One worktree of ours. Whatever an agent did to its `.git` file, git is told where its own records are.
//!
//! Those records also hold two notes of ours. One says that the files are whole: without it a checkout was cut short,
//! and what is missing from the folder is no work of anyone's. The other lists files that are there and are not work.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{case_renames, submodules};
use crate::store::files;
use crate::workspace::git::{self, Git};
use crate::workspace::repository::Repository;

const WHOLE: &str = "aos-whole";
const LITTER: &str = "aos-litter";
const MAX_TEXT_BYTES: u64 = 16 << 20;
/// What git leaves when it is killed, or stopped in the middle of a merge.
const UNFINISHED: [&str; 9] = [
    "index.lock",
    "HEAD.lock",
    "ORIG_HEAD.lock",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

/// A file's size and time.
pub type Stamp = (u64, i64, i64);
/// Each file has its stamp, so that one which an agent goes on to edit is work again.
type Litter = BTreeMap<String, Stamp>;

/// A path that differs from HEAD.
pub struct Change {
    pub path: PathBuf,
    pub on_disk: OnDisk,
    /// HEAD does not have it.
    pub is_new: bool,
}

/// How a file compares with the index.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDisk {
    Untracked,
    Modified,
    Deleted,
    AsStaged,
}

pub struct Worktree<'a> {
    pub repository: &'a Repository,
    pub folder: PathBuf,
    /// Its folder under `.git/worktrees`.
    pub records: PathBuf,
}

/// `None` if these are not, or not yet, the records of a worktree.
fn folder_of(records: &Path) -> Result<Option<PathBuf>> {
    let file = records.join("gitdir");
    let link = match fs::read(&file) {
        Ok(link) => git::path(link.trim_ascii_end()),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        Err(error) => return Err(error).with_context(|| files::cannot("read", &file)),
    };
    // Newer versions of git can be set to write it relative. The folder itself is not resolved: a job may have made it a link.
    let link = records.join(link);
    let real = |folder: &Path| Some(folder.parent()?.canonicalize().ok()?.join(folder.file_name()?));
    Ok(link.parent().map(|folder| real(folder).unwrap_or(folder.to_owned())))
}

fn remove(path: &Path) -> Result<()> {
    files::remove(path).map(drop)
}

impl<'a> Worktree<'a> {
    /// All that git knows of, the user's own included.
    pub fn all(repository: &'a Repository) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for records in files::entries(&repository.common.join("worktrees"))? {
            all.extend(folder_of(&records)?.map(|folder| Self { repository, folder, records }));
        }
        Ok(all)
    }

    pub fn find(repository: &'a Repository, folder: &Path) -> Result<Option<Self>> {
        Ok(Self::all(repository)?.into_iter().find(|worktree| worktree.folder == folder))
    }

    /// It has no files until `put`.
    pub fn add(repository: &'a Repository, folder: &Path, commit: &str) -> Result<Self> {
        Self::find(repository, folder)?.map(Self::remove_records).transpose()?;
        if let (true, Some(above), Some(name)) =
            (folder.symlink_metadata().is_ok(), folder.parent(), folder.file_name())
        {
            // Git no longer knows it, so what it holds may be nowhere else.
            let aside = files::unused_path(above, &format!("_lost-{}", name.to_string_lossy()));
            fs::rename(folder, aside).with_context(|| files::cannot("move", folder))?;
        }
        let add = ["worktree", "add", "--quiet", "--detach", "--no-checkout"].map(AsRef::as_ref);
        repository.git().bytes(&[&add[..], &[folder.as_os_str(), commit.as_ref()]].concat())?;
        let worktree = Self::find(repository, folder)?.context("git did not record the new worktree")?;
        // Git hands on the user's sparse checkout, and then the checks would see only a part of each commit.
        let patterns = worktree.records.join("info/sparse-checkout");
        if patterns.exists() && !repository.is_partial()? {
            remove(&patterns)?;
        }
        Ok(worktree)
    }

    pub fn git(&self) -> Git {
        self.repository.git_at(&self.folder).with("GIT_DIR", &self.records).with("GIT_WORK_TREE", &self.folder)
    }

    /// False if a job has removed the folder, or has put a link in its place.
    pub fn has_folder(&self) -> bool {
        self.folder.symlink_metadata().is_ok_and(|found| found.is_dir())
    }

    /// Where commands run.
    pub fn workdir(&self) -> PathBuf {
        self.folder.join(&self.repository.prefix).components().collect()
    }

    /// A note that a crash has cut short counts as missing.
    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.records.join(name);
        let bytes = files::optional(fs::read(&path)).with_context(|| files::cannot("read", &path))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub fn keep_note(&self, name: &str, note: &impl Serialize) -> Result<()> {
        let path = self.records.join(name);
        files::write(&path, &serde_json::to_vec(note)?).map(drop).with_context(|| files::cannot("write", &path))
    }

    pub fn drop_note(&self, name: &str) -> Result<()> {
        remove(&self.records.join(name))
    }

    /// What it was last made whole for.
    pub fn whole_for(&self) -> Result<Option<String>> {
        if self.has_folder() { self.note(WHOLE) } else { Ok(None) }
    }

    pub fn mark_whole(&self, purpose: &str) -> Result<()> {
        self.keep_note(WHOLE, &purpose)
    }

    pub fn clear_unfinished(&self) -> Result<()> {
        UNFINISHED.iter().try_for_each(|name| remove(&self.records.join(name)))
    }

    pub fn attach(&self, branch: Option<&str>, commit: &str) -> Result<()> {
        let Some(branch) = branch else {
            return self.git().bytes(&["update-ref", "--no-deref", "HEAD", commit]).map(drop);
        };
        self.repository.move_branch(branch, commit, None)?;
        self.git().bytes(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]).map(drop)
    }

    /// Tells the job's own git where the records are, which changes when the project is moved.
    pub fn link(&self) -> Result<()> {
        let link = self.folder.join(".git");
        files::grant(&self.folder, files::READ_WRITE);
        remove(&link)?;
        files::write(&link, &[b"gitdir: ", self.records.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        self.link_encryption_keys()
    }

    /// git-crypt looks for its keys in each worktree's own records. A link gives it the user's, and copies no secret.
    fn link_encryption_keys(&self) -> Result<()> {
        let places = [&self.repository.records, &self.repository.common].map(|records| records.join("git-crypt"));
        let Some(keys) = places.iter().find(|keys| keys.is_dir()) else { return Ok(()) };
        let link = self.records.join("git-crypt");
        remove(&link)?;
        std::os::unix::fs::symlink(keys, &link).with_context(|| files::cannot("create", &link))
    }

    /// Makes the tracked files those of `commit`. It is not whole again until it is marked so.
    pub fn put(&self, branch: Option<&str>, commit: &str) -> Result<()> {
        remove(&self.records.join(WHOLE))?;
        self.clear_unfinished()?;
        files::grant_to_folders(&self.folder, files::READ_WRITE);
        self.link()?;
        self.attach(branch, commit)?;
        self.git().setting("checkout.workers=0").bytes(&["reset", "--quiet", "--hard"])?;
        case_renames::follow_index(self, commit)?;
        submodules::check_out(self)?;
        files::make_folder(&self.workdir())
    }

    /// Moves it to `commit` with no checkout, for work that is done elsewhere. Its files mean nothing until `put`.
    pub fn put_hollow(&self, branch: &str, commit: &str) -> Result<()> {
        remove(&self.records.join(WHOLE))?;
        self.clear_unfinished()?;
        self.link()?;
        self.attach(Some(branch), commit)?;
        // With no index it would be taken for half made, and its notes would go with it.
        if !self.records.join("index").exists() {
            self.git().bytes(&["read-tree", "--empty"])?;
        }
        Ok(())
    }

    pub fn changes(&self) -> Result<Vec<Change>> {
        let status =
            ["status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"];
        let printed = self.git().bytes_of_all_files(&status)?;
        let change = |entry: &[u8]| {
            let words = |count| entry.splitn(count, |byte| *byte == b' ').collect::<Vec<_>>();
            let (path, on_disk, is_new) = match entry[0] {
                b'?' => (entry.get(2..)?, OnDisk::Untracked, true),
                b'u' => (*words(11).last()?, OnDisk::Modified, false),
                _ => match words(9)[..] {
                    [_, b".M", _, _, before, now, _, id, path] if before == now && self.is_as_checked_out(path, id) => {
                        return None;
                    }
                    [b"1", [_, against_index], _, mode_in_head, .., path] => {
                        let on_disk = match against_index {
                            b'.' => OnDisk::AsStaged,
                            b'D' => OnDisk::Deleted,
                            _ => OnDisk::Modified,
                        };
                        (path, on_disk, mode_in_head == b"000000")
                    }
                    _ => return None,
                },
            };
            Some(Change { path: git::path(path), on_disk, is_new })
        };
        Ok(git::fields(&printed).filter_map(change).collect())
    }

    /// Git calls a file changed that nobody has touched, if it was committed with CRLF before it was declared text.
    fn is_as_checked_out(&self, path: &[u8], id: &[u8]) -> bool {
        let file = self.folder.join(git::path(path));
        let is_small = file.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_TEXT_BYTES);
        let Some(text) = is_small.then(|| fs::read(&file).ok()).flatten() else { return false };
        let checkout = [b"cat-file", &b"--filters"[..], &[b"--path=", path].concat(), id].map(git::path);
        text.windows(2).any(|pair| pair == b"\r\n") && self.git().bytes(&checkout).is_ok_and(|fresh| fresh == text)
    }

    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        let file = self.folder.join(path).symlink_metadata().ok()?;
        Some(if file.is_dir() { (0, 0, 0) } else { (file.len(), file.mtime(), file.mtime_nsec()) })
    }

    /// Says whether a path is litter that nobody has touched since.
    pub fn litter(&self) -> Result<impl Fn(&Path) -> bool> {
        let litter: Litter = self.note(LITTER)?.unwrap_or_default();
        Ok(move |path: &Path| {
            litter.get(&*path.to_string_lossy()).is_some_and(|stamp| self.stamp(path) == Some(*stamp))
        })
    }

    /// After a job that is not the work: tracked files are put back, and new ones will never be committed.
    pub fn disown_changes(&self, branch: &str, commit: &str) -> Result<()> {
        files::grant_to_folders(&self.folder, files::READ);
        let (untracked, tracked): (Vec<Change>, Vec<Change>) =
            self.changes()?.into_iter().partition(|change| change.on_disk == OnDisk::Untracked);
        let litter =
            untracked.iter().filter_map(|new| Some((new.path.to_string_lossy().into_owned(), self.stamp(&new.path)?)));
        self.keep_note(LITTER, &litter.collect::<Litter>())?;
        if !tracked.is_empty() || self.git().text(&["rev-parse", "HEAD"])? != commit {
            self.put(Some(branch), commit)?;
        }
        self.mark_whole(branch)
    }

    /// Git's own `move` refuses a worktree with submodules.
    pub fn move_to(self, folder: &Path) -> Result<()> {
        files::grant(&self.folder, files::READ_WRITE);
        fs::rename(&self.folder, folder).with_context(|| files::cannot("move", &self.folder))?;
        files::write(&self.records.join("gitdir"), &[folder.as_os_str().as_encoded_bytes(), b"/.git\n"].concat())?;
        Ok(())
    }

    pub fn remove_files(&self) -> Result<()> {
        remove(&self.records.join(WHOLE))?;
        remove(&self.folder)
    }

    /// Git's own `prune` would also drop the user's worktrees that are on a disk which is away.
    pub fn remove_records(self) -> Result<()> {
        remove(&self.records)
    }

    /// `path` below the top, unless a link on the way would lead a write of ours elsewhere.
    pub fn inside(&self, path: &Path) -> Result<PathBuf> {
        let link = path.ancestors().skip(1).find(|above| self.folder.join(above).is_symlink());
        ensure!(link.is_none(), "{} lies behind a symbolic link in the worktree", path.display());
        Ok(self.folder.join(path))
    }
}
