//! `aos stop`.

use anyhow::Result;

use crate::cli::page::say;
use crate::cli::{Context, Exit};
use crate::heartbeat;
use crate::model::Remedy;
use crate::model::text::counted;

/// End the heartbeat and its jobs. The work so far is kept, and no attempt is used up
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos stop               then `aos run` goes on from there\n  aos stop --in docs     pause one goal and end its jobs"
)]
pub struct Args;

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if context.names_a_goal() {
            let (jobs, resume) = (heartbeat::stop_goal(&context.root()?)?, context.suggest(Remedy::Resume));
            return say(&format!("Paused the goal, and stopped {}. `{resume}` goes on.", counted(jobs, "job")));
        }
        let (had_heartbeat, jobs) = heartbeat::stop(&context.project()?)?;
        say(&match (had_heartbeat, jobs) {
            (false, 0) => "Nothing was running.".into(),
            (true, 0) => "Stopped the heartbeat.".into(),
            (false, jobs) => format!("Stopped {}.", counted(jobs, "job")),
            (true, jobs) => format!("Stopped the heartbeat and {}.", counted(jobs, "job")),
        })
    }
}
