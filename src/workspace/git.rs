//! Runs the `git` program.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::model::text::{excerpt, span};
use crate::store::shortage;

/// A hook sets these, and they would point every command at the hook's repository.
pub const LOCATING_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

static IS_CANCELLED: AtomicBool = AtomicBool::new(false);
static WAS_KILLED: AtomicBool = AtomicBool::new(false);

/// Makes every git call of this process fail from now on, so that it starts nothing more while its children are ended.
pub fn cancel_git() {
    IS_CANCELLED.store(true, Ordering::SeqCst);
}

/// Whether a git was killed at its own time limit since this was last asked. Its filter or signer may still be running.
pub fn take_git_timeout() -> bool {
    WAS_KILLED.swap(false, Ordering::SeqCst)
}

pub struct Git {
    command: Command,
    input: Option<File>,
    timeout: Duration,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        // Looking must neither lock the user's index nor start a daemon.
        command.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false"]);
        command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped());
        LOCATING_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        Self { command, input: None, timeout: Duration::from_secs(600) }
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn with(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(variable, value);
        self
    }

    pub fn setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn fed(mut self, input: &[u8]) -> Result<Self> {
        let mut file = shortage::retry(|| Ok(tempfile::tempfile()?))?;
        file.write_all(input)?;
        self.input = Some(file);
        Ok(self)
    }

    /// Asks a yes-or-no question. Any other exit, or a "no" that comes with an error, is a failure of git.
    pub fn succeeds(self, arguments: &[impl AsRef<OsStr>]) -> Result<bool> {
        Ok(self.answer(arguments)?.is_some())
    }

    /// For a question that git answers with the exit code 1 when there is no such thing.
    pub fn answer(self, arguments: &[impl AsRef<OsStr>]) -> Result<Option<String>> {
        let (is_yes, printed, _) = self.attempt(arguments)?;
        Ok(is_yes.then(|| String::from_utf8_lossy(&printed).trim_end_matches('\n').to_owned()))
    }

    /// As `succeeds`, with what it printed on stdout and on stderr.
    pub fn attempt(self, arguments: &[impl AsRef<OsStr>]) -> Result<(bool, Vec<u8>, String)> {
        // Git also exits with 1 after some errors, so its messages are read, and must not be translated.
        const ERRORS: [&str; 3] = ["error:", "fatal:", "warning: ignoring broken ref"];
        let output = self.with("LC_ALL", "C").output(arguments)?;
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        let is_error = |line: &str| ERRORS.iter().any(|start| line.starts_with(start));
        match output.status.code() {
            Some(0) => Ok((true, output.stdout, messages)),
            Some(1) if !messages.lines().any(is_error) => Ok((false, output.stdout, messages)),
            _ => Err(failure(arguments, &output)),
        }
    }

    /// Runs it, and leaves its exit status for the caller to judge.
    pub fn output(mut self, arguments: &[impl AsRef<OsStr>]) -> Result<Output> {
        self.command.args(arguments);
        shortage::retry(|| {
            let output = self.run_once()?;
            // Git that was ended by the cancelling may have printed half an answer.
            ensure!(!IS_CANCELLED.load(Ordering::SeqCst), "git was cancelled");
            match shortage::reported_in(&String::from_utf8_lossy(&output.stderr)) {
                Some(line) if !output.status.success() => Err(shortage::error(&format!("git says: {line}"))),
                _ => Ok(output),
            }
        })
    }

    fn run_once(&mut self) -> Result<Output> {
        ensure!(!IS_CANCELLED.load(Ordering::SeqCst), "git was cancelled");
        if let Some(input) = &mut self.input {
            input.rewind()?;
            self.command.stdin(input.try_clone()?);
        }
        let mut complaints = tempfile::tempfile()?;
        let mut git = self.command.stderr(complaints.try_clone()?).spawn().context("cannot run git")?;
        let printed = read_within(git.stdout.take().context("no pipe to git")?, self.timeout);
        let Ok(Some(stdout)) = printed else {
            let _ = (git.kill(), git.wait());
            WAS_KILLED.store(true, Ordering::SeqCst);
            printed.context("cannot read from git")?;
            bail!("git did not finish within {}", span(self.timeout));
        };
        let (status, mut stderr) = (git.wait()?, Vec::new());
        complaints.rewind()?;
        complaints.read_to_end(&mut stderr)?;
        Ok(Output { status, stdout, stderr })
    }

    pub fn bytes(self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        let output = self.output(arguments)?;
        if output.status.success() { Ok(output.stdout) } else { Err(failure(arguments, &output)) }
    }

    /// As `bytes`, for a command that looks at files. Git passes over one that it cannot read, and still exits with 0.
    pub fn bytes_of_all_files(self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        let output = self.with("LC_ALL", "C").output(arguments)?;
        let is_incomplete = String::from_utf8_lossy(&output.stderr).contains("could not open directory");
        if output.status.success() && !is_incomplete { Ok(output.stdout) } else { Err(failure(arguments, &output)) }
    }

    /// What it printed, less the last newline.
    pub fn text(self, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end_matches('\n').to_owned())
    }
}

/// All that comes down the pipe, or `None` if it is still open after `timeout`.
fn read_within(mut pipe: ChildStdout, timeout: Duration) -> io::Result<Option<Vec<u8>>> {
    let (began, mut bytes, mut buffer) = (Instant::now(), Vec::new(), [0; 64 << 10]);
    while let Some(left) = timeout.checked_sub(began.elapsed()) {
        match poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Timespec::try_from(left).ok().as_ref()) {
            Ok(0) | Err(rustix::io::Errno::INTR) => continue,
            ready => ready?,
        };
        match pipe.read(&mut buffer)? {
            0 => return Ok(Some(bytes)),
            length => bytes.extend(&buffer[..length]),
        }
    }
    Ok(None)
}

pub fn failure(arguments: &[impl AsRef<OsStr>], output: &Output) -> Error {
    let verb = arguments.first().map(|verb| verb.as_ref().to_string_lossy()).unwrap_or_default();
    let words = excerpt(&String::from_utf8_lossy(&output.stderr), 600);
    anyhow!("`git {verb}` failed: {}", if words.is_empty() { output.status.to_string() } else { words })
}

/// The fields of what git prints under `-z`.
pub fn fields(printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    printed.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Paths as git reads them under `-z`.
pub fn path_list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}
