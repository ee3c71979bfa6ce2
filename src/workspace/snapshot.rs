//! Pictures of a shared folder, so that a reviewer can be shown what an agent changed in it.
//! They go into an object store of our own, which leaves the user's repository as it was.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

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
        Git::at(self.root.workdir()).with("GIT_OBJECT_DIRECTORY", &self.store)
    }

    fn in_repository(&self, name: &str) -> Result<PathBuf> {
        Ok(self.root.workdir().join(Git::at(self.root.workdir()).text(&["rev-parse", "--git-path", name])?))
    }

    /// Returns the id of a tree that holds every file that git does not ignore.
    pub fn take(&self) -> Result<String> {
        let objects = self.in_repository("objects")?;
        files::make_folder(&self.store.join("info"))?;
        files::replace(self.root, &self.store.join("info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        let scratch = tempfile::tempdir_in(&self.store)?;
        let index = scratch.path().join("index");
        // A copy of the real one spares hashing the files that have not changed. Its time is what vouches for them.
        if let Some(real) = files::optional(fs::File::open(self.in_repository("index")?))? {
            let mut copy = fs::File::create(&index)?;
            std::io::copy(&mut &real, &mut copy)?;
            copy.set_modified(real.metadata()?.modified()?)?;
        }
        self.git().with("GIT_INDEX_FILE", &index).bytes(&["add", "--all", "."])?;
        self.git().with("GIT_INDEX_FILE", &index).text(&["write-tree"])
    }

    /// What has changed since `earlier` was taken, within `scope` if there is one.
    pub fn diff_since(&self, earlier: &str, scope: &Scope) -> Result<String> {
        let now = self.take()?;
        let options = ["diff-tree", "--patch", "--find-renames", "--relative", "--end-of-options", earlier, &now, "--"];
        let mut arguments = options.map(OsString::from).to_vec();
        arguments.extend(
            scope
                .included()
                .iter()
                .flat_map(|glob| [format!(":(glob){glob}"), format!(":(glob){glob}/**")])
                .map(OsString::from),
        );
        let ours = |folder: &Path| format!(":(exclude,literal){}", self.root.shown(folder)).into();
        arguments.extend(self.root.own_folders().iter().map(|folder| -> OsString { ours(folder) }));
        self.git().text(&arguments)
    }
}
