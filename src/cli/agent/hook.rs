//! `aos hook`, which Claude Code runs around every tool call of a session. So it does little, and never reports a
//! failure.

use std::io::{self, IsTerminal};

use anyhow::Result;

use crate::cli::Exit;
use crate::heartbeat::hook::{NAME, SEND_NOTICES, handle_event};
use crate::host::alerts;
use crate::monitor::Monitor;

/// For Claude Code: record one hook event from stdin, and inside an attempt guard its scope and stop a loop
#[derive(clap::Args)]
#[command(
    after_help = "It always exits with 0. `aos integrate claude` registers it, and `aos sessions` shows what it \
    has recorded.\n\nExample:\n  aos hook <event.json"
)]
pub struct Args {}

/// Whether to run the hook without the argument parser. Claude Code takes the exit code of a usage error to mean "deny",
/// so only a request for help is parsed.
pub fn is_called() -> bool {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().is_some_and(|first| first == NAME) && !arguments.any(|word| word == "-h" || word == "--help")
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        // A hook starts a second `aos hook` with this flag, so that the session does not wait for a notification.
        if std::env::args_os().nth(2).is_some_and(|word| word == SEND_NOTICES) {
            return alerts::send_due(&mut Monitor::default()).map(|()| Exit::Success);
        }
        if io::stdin().is_terminal() {
            return crate::cli::page::say(
                "Claude Code runs this, with an event on stdin. `aos integrate claude` sets that up.",
            );
        }
        // Even a panic must print nothing and exit with 0.
        std::panic::set_hook(Box::new(|_| {}));
        let _ = std::panic::catch_unwind(handle_event);
        Ok(Exit::Success)
    }
}
