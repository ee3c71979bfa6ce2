//! Runs `aos` on a machine that misbehaves on request. `mishaps.c` says how.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Project, Ran, Running};

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // Another run of the tests may have the library loaded, so it is replaced and never rewritten.
    let (draft, library) = (folder.join(format!("mishaps-{}.so", std::process::id())), folder.join("mishaps.so"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/mishaps.c");
    let mut compile = Command::new("cc");
    compile.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", source, "-ldl", "-o"]).arg(&draft);
    Running::start(&mut compile).finish().exits(0);
    std::fs::rename(draft, &library).unwrap();
    library
});

impl Project {
    fn exposed(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.env("LD_PRELOAD", &*LIBRARY);
        command
    }

    /// Starts a command that, with all that it starts, suffers the mishaps below.
    pub fn start_exposed(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.exposed(arguments))
    }

    /// Runs a command and cuts its power at its `step`th write, sync, rename or spawn. `None` if it got that far.
    #[track_caller]
    pub fn run_unless_cut_at(&self, step: usize, arguments: &[&str]) -> Option<Ran> {
        let ran = Running::start(self.exposed(arguments).env("CRASH_AT_STEP", step.to_string())).finish();
        ran.code.is_some().then_some(ran)
    }

    /// Starts a command that freezes once it has written to the log, and so keeps the write lock.
    pub fn start_frozen_in_mid_write(&self, arguments: &[&str]) -> Running {
        Running::start(self.exposed(arguments).env("FREEZE_AT_SYNC", "1"))
    }

    pub fn shift_wall_clock(&self, seconds: i64) {
        self.shift("clock-offset", seconds);
    }

    /// Puts both clocks this far ahead of the real ones.
    pub fn let_time_pass(&self, seconds: i64) {
        ["clock-offset", "awake-offset"].iter().for_each(|clock| self.shift(clock, seconds));
    }

    fn shift(&self, clock: &str, seconds: i64) {
        let draft = self.home().join("clock-draft");
        std::fs::write(&draft, seconds.to_string()).unwrap();
        std::fs::rename(draft, self.home().join(clock)).unwrap();
    }

    pub fn fill_disk(&self, is_full: bool) {
        self.switch("disk-full", is_full);
    }

    pub fn refuse_full_syncs(&self) {
        self.switch("no-full-sync", true);
    }

    /// Holds each new supervisor before its claim; `await_hold("slow-supervisors")` finds it.
    pub fn delay_supervisors(&self, is_delayed: bool) {
        self.switch("slow-supervisors", is_delayed);
    }

    /// Turns one of the mishaps in `mishaps.c` on or off.
    pub fn switch(&self, name: &str, is_on: bool) {
        let path = self.home().join(name);
        if is_on { std::fs::write(path, "") } else { std::fs::remove_file(path) }.unwrap();
    }
}
