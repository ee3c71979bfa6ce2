//! `aos stop`.

use anyhow::Result;

use crate::cli::page::say;
use crate::cli::{Context, Exit};
use crate::heartbeat;
use crate::model::text::counted;

/// End the heartbeat and its jobs. The work so far is kept, and no attempt is used up
#[derive(clap::Args)]
#[command(after_help = "Example:\n  aos stop     then `aos run` goes on from there")]
pub struct Args;

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        say(&match heartbeat::stop(&context.root()?)? {
            (false, 0) => "Nothing was running.".into(),
            (true, 0) => "Stopped the heartbeat.".into(),
            (false, jobs) => format!("Stopped {}.", counted(jobs, "job")),
            (true, jobs) => format!("Stopped the heartbeat and {}.", counted(jobs, "job")),
        })
    }
}
