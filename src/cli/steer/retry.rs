//! `aos retry`.

use anyhow::Result;

use crate::cli::{Context, Exit, reply, values};
use crate::heartbeat::Request;

/// Give a failed or cancelled task another attempt
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos retry cart\n  aos retry cart --attempts 3\n  aos retry cart --checks-only     after fixing it yourself"
)]
pub struct Args {
    /// The task to run again
    task: String,
    /// Leave it at least this many attempts
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = values::whole::<u32>(1))]
    attempts: u32,
    /// Only run its checks, to verify a fix that you made
    #[arg(long)]
    checks_only: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let Self { task, attempts, checks_only } = self;
        reply::send(context, Request::Retry { task: task.into(), attempts, checks_only })
    }
}
