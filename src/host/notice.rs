//! Hands one notice to the desktop and to the user's `notify_command`.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{desktop, program};
use crate::model::text::printable;

const LONGEST_DELIVERY: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
pub struct OutgoingNotice {
    pub to_desktop: bool,
    pub to_command: Option<String>,
    /// What `notify_command` reads. Its `title` and `text` are the words for a person.
    pub notice: Value,
}

impl OutgoingNotice {
    /// A desktop that cannot be reached is usual on a server, so only the command's failure is an error.
    pub fn deliver(&self, folder: &Path, variables: &[(&str, &Path)]) -> Result<()> {
        let [title, text] = ["title", "text"].map(|key| self.notice[key].as_str().unwrap_or_default());
        std::thread::scope(|scope| {
            if self.to_desktop {
                scope.spawn(|| program::run(&mut desktop::command(title, text), b"", LONGEST_DELIVERY));
            }
            let Some(line) = &self.to_command else { return Ok(()) };
            let mut command = Command::new("/bin/sh");
            command.args(["-c", "--", line]).current_dir(folder).envs(variables.iter().copied());
            command.env("AOS_NOTICE_TITLE", &*printable(title)).env("AOS_NOTICE_TEXT", &*printable(text));
            let input = format!("{}\n", self.notice);
            program::run_as("`notify_command`", &mut command, input.as_bytes(), LONGEST_DELIVERY)
                .map(drop)
                .context("a notice was not delivered")
        })
    }
}
