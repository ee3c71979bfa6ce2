//! `aos progress`.

use anyhow::{Context as _, Result};

use super::budget::{count, dollars};
use super::page::warn;
use super::{Context, Exit};
use crate::job::{self, JobFiles, Report, Standing};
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
    #[arg(long, value_name = "N", value_parser = dollars)]
    usd: Option<Usd>,
    /// Tokens so far
    #[arg(long, value_name = "N", value_parser = count(0))]
    tokens: Option<u64>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        const OUTSIDE: &str =
            "this command is for agents, and works only inside a job\nhint: a person leaves a note with `aos note`";
        let root = context.root()?;
        let job = JobFiles::new(&root, &job::enclosing_job(&root).context(OUTSIDE)?);
        let spend = Spend { usd: self.usd, tokens: self.tokens, estimated: false };
        match job::report(&job, Report { text: self.text, spend, account: None })? {
            Standing::MayGoOn => Ok(Exit::Fine),
            Standing::MustStop => {
                warn("this attempt's allowance is used up; stop working");
                Ok(Exit::NeedsPerson)
            }
        }
    }
}
