//! `aos cancel`.

use std::io::IsTerminal;

use anyhow::Result;

use crate::cli::page::{confirm, declined, say};
use crate::cli::{Context, Exit, reply, values};
use crate::engine::requests;
use crate::heartbeat::Request;
use crate::model::text::listed;
use crate::model::{Remedy, TaskId};

/// Cancel tasks, or the whole goal, and end what they are running
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos cancel docs     it stops counting toward the goal; its dependents wait\n  aos cancel a b      both, or neither if one cannot be\n  aos cancel          the goal ends"
)]
pub struct Args {
    /// The tasks to cancel [default: the whole goal]
    task: Vec<String>,
    /// Every held task, and those that wait for one, so that the goal can end without them
    #[arg(long, conflicts_with = "task")]
    held: bool,
    /// Do not ask before cancelling the whole goal, or its last open tasks
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if self.held {
            return reply::send(context, Request::CancelHeld);
        }
        let tasks = values::distinct_tasks(&self.task);
        if !self.confirm(context, &tasks)? {
            return declined("Nothing was cancelled.");
        }
        reply::send(context, if tasks.is_empty() { Request::CancelGoal } else { Request::CancelTasks(tasks) })
    }

    /// Asks first if the goal would end. Returns whether to go ahead.
    fn confirm(&self, context: &Context, tasks: &[TaskId]) -> Result<bool> {
        let mut session = context.session()?;
        let Some(first) = tasks.first() else {
            // This fails with no terminal, so that `aos cancel $TASK` with an empty variable cannot end the goal.
            return Ok(self.yes || confirm("Cancel the whole goal?", "`--yes` to cancel the whole goal")?);
        };
        if !session.request(|tx, _| Ok(requests::cancelling_all_would_end_goal(tx.state(), tasks)))? {
            return Ok(true);
        }
        let (names, retry) = (listed(tasks), context.suggest(Remedy::Retry(first.clone())));
        say(&if tasks.len() == 1 {
            format!("{names} is the last open task, so cancelling it ends the goal. `{retry}` would take it up again.")
        } else {
            format!(
                "{names} are the last open tasks, so cancelling them ends the goal. `{retry}` would take one up again."
            )
        })?;
        Ok(self.yes || !std::io::stdin().is_terminal() || confirm(&format!("Cancel {names}?"), "`--yes`")?)
    }
}
