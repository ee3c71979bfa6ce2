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
use crate::store::{log_command, shortage};

/// Git sets these for its hooks. If aos inherited them, every command would act on the hook's repository.
pub const LOCATING_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

static IS_CANCELLED: AtomicBool = AtomicBool::new(false);
static HAS_TIMED_OUT: AtomicBool = AtomicBool::new(false);

/// Makes every later git call of this process fail, so that nothing new starts while a job's processes are being ended.
pub fn cancel_git() {
    IS_CANCELLED.store(true, Ordering::SeqCst);
}

/// Returns whether a git call has timed out, and clears that flag. A filter or signing program that git started may
/// still be running.
pub fn take_git_timeout() -> bool {
    HAS_TIMED_OUT.swap(false, Ordering::SeqCst)
}

/// A git command that is being put together. Each method that takes `arguments` runs it.
pub struct Git {
    command: Command,
    input: Option<File>,
    timeout: Duration,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        // A read-only command must neither lock the user's index nor start a daemon.
        command.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false"]);
        command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped());
        for name in LOCATING_VARIABLES {
            command.env_remove(name);
        }
        Self { command, input: None, timeout: Duration::from_secs(600) }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn env(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(variable, value);
        self
    }

    pub fn config(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn stdin(mut self, input: &[u8]) -> Result<Self> {
        let mut file = shortage::retry(|| Ok(tempfile::tempfile()?))?;
        file.write_all(input)?;
        self.input = Some(file);
        Ok(self)
    }

    /// Runs a command that answers yes with the exit code 0, and no with 1.
    pub fn succeeds(self, arguments: &[impl AsRef<OsStr>]) -> Result<bool> {
        Ok(self.bytes_if_found(arguments)?.is_some())
    }

    /// What the command printed, or `None` for the exit code 1, by which git says that there is no such thing.
    pub fn text_if_found(self, arguments: &[impl AsRef<OsStr>]) -> Result<Option<String>> {
        let printed = self.bytes_if_found(arguments)?;
        Ok(printed.map(|bytes| String::from_utf8_lossy(&bytes).trim_end_matches('\n').to_owned()))
    }

    /// Like `text_if_found`. Any other exit code, or a 1 that comes with an error message, is an error.
    pub fn bytes_if_found(self, arguments: &[impl AsRef<OsStr>]) -> Result<Option<Vec<u8>>> {
        // Git also exits with 1 after some errors, so its messages are read, and must not be translated.
        const ERRORS: [&str; 3] = ["error:", "fatal:", "warning: ignoring broken ref"];
        let output = self.env("LC_ALL", "C").output(arguments)?;
        let messages = String::from_utf8_lossy(&output.stderr);
        let is_error = |line: &str| ERRORS.iter().any(|start| line.starts_with(start));
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) if !messages.lines().any(is_error) => Ok(None),
            _ => Err(failure(arguments, &output)),
        }
    }

    /// Runs the command, and leaves its exit status for the caller to judge.
    pub fn output(mut self, arguments: &[impl AsRef<OsStr>]) -> Result<Output> {
        self.command.args(arguments);
        shortage::retry(|| {
            let output = self.run_once()?;
            // A git that was killed after `cancel_git` may have printed only part of its answer.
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
        let mut stderr_file = tempfile::tempfile()?;
        let started = Instant::now();
        let mut git = self.command.stderr(stderr_file.try_clone()?).spawn().context("cannot run git")?;
        let printed = read_within(git.stdout.take().context("no pipe to git")?, self.timeout);
        let Ok(Some(stdout)) = printed else {
            let _ = git.kill();
            let _ = git.wait();
            log_command(&self.command, started, "killed");
            HAS_TIMED_OUT.store(true, Ordering::SeqCst);
            printed.context("cannot read from git")?;
            bail!("git did not finish within {}", span(self.timeout));
        };
        let status = git.wait()?;
        let mut stderr = Vec::new();
        stderr_file.rewind()?;
        stderr_file.read_to_end(&mut stderr)?;
        log_command(&self.command, started, status);
        Ok(Output { status, stdout, stderr })
    }

    /// What the command printed. Any exit code but 0 is an error.
    pub fn bytes(self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        let output = self.output(arguments)?;
        if output.status.success() { Ok(output.stdout) } else { Err(failure(arguments, &output)) }
    }

    /// Like `bytes`, but also fails if git skipped a folder that it could not read. Git itself exits with 0 then.
    pub fn bytes_of_all_files(self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        let output = self.env("LC_ALL", "C").output(arguments)?;
        let is_incomplete = String::from_utf8_lossy(&output.stderr).contains("could not open directory");
        if output.status.success() && !is_incomplete { Ok(output.stdout) } else { Err(failure(arguments, &output)) }
    }

    /// Like `bytes`, as text without the final newline.
    pub fn text(self, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end_matches('\n').to_owned())
    }
}

/// Reads the pipe to its end. Returns `None` if it is still open after `timeout`.
fn read_within(mut pipe: ChildStdout, timeout: Duration) -> io::Result<Option<Vec<u8>>> {
    let started = Instant::now();
    let mut bytes = Vec::new();
    let mut buffer = [0; 64 << 10];
    while let Some(left) = timeout.checked_sub(started.elapsed()) {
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

/// The error for a git command that failed, with the start of what it printed to stderr.
pub fn failure(arguments: &[impl AsRef<OsStr>], output: &Output) -> Error {
    let verb = arguments.first().map(|verb| verb.as_ref().to_string_lossy()).unwrap_or_default();
    let message = excerpt(&String::from_utf8_lossy(&output.stderr), 600);
    anyhow!("`git {verb}` failed: {}", if message.is_empty() { output.status.to_string() } else { message })
}

/// Splits output that git printed with `-z`.
pub fn fields(printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    printed.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Joins paths into input for a git command that is given `-z`.
pub fn path_list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}
