//! A command under test, while it runs and once it has ended.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command};

use serde_json::Value;

use super::{Process, Signal, eventually, wait_until};

/// A started command, which is killed if the test ends first. Its output goes to files, so that it never blocks on a
/// full pipe.
pub struct Running {
    child: Child,
    output: [File; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let child = command.stdout(output[0].try_clone().unwrap()).stderr(output[1].try_clone().unwrap()).spawn();
        Self { child: child.unwrap(), output }
    }

    pub fn process(&self) -> Process {
        Process(self.child.id())
    }

    pub fn signal(&self, signal: Signal) -> &Self {
        self.process().signal(signal);
        self
    }

    /// `kill -9`, and waits until it has taken effect.
    pub fn kill(self) {
        drop(self);
    }

    /// Its stdout and stderr so far.
    pub(super) fn printed(&self) -> [String; 2] {
        self.output.each_ref().map(|file| {
            let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
            file.read_exact_at(&mut bytes, 0).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        })
    }

    /// Waits until it has printed `text`, on either stream.
    #[track_caller]
    pub fn await_output(&self, text: &str) -> &Self {
        wait_until(&format!("it prints {text:?}"), || self.printed().iter().any(|stream| stream.contains(text)));
        self
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let status = eventually("the command exits", || self.child.try_wait().unwrap());
        let [stdout, stderr] = self.printed();
        Ran { code: status.code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("A command that was under way printed:\n{}", self.printed().concat());
        }
    }
}

/// The exit code and output of a command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended the command.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let is_said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(is_said, "expected {text:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let is_said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!is_said, "did not expect {text:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Its stdout, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }
}
