//! Finds a root, which is the folder with one goal's files, and names the paths inside it.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{disk, files};
use crate::model::{InputFile, TaskId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    dir: PathBuf,
    /// The state files are in `dir` itself and not in `state/`, as some tools keep them. aos never writes to such a
    /// root.
    is_bare: bool,
}

impl Root {
    /// The root that `aos init` makes inside a project.
    pub const PROJECT_FOLDER: &str = ".aos";

    /// The root at `dir`, which need not exist yet. A project folder stands for the `.aos` inside it.
    pub fn at(dir: &Path) -> Result<Self> {
        let dir = dir.canonicalize().or_else(|_| std::path::absolute(dir)).context("the root needs a folder's name")?;
        let inner = dir.join(Self::PROJECT_FOLDER);
        Ok(Self { dir: if inner.is_dir() { inner } else { dir }, is_bare: false })
    }

    /// The root for a `dir` that directly contains the state files. It is for commands that only read.
    pub fn for_state_folder(dir: &Path) -> Option<Self> {
        let root = Self::at(dir).ok().filter(|root| !root.state().is_dir() && root.dir.join("goal.json").is_file())?;
        Some(match root.dir.parent() {
            Some(parent) if root.dir.ends_with("state") => Self { dir: parent.to_owned(), is_bare: false },
            _ => Self { is_bare: true, ..root },
        })
    }

    /// The nearest root at or above `start`.
    pub fn find(start: &Path) -> Option<Self> {
        let is_root = |dir: &&Path| {
            dir.join(Self::PROJECT_FOLDER).is_dir()
                || dir.join(InputFile::Goal.path()).is_file()
                || dir.join("run/write.lock").is_file()
        };
        Self::at(start.ancestors().find(is_root)?).ok()
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The folder where commands run: the project around `.aos`, or else the root itself.
    pub fn workdir(&self) -> &Path {
        match self.dir.parent() {
            Some(project) if self.dir.ends_with(Self::PROJECT_FOLDER) => project,
            _ => &self.dir,
        }
    }

    pub fn state(&self) -> PathBuf {
        if self.is_bare { self.dir.clone() } else { self.dir.join("state") }
    }

    pub fn input(&self, file: InputFile) -> PathBuf {
        if file == InputFile::Config { self.dir.join(file.path()) } else { self.state().join(file.name()) }
    }

    pub fn log(&self) -> PathBuf {
        self.state().join("events.ndjson")
    }

    /// The new goal's log. It exists only while that goal is replacing the old one.
    pub fn next_log(&self) -> PathBuf {
        self.state().join("events.next")
    }

    pub fn beat(&self) -> PathBuf {
        self.state().join("heartbeat.json")
    }

    pub fn archive(&self) -> PathBuf {
        self.dir.join("archive")
    }

    pub fn artifacts(&self) -> PathBuf {
        self.dir.join("artifacts")
    }

    pub fn artifacts_of(&self, task: &TaskId) -> PathBuf {
        self.artifacts().join(self.id_on_disk(task).file_name())
    }

    /// The path of `name` under `run/`.
    pub fn run(&self, name: &str) -> PathBuf {
        self.dir.join("run").join(name)
    }

    pub fn jobs(&self) -> PathBuf {
        self.run("jobs")
    }

    /// The folders that aos writes to. Changes in them never count as changes to the project.
    pub fn own_folders(&self) -> [PathBuf; 4] {
        [self.state(), self.run(""), self.artifacts(), self.archive()]
    }

    /// `own_folders`, and one more: the config's folder if the root is the project itself, or else the whole root.
    pub fn own_files(&self) -> Vec<PathBuf> {
        let rest = if self.dir == self.workdir() { self.dir.join("heartbeat") } else { self.dir.clone() };
        self.own_folders().into_iter().chain([rest]).collect()
    }

    /// Makes the folders that writing needs. It does not bring back a project that has been deleted.
    pub fn prepare(&self) -> Result<()> {
        anyhow::ensure!(self.workdir().is_dir(), "{} does not exist", self.workdir().display());
        let has_own_folder = self.dir != self.workdir();
        if has_own_folder {
            files::make_ignored_folder(&self.dir)?;
        }
        files::make_ignored_folder(&self.state())?;
        // A clone with a committed config has the root's folder already, and no `.gitignore` in it.
        if has_own_folder && !self.dir.join(".gitignore").exists() {
            files::hide_from_git(&self.state())?;
        }
        files::make_ignored_folder(&self.run(""))
    }

    /// Makes the task's artifact folder usable, whatever an earlier job did to it or to the folder above.
    pub fn prepare_artifacts(&self, task: &TaskId) -> Result<()> {
        for folder in [self.artifacts(), self.artifacts_of(task)] {
            if folder.symlink_metadata().is_ok() && !folder.is_dir() {
                self.move_aside(&folder)?;
            }
            files::make_ignored_folder(&self.artifacts())?;
            files::grant(&folder, files::READ_WRITE);
        }
        Ok(())
    }

    /// Replaces `path` atomically. The write lock must be held, because all writers share one scratch file.
    pub fn replace_file(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let scratch = self.run("scratch");
        let replaced = files::write(&scratch, bytes).and_then(|_| disk::rename(&scratch, path));
        replaced.with_context(|| files::cannot("write", path))
    }

    /// Like `replace_file`, for content that must survive a power cut.
    pub fn replace_file_synced(&self, path: &Path, mut content: impl BufRead) -> Result<()> {
        let scratch = self.run("scratch");
        let mut replace = || -> io::Result<()> {
            let file = files::write(&scratch, b"")?;
            while let chunk @ [_, ..] = content.fill_buf()? {
                disk::write(&file, chunk)?;
                let length = chunk.len();
                content.consume(length);
            }
            disk::sync(&file)?;
            disk::rename(&scratch, path)?;
            disk::sync_name(path)
        };
        replace().with_context(|| files::cannot("write", path))
    }

    /// An unused path under `run/set-aside/`, for something that we cannot use and must not destroy.
    pub fn set_aside_path(&self, name: &str) -> Result<PathBuf> {
        let folder = self.run("set-aside");
        files::make_folder(&folder)?;
        Ok(files::unused_path(&folder, name))
    }

    /// Moves `path` to `run/set-aside/`, and returns its new path.
    pub fn move_aside(&self, path: &Path) -> Result<PathBuf> {
        let kept = self.set_aside_path(&path.file_name().unwrap_or_default().to_string_lossy())?;
        disk::rename(path, &kept).with_context(|| files::cannot("set aside", path))?;
        Ok(kept)
    }

    /// `path` relative to the working folder, for messages.
    pub fn shown(&self, path: &Path) -> String {
        path.strip_prefix(self.workdir()).unwrap_or(path).display().to_string()
    }
}
