//! Shows a notification on the desktop.

use std::process::Command;

use crate::model::text::printable;

pub const PROGRAM: &str = if cfg!(target_os = "macos") { "osascript" } else { "notify-send" };

/// The command that shows a notification. The title and text are arguments, so they cannot be run as code.
pub fn command(title: &str, text: &str) -> Command {
    let (title, text) = (printable(title), printable(text));
    let mut command = Command::new(PROGRAM);
    if cfg!(target_os = "macos") {
        let script = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];
        command.args(script.into_iter().flat_map(|line| ["-e", line])).args(["--", &title, &text]);
    } else {
        // notify-send reads backslash escapes in the body, and the desktop then reads markup.
        let text = text.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        command.args(["--app-name=aos", "--", &title, &text]);
    }
    command
}
