//! Runs `aos` with injected faults, such as a full disk or a shifted clock. The preloaded library `faults.c` injects
//! them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Project, Ran, Running};

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // Another run of the tests may have the library loaded, so it is replaced and never rewritten.
    let (draft, library) = (folder.join(format!("faults-{}.so", std::process::id())), folder.join("faults.so"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/faults.c");
    let mut compile = Command::new("cc");
    compile.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", source, "-ldl", "-o"]).arg(&draft);
    Running::start(&mut compile).finish().exits(0);
    std::fs::rename(draft, &library).unwrap();
    library
});

impl Project {
    fn command_with_faults(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.env("LD_PRELOAD", &*LIBRARY);
        command
    }

    /// Starts a command in which, with all its children, the faults below take effect.
    pub fn start_with_faults(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.command_with_faults(arguments))
    }

    /// Runs a command and simulates a power cut at its `step`th write, sync, rename or spawn. Returns `None` if the cut
    /// happened.
    #[track_caller]
    pub fn run_unless_cut_at(&self, step: usize, arguments: &[&str]) -> Option<Ran> {
        let ran = Running::start(self.command_with_faults(arguments).env("CRASH_AT_STEP", step.to_string())).finish();
        ran.code.is_some().then_some(ran)
    }

    /// Starts a command that freezes once it has written to the log, and so keeps the write lock.
    pub fn start_frozen_in_mid_write(&self, arguments: &[&str]) -> Running {
        Running::start(self.command_with_faults(arguments).env("FREEZE_AT_SYNC", "1"))
    }

    pub fn shift_wall_clock(&self, seconds: i64) {
        self.shift("clock-offset", seconds);
    }

    /// Puts both clocks this far ahead of the real ones.
    pub fn let_time_pass(&self, seconds: i64) {
        self.shift("clock-offset", seconds);
        self.shift("awake-offset", seconds);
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

    /// Stops each new supervisor before it claims its job. `await_barrier("slow-supervisors")` waits for one.
    pub fn delay_supervisors(&self, is_delayed: bool) {
        self.switch("slow-supervisors", is_delayed);
    }

    /// Turns one of the faults in `faults.c` on or off.
    pub fn switch(&self, name: &str, is_on: bool) {
        let path = self.home().join(name);
        if is_on { std::fs::write(path, "") } else { std::fs::remove_file(path) }.unwrap();
    }
}
