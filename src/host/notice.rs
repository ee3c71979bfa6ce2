//! Delivers one notification to the desktop and to the user's `notify_command`.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{desktop, program};
use crate::model::text::printable;

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(60);

/// A notification, and where to send it.
#[derive(Serialize, Deserialize)]
pub struct OutgoingNotice {
    pub to_desktop: bool,
    /// The shell command, if one is set.
    pub to_command: Option<String>,
    /// The JSON that `notify_command` gets on stdin. Its `title` and `text` are for a person to read.
    pub notice: Value,
}

impl OutgoingNotice {
    /// Sends the notification, running the command in `folder`. Only the command's failure is an error, since a server
    /// usually has no desktop.
    pub fn deliver(&self, folder: &Path, variables: &[(&str, &Path)]) -> Result<()> {
        let [title, text] = ["title", "text"].map(|key| self.notice[key].as_str().unwrap_or_default());
        std::thread::scope(|scope| {
            if self.to_desktop {
                scope.spawn(|| program::run(&mut desktop::command(title, text), b"", DELIVERY_TIMEOUT));
            }
            let Some(line) = &self.to_command else { return Ok(()) };
            let mut command = Command::new("/bin/sh");
            command.args(["-c", "--", line]).current_dir(folder).envs(variables.iter().copied());
            command.env("AOS_NOTICE_TITLE", &*printable(title)).env("AOS_NOTICE_TEXT", &*printable(text));
            let input = format!("{}\n", self.notice);
            program::run_as("`notify_command`", &mut command, input.as_bytes(), DELIVERY_TIMEOUT)
                .map(drop)
                .context("a notice was not delivered")
        })
    }
}
