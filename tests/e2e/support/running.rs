//! A command under test, while it runs and once it has ended.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command};

use super::eventually;

/// Its output goes to files, so that it never waits for the test to read. It is killed if the test ends first.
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

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let status = eventually("the command exits", || self.child.try_wait().unwrap());
        let [stdout, stderr] = self.output.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Ran { code: status.code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[derive(Debug)]
pub struct Ran {
    /// Missing if a signal ended it.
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

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let is_said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(is_said, "expected {text:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }
}
