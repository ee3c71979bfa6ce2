//! `aos note`.

use anyhow::Result;

use crate::cli::agent::flags::agent_name;
use crate::cli::{Context, Exit, reply, values};
use crate::heartbeat::{Lease, Request};
use crate::job;
use crate::model::{AgentId, TaskId};

/// Leave a note, which goes into the prompt of each attempt that starts after it
#[derive(clap::Args)]
#[command(
    after_help = "Inside an attempt, the note is that agent's, on its task.\n\nExamples:\n  aos note 'Keep the public API as it is'\n  \
    aos note --task cart 'Round half to even'\n  aos note --pin 'Prices are in cents'     for later goals too"
)]
pub struct Args {
    /// What later attempts should know
    #[arg(required_unless_present = "unpin")]
    text: Option<String>,
    /// For this task alone
    #[arg(long)]
    task: Option<String>,
    /// Keep it in the prompts of later goals too
    #[arg(long, conflicts_with_all = ["task", "agent"])]
    pin: bool,
    /// Let the pinned note with this number end with the present goal
    #[arg(long, value_name = "N", conflicts_with_all = ["text", "task", "pin", "agent"], value_parser = values::whole::<u64>(0))]
    unpin: Option<u64>,
    /// It is this agent's note, and no instruction of a person's
    #[arg(long, value_name = "NAME", value_parser = agent_name)]
    agent: Option<AgentId>,
    /// It is the note of the agent that holds this lease on the task
    #[arg(long, value_name = "N", requires = "task", conflicts_with = "agent", value_parser = values::whole::<u64>(0))]
    lease: Option<u64>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let text = self.text.unwrap_or_default();
        let task = self.task.map(TaskId::from);
        let lease = task.clone().zip(self.lease).map(|(task, number)| Lease { task, number });
        let request = if let Some(note) = self.unpin {
            Request::UnpinNote(note)
        } else if self.pin {
            Request::PinNote(text)
        } else if lease.is_some() || self.agent.is_some() || job::enclosing_job(&context.root()?).is_some() {
            Request::AgentNote { lease, author: self.agent.unwrap_or_default(), task, text }
        } else {
            Request::Note { task, text }
        };
        reply::send(context, request)
    }
}
