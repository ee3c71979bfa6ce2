//! `aos submit`, with which the session that claimed a task hands its work in to be checked.

use std::time::Duration;

use anyhow::Result;

use crate::cli::{Context, Exit, reply, values};
use crate::heartbeat::{Lease, Request};

/// For agents that people drive: hand a claimed task in, and wait for its checks
#[derive(clap::Args)]
#[command(
    after_help = "It exits with 0 once the task is done, with 4 if the attempt failed, and with 3 while it waits for a person or a \
    heartbeat.\n\nExample:\n  aos submit --task cart --lease 1798243200000 'Totals now take coupons'"
)]
pub struct Args {
    /// What you did, and what you did not do or could not test
    summary: String,
    /// The task that you claimed
    #[arg(long)]
    task: String,
    /// The number that the claim gave you
    #[arg(long, value_name = "N", value_parser = values::whole::<u64>(0))]
    lease: u64,
    /// Do not wait for the checks
    #[arg(long)]
    no_wait: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let lease = Lease { task: self.task.into(), number: self.lease };
        let wait = if self.no_wait { Duration::ZERO } else { Duration::MAX };
        let request = Request::Submit { lease, summary: self.summary, wait };
        if self.json { reply::send_for_json(context, request) } else { reply::send(context, request) }
    }
}
