//! Keeps the machine from going to sleep while it is idle.
//!
//! `caffeinate` or `systemd-inhibit` keeps the machine awake while its child `cat` runs, and `cat` reads a pipe that
//! only we write to. The machine is therefore released when this process ends, however it ends.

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

/// The command that keeps the machine awake until its stdin closes. With an empty stdin, it only tests that this works.
pub fn command() -> Command {
    let mut command = Command::new(PROGRAM);
    if cfg!(target_os = "macos") {
        command.arg("-i");
    } else {
        // Desktops with their own idle timers respect only `sleep`.
        command.args(["--what=idle:sleep", "--who=aos", "--why=Work toward a goal is under way"]);
    }
    command.arg("cat");
    command
}

/// Returns at once. If the system refuses, another thread later calls `on_refusal` with the reason.
pub fn inhibit_sleep(on_refusal: impl FnOnce(String) + Send + 'static) -> Result<SleepInhibitor> {
    let mut command = command();
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).current_dir("/").process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot run {PROGRAM}"))?;
    let inhibitor = SleepInhibitor { _pipe: child.stdin.take() };
    std::thread::Builder::new().spawn(move || -> io::Result<()> {
        let ended = child.wait_with_output()?;
        if !ended.status.success() {
            on_refusal(failure(PROGRAM, ended.status, &String::from_utf8_lossy(&ended.stderr)));
        }
        Ok(())
    })?;
    Ok(inhibitor)
}
