//! A temporary project, with a home folder of its own.

use std::cell::Cell;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Ran, Running};

pub struct Project {
    temporary: TempDir,
    /// Whether its root must be valid AOS-1 when the test ends.
    must_end_valid: Cell<bool>,
}

impl Project {
    pub fn new() -> Self {
        super::process::stop_ignoring_signals_in_children();
        let temporary = tempfile::Builder::new().prefix("aos-test-").tempdir().unwrap();
        for folder in ["project", "home"] {
            std::fs::create_dir(temporary.path().join(folder)).unwrap();
        }
        Self { temporary, must_end_valid: Cell::new(true) }
    }

    /// For a test that ends with a root that is not valid AOS-1.
    pub fn leaves_its_root_broken_on_purpose(&self) -> &Self {
        self.must_end_valid.set(false);
        self
    }

    /// The home folder. It is outside the project, so git does not see its files.
    pub fn home(&self) -> PathBuf {
        self.temporary.path().canonicalize().unwrap().join("home")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.temporary.path().canonicalize().unwrap().join("project").join(name)
    }

    /// `.aos/`, unless the project is a root itself.
    pub fn root(&self) -> PathBuf {
        self.path(if self.path("state").is_dir() { "" } else { ".aos" })
    }

    /// The text of a file in the project, or an empty string if it is missing.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        self.read(name).lines().map(str::to_owned).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Every file in the project with its content, to show that a command changed nothing.
    pub fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let entries = walkdir::WalkDir::new(self.path("")).sort_by_file_name().into_iter().flatten();
        let paths = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.path().to_owned());
        paths.map(|path| (path.strip_prefix(self.path("")).unwrap().into(), std::fs::read(&path).unwrap())).collect()
    }

    /// Writes a file in place, and creates its parent folders.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
        self
    }

    /// A program to run in the project, with nothing of the tester's environment but its PATH.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        let path = format!("{}/tests/e2e/support/bin:{}", env!("CARGO_MANIFEST_DIR"), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("HOME", self.home());
        // No test may take the dashboard's usual port.
        command.env("PORT", "0");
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

    /// Runs the `validate` binary.
    #[track_caller]
    pub fn validate(&self, arguments: &[&str]) -> Ran {
        Running::start(self.program(env!("CARGO_BIN_EXE_validate")).args(arguments)).finish()
    }

    /// Applies `plan.toml`.
    #[track_caller]
    pub fn apply(&self) -> &Self {
        self.aos(&["apply", "plan.toml"]).exits(0);
        self
    }

    /// Runs `plan.toml` until its goal ends or waits for a person.
    #[track_caller]
    pub fn run_plan(&self) -> Ran {
        self.aos(&["run", "plan.toml", "--exit-when", "idle"])
    }

    /// Runs the current goal until it ends or waits for a person.
    #[track_caller]
    pub fn run(&self) -> Ran {
        self.aos(&["run", "--exit-when", "idle"])
    }

    /// Starts a heartbeat on `plan.toml`, which stays until the goal ends.
    pub fn start_plan(&self) -> Running {
        self.start(&["run", "plan.toml"])
    }

    /// The events in the log. A torn line is left out.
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
        if std::thread::panicking() {
            let log = self.command(&["events", "--all", "-n", "40"]).output().unwrap();
            eprintln!("The log ends:\n{}", String::from_utf8_lossy(&log.stdout));
        }
        if self.root().join("run").is_dir() {
            let _ = self.command(&["stop"]).output();
        }
        let has_goal = self.root().join("state/goal.json").exists() || !self.events().is_empty();
        if has_goal && self.must_end_valid.get() && !std::thread::panicking() {
            self.validate(&["--strict", self.root().to_str().unwrap()]).exits(0);
        }
        if self.must_end_valid.get() && !std::thread::panicking() {
            for root in self.queued_roots() {
                self.validate(&["--strict", root.to_str().unwrap()]).exits(0);
            }
        }
    }
}
