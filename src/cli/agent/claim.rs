//! `aos claim`, `aos submit` and `aos ask`, and the flags that name a claim.

use std::time::Duration;

use anyhow::Result;

use crate::cli::page::{BOLD, COMMAND, DIM, PLAIN, Page, print_json, say};
use crate::cli::{Context, Exit, values};
use crate::engine::attempt::claims::Claimant;
use crate::heartbeat::agent_requests::{self, Lease};
use crate::model::text::{shell_word, span_of_seconds};
use crate::model::{AgentId, TaskId, TaskStatus, fields};

/// Inside an attempt that aos started, neither is needed.
#[derive(clap::Args)]
pub struct LeaseFlags {
    /// The task that you claimed
    #[arg(long, requires = "lease")]
    task: Option<String>,
    /// The number that the claim gave you
    #[arg(long, requires = "task", value_name = "N", value_parser = values::whole::<u64>(0))]
    lease: Option<u64>,
}

impl LeaseFlags {
    pub fn lease(self) -> Option<Lease> {
        Some(Lease { task: self.task?.into(), number: self.lease? })
    }
}

pub fn agent_name(text: &str) -> Result<AgentId, String> {
    fields::id(&text.into()).map_err(|wanted| format!("it must be {wanted}"))
}

pub fn claimant(agent: Option<AgentId>) -> Claimant {
    Claimant { is_exact: agent.is_some(), name: agent.unwrap_or_else(|| "guest".into()) }
}

/// For agents that people drive: take a task, and get its lease, its folder and its brief
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  aos claim\n  aos claim cart --agent ana --json")]
pub struct Claim {
    /// The task to take [default: the most urgent that is ready]
    task: Option<String>,
    /// Who is claiming: a name from the plan's roster, or a new one [default: guest]
    #[arg(long, value_name = "NAME", value_parser = agent_name)]
    agent: Option<AgentId>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Claim {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let root = context.root()?;
        let claim =
            agent_requests::claim(&root, self.task.map(TaskId::from).as_ref(), &claimant(self.agent), Duration::MAX)?;
        if self.json {
            return print_json(&claim).map(|()| Exit::Fine);
        }
        let (mut page, folder) = (Page::default(), claim.folder.unwrap_or_default());
        page.quote("", &claim.brief.unwrap_or_default()).blank();
        page.row(&[(BOLD, &format!("{} is yours, with lease {}.", claim.task, claim.lease))]);
        page.line(&format!("Work in {}", folder.display()));
        let (silence, most) = (span_of_seconds(claim.lease_s), span_of_seconds(claim.timeout_s));
        page.line(&format!("The lease runs out after {silence} without a report, and after {most} at the latest."));
        // A worktree lies outside the project, where nothing would find the root.
        let aos = format!("aos --root {}", shell_word(&root.dir().to_string_lossy()));
        let held = format!("--task={} --lease {}", shell_word(claim.task.as_str()), claim.lease);
        for (label, verb, rest) in [
            ("Report     ", "progress", " 'WHAT YOU ARE DOING'"),
            ("Hand in    ", "submit", " 'SUMMARY'"),
            ("Ask        ", "ask", " 'QUESTION' --recommended 'ANSWER'"),
            ("Give back  ", "release", ""),
        ] {
            page.whole_row(&[(DIM, label), (COMMAND, &format!("{aos} {verb} {held}{rest}"))]);
        }
        page.print()?;
        Ok(Exit::Fine)
    }
}

/// For agents that people drive: hand a claimed task in, and wait for its checks
#[derive(clap::Args)]
#[command(
    after_help = "It exits with 0 once the task is done, with 4 if the attempt failed, and with 3 while it waits for a person or a \
    heartbeat.\n\nExample:\n  aos submit --task cart --lease 1798243200000 'Totals now take coupons'"
)]
pub struct Submit {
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

impl Submit {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (lease, patience) = (
            Lease { task: self.task.into(), number: self.lease },
            if self.no_wait { Duration::ZERO } else { Duration::MAX },
        );
        let verdict = agent_requests::submit(&context.root()?, &lease, &self.summary, patience)?;
        if self.json {
            print_json(&verdict)?;
        } else {
            let mut page = Page::default();
            page.whole_row(&[(BOLD, verdict.task.as_str()), (PLAIN, " "), (PLAIN, &verdict.text)]);
            page.quote("  │ ", verdict.output.as_deref().unwrap_or_default()).print()?;
        }
        Ok(match verdict.status {
            TaskStatus::Done => Exit::Fine,
            TaskStatus::Failed | TaskStatus::Cancelled => Exit::FailedOrCancelled,
            _ => Exit::NeedsPerson,
        })
    }
}

/// For agents: ask the person what only they can decide. The task is parked, at no cost in attempts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  aos ask 'Do coupons stack?' --recommended 'No: one coupon an order'")]
pub struct Ask {
    /// With all that the person needs in order to decide
    question: String,
    /// The answer that you would give
    #[arg(long, value_name = "ANSWER")]
    recommended: String,
    #[command(flatten)]
    holding: LeaseFlags,
}

impl Ask {
    pub fn run(self, context: &Context) -> Result<Exit> {
        agent_requests::ask(&context.root()?, self.holding.lease().as_ref(), &self.question, &self.recommended)?;
        say(agent_requests::ASKED)
    }
}
