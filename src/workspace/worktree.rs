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

use super::git::{self, Git};
use super::repository::Repository;
use super::submodules;
use crate::model::text::listed;
use crate::store::files;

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

/// Each file by its size and time, so that one which an agent goes on to edit is work again.
type Litter = BTreeMap<String, (u64, i64, i64)>;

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
    // Newer versions of git can be set to write it relative.
    Ok(records.join(link).parent().map(|folder| folder.canonicalize().unwrap_or(folder.to_owned())))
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
        if let (true, Some(above), Some(name)) = (folder.exists(), folder.parent(), folder.file_name()) {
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

    /// What it was last made whole for.
    pub fn whole_for(&self) -> Result<Option<String>> {
        if self.folder.is_dir() { self.note(WHOLE) } else { Ok(None) }
    }

    pub fn mark_whole(&self, purpose: &str) -> Result<()> {
        self.keep_note(WHOLE, &purpose)
    }

    fn clear_unfinished(&self) -> Result<()> {
        UNFINISHED.iter().try_for_each(|name| remove(&self.records.join(name)))
    }

    fn attach(&self, branch: Option<&str>, commit: &str) -> Result<()> {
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
        Ok(())
    }

    /// Makes the tracked files those of `commit`. It is not whole again until it is marked so.
    pub fn put(&self, branch: Option<&str>, commit: &str) -> Result<()> {
        remove(&self.records.join(WHOLE))?;
        self.clear_unfinished()?;
        files::grant_to_folders(&self.folder, files::READ_WRITE);
        self.link()?;
        self.attach(branch, commit)?;
        self.git().setting("checkout.workers=0").bytes(&["reset", "--quiet", "--hard"])?;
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

    /// Each path that differs from HEAD, and whether git has yet to track it.
    pub fn changes(&self) -> Result<Vec<(PathBuf, bool)>> {
        let status =
            ["status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"];
        let printed = self.git().bytes_of_all_files(&status)?;
        let change = |entry: &[u8]| {
            let words = |count| entry.splitn(count, |byte| *byte == b' ').collect::<Vec<_>>();
            let (path, is_untracked) = match entry[0] {
                b'?' => (entry.get(2..)?, true),
                b'u' => (*words(11).last()?, false),
                _ => match words(9)[..] {
                    [_, b".M", _, _, before, now, _, id, path] if before == now && self.is_as_checked_out(path, id) => {
                        return None;
                    }
                    [b"1", .., path] => (path, false),
                    _ => return None,
                },
            };
            Some((git::path(path), is_untracked))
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

    fn stamp(&self, path: &Path) -> Option<(u64, i64, i64)> {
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
        let changes = self.changes()?;
        let untracked = changes.iter().filter(|(_, is_untracked)| *is_untracked);
        let litter = untracked.filter_map(|(path, _)| Some((path.to_string_lossy().into_owned(), self.stamp(path)?)));
        self.keep_note(LITTER, &litter.collect::<Litter>())?;
        if changes.iter().any(|(_, is_untracked)| !is_untracked) || self.git().text(&["rev-parse", "HEAD"])? != commit {
            self.put(Some(branch), commit)?;
        }
        self.mark_whole(branch)
    }

    /// Commits whatever it holds to `branch`, on top of any commits of the agent's. `is_ours` picks new files to leave out.
    pub fn save(&self, branch: &str, is_ours: impl Fn(&Path) -> bool) -> Result<String> {
        self.clear_unfinished()?;
        files::grant_to_folders(&self.folder, files::READ);
        let (changes, is_litter) = (self.changes()?, self.litter()?);
        let work =
            changes.into_iter().filter(|(path, is_untracked)| !(*is_untracked && (is_ours(path) || is_litter(path))));
        // Git lists a whole folder only where that is a repository.
        let (nested, paths): (Vec<PathBuf>, Vec<PathBuf>) =
            work.map(|(path, _)| path).partition(|path| path.as_os_str().as_encoded_bytes().ends_with(b"/"));
        let head = match self.git().answer(&["rev-parse", "--verify", "--quiet", "HEAD"])? {
            Some(head) => head,
            None => self.repository.resolve(branch)?.context("the worktree's branch is gone")?,
        };
        let mut saved = head.clone();
        if !paths.is_empty() {
            self.git().fed(&git::path_list(&paths))?.bytes(&[
                "update-index",
                "--add",
                "--remove",
                "--replace",
                "-z",
                "--stdin",
            ])?;
            let tree = self.git().text(&["write-tree"])?;
            if tree != self.repository.tree_of(&head)? {
                saved = self.repository.commit(&tree, &[&head], "Work so far\n")?;
            }
        }
        self.attach(Some(branch), &saved)?;
        let shown = |path: &PathBuf| self.repository.seen_from_workdir(path).display().to_string();
        ensure!(
            nested.is_empty(),
            "{} is a git repository of its own, so its files cannot be committed; remove its .git",
            listed(nested.iter().map(shown))
        );
        submodules::refuse_changes(self)?;
        Ok(saved)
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
