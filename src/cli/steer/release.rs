//! `aos release`.

use anyhow::Result;

use crate::cli::agent::flags::LeaseFlags;
use crate::cli::{Context, Exit, reply};
use crate::heartbeat::Request;
use crate::model::TaskId;

/// Let a held task run; or, with a lease, give a claimed task back at no cost in attempts
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos release 7\n  aos release --held\n  aos release --task cart --lease 1798243200000 --reason 'Needs the database'"
)]
pub struct Args {
    /// The held tasks that may run
    #[arg(value_name = "TASK", required_unless_present_any = ["held", "lease"], conflicts_with = "lease")]
    tasks: Vec<String>,
    /// Every held task
    #[arg(long, conflicts_with_all = ["tasks", "lease"])]
    held: bool,
    #[command(flatten)]
    claim: LeaseFlags,
    /// Why the claim is given back, for whoever takes it next
    #[arg(long, requires = "lease")]
    reason: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let request = match self.claim.lease() {
            Some(lease) => Request::ReleaseClaim { lease, reason: self.reason },
            None => Request::ReleaseHeld(self.tasks.into_iter().map(TaskId::from).collect()),
        };
        reply::send(context, request)
    }
}
