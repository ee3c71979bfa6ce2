//! `aos progress`, with which an agent reports that it is alive and what it has spent.

use anyhow::Result;

use super::flags::LeaseFlags;
use crate::cli::{Context, Exit, reply, values};
use crate::heartbeat::Request;
use crate::model::{Spend, Usd};

/// For agents: report a sign of life, and what this attempt has spent so far
#[derive(clap::Args)]
#[command(
    after_help = "The figures are this attempt's totals, not increments. At the attempt's allowance the command \
    returns only once there is more to spend.\n\nExamples:\n  aos progress 'writing the tests'\n  aos progress --usd 0.42 --tokens 18000"
)]
pub struct Args {
    /// What it is doing now
    text: Option<String>,
    /// Dollars so far
    #[arg(long, value_name = "DOLLARS", value_parser = values::dollars)]
    usd: Option<Usd>,
    /// Tokens so far
    #[arg(long, value_name = "N", value_parser = values::whole::<u64>(0))]
    tokens: Option<u64>,
    #[command(flatten)]
    lease_flags: LeaseFlags,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let spend = Spend { usd: self.usd, tokens: self.tokens, estimated: false };
        reply::send(context, Request::Progress { lease: self.lease_flags.lease(), text: self.text, spend })
    }
}
