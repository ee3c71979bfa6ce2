//! `aos tick`.

use anyhow::Result;

use super::live::LiveOutput;
use crate::cli::page::say;
use crate::cli::{Context, Exit};
use crate::heartbeat::Heartbeat;
use crate::store::AlreadyRunning;

/// Run one tick and return. The jobs that it starts run on, and the next tick collects them
#[derive(clap::Args)]
#[command(after_help = "Example, in a crontab:\n  * * * * * aos --root /path/to/project tick")]
pub struct Args;

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let root = context.project()?;
        let heartbeat = match Heartbeat::start_for_one_tick(&root) {
            Err(error) if error.is::<AlreadyRunning>() => return say("Skipped: another heartbeat is running."),
            other => other?.for_goal(context.named_goal()?),
        };
        let mut display = LiveOutput::plain();
        let result = heartbeat.tick_once(&mut |progress| display.show(progress));
        display.finish();
        Ok(Exit::after_tick(&result?))
    }
}
