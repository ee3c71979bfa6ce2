//! `aos pause`.

use anyhow::Result;

use crate::cli::{Context, Exit, reply};
use crate::heartbeat::Request;

/// Start nothing new. Attempts under way finish, and the goal's wall clock stands still
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  aos pause\n  aos stop      also ends the attempts under way")]
pub struct Args;

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        reply::send(context, Request::Pause)
    }
}
