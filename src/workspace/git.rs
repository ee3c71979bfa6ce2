//! Runs the `git` program, for reading only.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// What git printed, if it is installed and succeeded in time.
pub fn output(folder: &Path, arguments: &[&str], timeout: Duration) -> Option<Vec<u8>> {
    let mut git = Command::new("git")
        // Looking must neither lock the user's index nor start a daemon.
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let mut stdout = git.stdout.take()?;
    let (sender, printed) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(stdout.read_to_end(&mut bytes).map(|_| bytes))
    });
    let printed = printed.recv_timeout(timeout).ok().and_then(Result::ok);
    if printed.is_none() {
        let _ = git.kill();
    }
    let succeeded = git.wait().is_ok_and(|status| status.success());
    printed.filter(|_| succeeded)
}
