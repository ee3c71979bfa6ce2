//! `aos resume`.

use anyhow::Result;

use crate::cli::{Context, Exit, reply};
use crate::heartbeat::Request;

/// Go on after a pause, try an unavailable runtime again, or have a blocked goal's checks run again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  aos resume")]
pub struct Args;

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        reply::send(context, Request::Resume)
    }
}
