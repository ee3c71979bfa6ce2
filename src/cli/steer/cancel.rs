//! `aos cancel`.

use std::io::IsTerminal;

use anyhow::Result;

use crate::cli::page::{confirm, declined, say};
use crate::cli::{Context, Exit, reply};
use crate::engine::requests;
use crate::heartbeat::Request;
use crate::model::{Remedy, TaskId};

/// Cancel a task, or the whole goal, and end what it is running
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos cancel docs     it stops counting toward the goal; its dependents wait\n  aos cancel          the goal ends"
)]
pub struct Args {
    /// The task to cancel [default: the whole goal]
    task: Option<String>,
    /// Every held task, and those that wait for one, so that the goal can end without them
    #[arg(long, conflicts_with = "task")]
    held: bool,
    /// Do not ask before cancelling the whole goal, or its last open task
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if self.held {
            return reply::send(context, Request::CancelHeld);
        }
        let task = self.task.as_deref().map(TaskId::from);
        if !self.confirm(context, task.as_ref())? {
            return declined("Nothing was cancelled.");
        }
        reply::send(context, task.map_or(Request::CancelGoal, Request::CancelTask))
    }

    /// Asks first if the goal would end. Returns whether to go ahead.
    fn confirm(&self, context: &Context, task: Option<&TaskId>) -> Result<bool> {
        let mut session = context.session()?;
        let Some(task) = task else {
            // This fails with no terminal, so that `aos cancel $TASK` with an empty variable cannot end the goal.
            return Ok(self.yes || confirm("Cancel the whole goal?", "`--yes` to cancel the whole goal")?);
        };
        if !session.request(|tx, _| Ok(requests::cancel_would_end_goal(tx.state(), task)))? {
            return Ok(true);
        }
        let retry = context.suggest(Remedy::Retry(task.clone()));
        say(&format!(
            "{task} is the last open task, so cancelling it ends the goal. `{retry}` would take it up again."
        ))?;
        Ok(self.yes || !std::io::stdin().is_terminal() || confirm(&format!("Cancel {task}?"), "`--yes`")?)
    }
}
