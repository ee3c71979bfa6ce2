//! Keeps the machine from idle sleep.
//!
//! The system's own tool holds the lock for as long as its `cat` runs, and that reads a pipe which only we write to.
//! So the lock ends with this process, however that ends.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};

use anyhow::{Context, Result};

use super::program::failure;

pub const PROGRAM: &str = if cfg!(target_os = "macos") { "caffeinate" } else { "systemd-inhibit" };

/// The machine stays awake until this is dropped.
pub struct SleepInhibitor {
    _pipe: Option<ChildStdin>,
}

/// With an empty stdin, it takes the lock and gives it back at once.
pub fn command() -> Command {
    let mut command = Command::new(PROGRAM);
    if cfg!(target_os = "macos") {
        command.arg("-i");
    } else {
        // Desktops with idle timers of their own heed only `sleep`.
        command.args(["--what=idle:sleep", "--who=aos", "--why=Work toward a goal is under way"]);
    }
    command.arg("cat");
    command
}

/// Never waits. A refusal comes later, to `on_refusal`, from another thread.
pub fn hold(on_refusal: impl FnOnce(String) + Send + 'static) -> Result<SleepInhibitor> {
    let mut command = command();
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).current_dir("/").process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot run {PROGRAM}"))?;
    let hold = SleepInhibitor { _pipe: child.stdin.take() };
    std::thread::Builder::new().spawn(move || -> io::Result<()> {
        let ended = child.wait_with_output()?;
        if !ended.status.success() {
            on_refusal(failure(PROGRAM, ended.status, &String::from_utf8_lossy(&ended.stderr)));
        }
        Ok(())
    })?;
    Ok(hold)
}
