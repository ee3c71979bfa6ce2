//! Recognises that the machine is short of processes, memory or open files. Such a shortage is temporary, and is not
//! the fault of any task.

use std::cell::Cell;
use std::io;
use std::process::{Command, Stdio};
use std::sync::{OnceLock, RwLock};

use anyhow::{Error, Result};

/// A heartbeat, or a job's shell and its first few children, needs to be able to start this many threads.
const SPARE_THREADS: usize = 8;
/// A program that fails because of a shortage says so within this many lines of the end of its output.
const LAST_LINES: usize = 12;
/// Each of these is enough to show a shortage. They are compared in lower case.
const PHRASES: [&str; 11] = [
    "cannot fork",
    "can't fork",
    "unable to fork",
    "fork: retry",
    "can't start new thread",
    "failed to create new os thread",
    "failed to spawn thread",
    "unable to create thread",
    "unable to create native thread",
    "too many open files in system",
    "os error 24)",
];
/// These errors have other causes too, so one counts only on a line that also names one of `ACTIONS`.
const ERRORS: [&str; 5] = ["resource temporarily unavailable", "cannot allocate memory", "eagain", "enomem", "emfile"];
const ACTIONS: [&str; 6] = ["fork", "spawn", "thread", "clone", "creating new namespace", "cannot run"];

/// How this process waits for a shortage to pass, if it can afford to wait.
static WAIT: OnceLock<fn(&str)> = OnceLock::new();

thread_local! {
    /// The last shortage that `retry` returned as an error.
    static LAST_SHORTAGE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Makes an error for a shortage that a program reported in this line of output.
pub fn error(line: &str) -> Error {
    Error::new(io::Error::from_raw_os_error(libc::EAGAIN)).context(line.to_owned())
}

pub fn is_cause_of(error: &Error) -> bool {
    let mut codes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
    codes.any(|code| matches!(code, libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE))
}

/// The line near the end of a failed program's output that reports a shortage.
pub fn reported_in(output: &str) -> Option<&str> {
    let mut last_lines = output.lines().rev().map(str::trim).filter(|line| !line.is_empty()).take(LAST_LINES);
    last_lines.find(|line| {
        let line = line.to_lowercase();
        let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
        has_any(&PHRASES) || (has_any(&ERRORS) && has_any(&ACTIONS))
    })
}

/// Starts a process and some threads, and fails if there is a shortage now. Other failures are ignored.
pub fn probe() -> Result<()> {
    let start = || -> io::Result<()> {
        let barrier = RwLock::new(());
        std::thread::scope(|scope| {
            // The threads wait for this, so that they all exist at once.
            let _closed = barrier.write();
            for _ in 0..SPARE_THREADS {
                std::thread::Builder::new().spawn_scoped(scope, || drop(barrier.read()))?;
            }
            Command::new("/bin/sh").args(["-c", ":"]).stdin(Stdio::null()).stderr(Stdio::null()).status().map(drop)
        })
    };
    match start().map_err(Error::new) {
        Err(error) if is_cause_of(&error) => Err(error),
        Ok(()) | Err(_) => Ok(()),
    }
}

/// Makes `retry` keep trying, and call `wait` with the reason between tries.
pub fn wait_with(wait: fn(&str)) {
    let _ = WAIT.set(wait);
}

/// Runs `act` again for as long as it fails because of a shortage. Unless `wait_with` was called, it runs only once.
pub fn retry<T>(mut act: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match (act(), WAIT.get()) {
            (Err(error), Some(wait)) if is_cause_of(&error) => wait(&format!("{error:#}")),
            (Err(error), None) if is_cause_of(&error) => {
                LAST_SHORTAGE.set(Some(error.to_string()));
                return Err(error);
            }
            (result, _) => return result,
        }
    }
}

/// Runs `read`, and fails if it met a shortage. This is for code that treats any failure as "nothing found", whose
/// answer would then be wrong.
pub fn fail_on_shortage<T>(read: impl FnOnce() -> T) -> Result<T> {
    LAST_SHORTAGE.set(None);
    let found = read();
    LAST_SHORTAGE.take().map_or(Ok(found), |reason| Err(error(&reason)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_programs_reports_are_recognised() {
        for line in [
            "sh: 1: Cannot fork",
            "bash: fork: retry: No child processes",
            "bash: fork: Cannot allocate memory",
            "zsh: fork failed: resource temporarily unavailable",
            "make: fork: Resource temporarily unavailable",
            "Error: spawn /bin/sh EAGAIN",
            "RuntimeError: can't start new thread",
            "fatal: unable to create threaded lstat: Resource temporarily unavailable",
            "bwrap: Creating new namespace failed: Resource temporarily unavailable",
        ] {
            assert_eq!(reported_in(&format!("Building\n{line}\nExit 2\n")), Some(line));
        }
    }

    #[test]
    fn other_failures_and_reports_from_long_before_the_end_are_not() {
        for output in ["test_fork failed", "read: Resource temporarily unavailable", "spawn git ENOENT"] {
            assert_eq!(reported_in(output), None);
        }
        assert_eq!(reported_in(&format!("bash: fork: retry\n{}", "test failed\n".repeat(LAST_LINES))), None);
    }
}
