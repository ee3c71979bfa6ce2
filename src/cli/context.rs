//! Which root a command means, and how to name that root in the commands that we suggest.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::heartbeat::Session;
use crate::job::EnclosingJob;
use crate::model::Remedy;
use crate::model::text::shell_word;
use crate::store::{Root, Snapshot, hinted, no_goal};

#[derive(Clone)]
pub struct Context {
    /// The folder that `--root` or `AOS_ROOT` names.
    named: Option<PathBuf>,
}

impl Context {
    pub fn new(named: Option<PathBuf>) -> Self {
        Self { named: named.filter(|dir| !dir.as_os_str().is_empty()) }
    }

    /// What `--root` or `AOS_ROOT` says.
    pub fn named(&self) -> Option<&Path> {
        self.named.as_deref()
    }

    fn nearest() -> Option<Root> {
        Root::find(&std::env::current_dir().ok()?)
    }

    /// The root that a command works on. It fails if there is none.
    pub fn root(&self) -> Result<Root> {
        let Some(dir) = &self.named else {
            // A job in a worktree has no root above it, and its agent CLI may have dropped `AOS_ROOT`.
            let job_root = || EnclosingJob::find()?.root;
            let with_state = Self::nearest().filter(|root| root.state().is_dir());
            return with_state.or_else(job_root).or_else(Self::nearest).ok_or_else(|| {
                hinted(
                    "there is no aos root here or above",
                    Remedy::Init.hint("makes one, and `aos demo` shows what aos does"),
                )
            });
        };
        let root = Root::at(dir)?;
        ensure!(
            Root::for_state_folder(dir).is_none(),
            hinted(
                format!("{} is a state folder, which can only be looked at", dir.display()),
                "to work on it, name a folder that holds it as state/"
            )
        );
        ensure!(
            root.state().is_dir(),
            hinted(
                format!("{} is not an aos root: it has no state/", dir.display()),
                format!("`{}` makes one", self.suggest("aos init"))
            )
        );
        Ok(root)
    }

    /// The root that `--root` names, or else this folder's own. It may not exist yet.
    fn root_here(&self) -> Result<Root> {
        Root::at(self.named.as_deref().unwrap_or(Path::new(Root::PROJECT_FOLDER)))
    }

    /// Like `root_here`, but a folder that is a root already does not get a second one inside it.
    pub fn root_to_initialise(&self) -> Result<Root> {
        let here = std::env::current_dir()?;
        match Self::nearest() {
            Some(root) if self.named.is_none() && root.dir() == here => Ok(root),
            _ => self.root_here(),
        }
    }

    /// The root that a plan goes to. It may not exist yet.
    pub fn root_for_plan(&self) -> Result<Root> {
        match Self::nearest() {
            Some(root) if self.named.is_none() => Ok(root),
            _ => self.root_here(),
        }
    }

    pub fn session(&self) -> Result<Session> {
        Session::open(&self.root()?)
    }

    /// Like `root`, but also accepts a state folder with no root around it, which can only be read.
    pub fn root_for_reading(&self) -> Result<Root> {
        let state_folder = || Root::for_state_folder(self.named.as_deref().unwrap_or(Path::new(".")));
        self.root().or_else(|error| state_folder().ok_or(error))
    }

    /// The root and its current state, for a command that only reads. It fails if there is no goal.
    pub fn snapshot(&self) -> Result<(Root, Snapshot)> {
        let root = self.root_for_reading()?;
        let snapshot = Snapshot::load(&root)?;
        ensure!(snapshot.state().has_goal(), no_goal());
        Ok((root, snapshot))
    }

    /// Renders a `Remedy`, or any command that starts with `aos`, adding `--root` if it is needed in the current folder.
    pub fn suggest(&self, command: impl Display) -> String {
        let command = command.to_string();
        let is_implied = |dir: &&PathBuf| {
            std::env::var_os("AOS_ROOT").is_some_and(|named| named == dir.as_os_str())
                || Root::at(dir).ok() == Self::nearest()
        };
        match self.named.as_ref().filter(|dir| !is_implied(dir)) {
            Some(dir) => command.replacen("aos", &format!("aos --root {}", shell_word(&dir.to_string_lossy())), 1),
            None => command,
        }
    }
}
