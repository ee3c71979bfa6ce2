//! Runs the `git` program.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::model::text::{excerpt, span};

/// A hook sets these, and they would point every command at the hook's repository.
pub const LOCATING_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

pub struct Git {
    command: Command,
    timeout: Duration,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        // Looking must neither lock the user's index nor start a daemon.
        command.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false"]);
        command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped());
        LOCATING_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        Self { command, timeout: Duration::from_secs(600) }
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn with(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(variable, value);
        self
    }

    /// Whether it succeeded, and what it printed on stdout and on stderr.
    pub fn attempt(mut self, arguments: &[impl AsRef<OsStr>]) -> Result<(bool, Vec<u8>, String)> {
        let mut complaints = tempfile::tempfile()?;
        let mut git = self.command.args(arguments).stderr(complaints.try_clone()?).spawn().context("cannot run git")?;
        let mut stdout = git.stdout.take().context("no pipe to git")?;
        let (sender, printed) = mpsc::channel();
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            sender.send(stdout.read_to_end(&mut bytes).map(|_| bytes))
        });
        let Ok(printed) = printed.recv_timeout(self.timeout) else {
            let _ = (git.kill(), git.wait());
            bail!("git did not finish within {}", span(self.timeout));
        };
        let (succeeded, mut words) = (git.wait()?.success(), Vec::new());
        complaints.rewind()?;
        complaints.read_to_end(&mut words)?;
        Ok((succeeded, printed?, String::from_utf8_lossy(&words).into_owned()))
    }

    pub fn bytes(self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        let (succeeded, printed, words) = self.attempt(arguments)?;
        let verb = arguments.first().map(|verb| verb.as_ref().to_string_lossy()).unwrap_or_default();
        ensure!(succeeded, "`git {verb}` failed: {}", excerpt(&words, 600));
        Ok(printed)
    }

    /// What it printed, less the last newline.
    pub fn text(self, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end_matches('\n').to_owned())
    }
}
