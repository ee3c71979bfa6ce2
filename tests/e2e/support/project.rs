//! A temporary project, with a home folder of its own.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Ran, Running};

pub struct Project {
    temporary: TempDir,
}

impl Project {
    pub fn new() -> Self {
        let temporary = tempfile::Builder::new().prefix("aos-test-").tempdir().unwrap();
        for folder in ["project", "home"] {
            std::fs::create_dir(temporary.path().join(folder)).unwrap();
        }
        Self { temporary }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.temporary.path().canonicalize().unwrap().join("project").join(name)
    }

    /// `.aos/`, unless the project is a root itself.
    pub fn root(&self) -> PathBuf {
        self.path(if self.path("state").is_dir() { "" } else { ".aos" })
    }

    /// Empty if the file is missing.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// A program to run in the project, with nothing of the tester's environment but its PATH.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.temporary.path().join("home"));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_aos"));
        command.args(arguments);
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn aos(&self, arguments: &[&str]) -> Ran {
        self.start(arguments).finish()
    }

    /// The log's whole lines.
    pub fn events(&self) -> Vec<Value> {
        let log = std::fs::read(self.root().join("state/events.ndjson")).unwrap_or_default();
        log.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    /// The events with this `data.kind`.
    pub fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["data"]["kind"] == kind).collect()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if self.root().join("run").is_dir() {
            let _ = self.command(&["stop"]).output();
        }
    }
}
