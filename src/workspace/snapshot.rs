//! Snapshots of a shared folder as git trees, so that a reviewer can be shown what an agent changed in it.
//! They go into a separate object store, which leaves the user's repository untouched.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::git::Git;
use crate::model::Scope;
use crate::store::{Root, files};

pub struct Snapshots<'a> {
    root: &'a Root,
    store: PathBuf,
}

impl<'a> Snapshots<'a> {
    pub fn of(root: &'a Root) -> Self {
        Self { root, store: root.run("snapshots") }
    }

    fn git(&self) -> Git {
        Git::at(self.root.workdir()).env("GIT_OBJECT_DIRECTORY", &self.store)
    }

    fn git_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.root.workdir().join(Git::at(self.root.workdir()).text(&["rev-parse", "--git-path", name])?))
    }

    /// Returns the id of a tree with every file that git does not ignore.
    pub fn take(&self) -> Result<String> {
        let objects = self.git_path("objects")?;
        files::make_folder(&self.store.join("info"))?;
        self.root.replace_file(&self.store.join("info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        let scratch = tempfile::tempdir_in(&self.store)?;
        let index = scratch.path().join("index");
        // Starting from a copy of the real index saves hashing unchanged files. Git trusts an entry only if it is older
        // than the index file, so the copy keeps the original's modification time.
        if let Some(real) = files::optional(fs::File::open(self.git_path("index")?))? {
            let mut copy = fs::File::create(&index)?;
            std::io::copy(&mut &real, &mut copy)?;
            copy.set_modified(real.metadata()?.modified()?)?;
        }
        self.git().env("GIT_INDEX_FILE", &index).bytes(&["add", "--all", "."])?;
        self.git().env("GIT_INDEX_FILE", &index).text(&["write-tree"])
    }

    /// What has changed since `earlier` was taken, within `scope` if there is one.
    pub fn diff_since(&self, earlier: &str, scope: &Scope) -> Result<String> {
        let now = self.take()?;
        let options = ["diff-tree", "--patch", "--find-renames", "--relative", "--end-of-options", earlier, &now, "--"];
        let mut arguments = options.map(OsString::from).to_vec();
        for glob in scope.included() {
            arguments.push(format!(":(glob){glob}").into());
            arguments.push(format!(":(glob){glob}/**").into());
        }
        for folder in self.root.own_folders() {
            arguments.push(format!(":(exclude,literal){}", self.root.shown(&folder)).into());
        }
        self.git().text(&arguments)
    }
}
