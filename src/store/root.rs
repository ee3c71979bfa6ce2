//! Where a root is, and the names of everything in it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files;
use crate::model::{InputFile, TaskId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    dir: PathBuf,
    /// The state files lie in `dir` itself, as some tools keep them. Such a root is only ever looked at.
    is_bare: bool,
}

impl Root {
    /// The root that `aos init` makes inside a project.
    pub const PROJECT_FOLDER: &str = ".aos";

    /// `dir` need not exist yet. A project folder stands for the `.aos` inside it.
    pub fn at(dir: &Path) -> Result<Self> {
        let dir = dir.canonicalize().or_else(|_| std::path::absolute(dir)).context("the root needs a folder's name")?;
        let inner = dir.join(Self::PROJECT_FOLDER);
        Ok(Self { dir: if inner.is_dir() { inner } else { dir }, is_bare: false })
    }

    /// What `dir` stands for if it is a state folder and no root, for a command that only looks.
    pub fn around_state(dir: &Path) -> Option<Self> {
        let root = Self::at(dir).ok().filter(|root| !root.state().is_dir() && root.dir.join("goal.json").is_file())?;
        Some(match root.dir.parent().filter(|_| root.dir.ends_with("state")) {
            Some(parent) => Self { dir: parent.to_owned(), is_bare: false },
            None => Self { is_bare: true, ..root },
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

    /// Where commands run.
    pub fn workdir(&self) -> &Path {
        self.dir.parent().filter(|_| self.dir.ends_with(Self::PROJECT_FOLDER)).unwrap_or(&self.dir)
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

    /// The log of a goal that is taking over. It exists only during the handover.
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

    /// Something under `run/`.
    pub fn run(&self, name: &str) -> PathBuf {
        self.dir.join("run").join(name)
    }

    pub fn jobs(&self) -> PathBuf {
        self.run("jobs")
    }

    /// What is ours, and so never counts as a change to the project.
    pub fn own_folders(&self) -> [PathBuf; 4] {
        [self.state(), self.run(""), self.artifacts(), self.archive()]
    }

    /// `own_folders`, with the config and whatever else lies in a root that has a folder to itself.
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
                files::move_aside(self, &folder)?;
            }
            files::make_ignored_folder(&self.artifacts())?;
            files::grant(&folder, files::READ_WRITE);
        }
        Ok(())
    }

    /// `path` as a person standing in the working folder would write it.
    pub fn shown(&self, path: &Path) -> String {
        path.strip_prefix(self.workdir()).unwrap_or(path).display().to_string()
    }
}
