//! The steering commands that are one request each: `retry`, `release`, `cancel`, `pause` and `resume`.

use std::io::IsTerminal;

use anyhow::Result;

use crate::cli::agent::claim::LeaseFlags;
use crate::cli::page::{confirm, declined, say};
use crate::cli::{Context, Exit, values};
use crate::engine::requests;
use crate::engine::waiting::held_tasks;
use crate::heartbeat::agent_requests;
use crate::model::TaskId;
use crate::model::text::{command_for, counted, listed};
use crate::store::lock;

/// Says what was done, and that nothing will come of it until a heartbeat runs.
pub fn say_next(context: &Context, done: &str) -> Result<Exit> {
    let (root, snapshot) = context.snapshot()?;
    if lock::heartbeat_is_running(&root) || snapshot.state().has_ended() {
        return say(done);
    }
    say(&format!("{done} No heartbeat is running: start one with `{}`.", context.suggest("aos run")))
}

/// Give a failed or cancelled task another attempt
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos retry cart\n  aos retry cart --attempts 3\n  aos retry cart --checks-only     after fixing it yourself"
)]
pub struct Retry {
    /// The task to run again
    task: String,
    /// Leave it at least this many attempts
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = values::whole::<u32>(1))]
    attempts: u32,
    /// Only run its checks, to verify a fix that you made
    #[arg(long)]
    checks_only: bool,
}

impl Retry {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let task = TaskId::from(self.task);
        let mut session = context.session()?;
        let is_in_a_new_goal = session.retry(&task, self.attempts, self.checks_only)?;
        let mut said = format!("{task} will {}.", if self.checks_only { "have its checks run" } else { "run again" });
        if let Some(state) = session.state().filter(|_| is_in_a_new_goal) {
            said += " The goal had ended, so a new one goes on from its work and its spend";
            said += &if state.branch.tip.is_some() { format!(", on {}.", state.goal.id.branch()) } else { ".".into() };
        }
        say_next(context, &said)
    }
}

/// Let a held task run; or, with a lease, give a claimed task back at no cost in attempts
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos release 7\n  aos release --held\n  aos release --task cart --lease 1798243200000 --reason 'Needs the database'"
)]
pub struct Release {
    /// The held tasks that may run
    #[arg(value_name = "TASK", required_unless_present_any = ["held", "lease"], conflicts_with = "lease")]
    tasks: Vec<String>,
    /// Every held task
    #[arg(long, conflicts_with_all = ["tasks", "lease"])]
    held: bool,
    #[command(flatten)]
    holding: LeaseFlags,
    /// Why the claim is given back, for whoever takes it next
    #[arg(long, requires = "lease")]
    reason: Option<String>,
}

impl Release {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if let Some(lease) = self.holding.lease() {
            agent_requests::release(&context.root()?, &lease, self.reason.as_deref())?;
            return say(&format!("{} is free again. Its work so far is kept.", lease.task));
        }
        let tasks: Vec<TaskId> = self.tasks.into_iter().map(TaskId::from).collect();
        let released = context.session()?.request(|tx, _| held_tasks::release(tx, &tasks))?;
        say_next(context, &format!("Released {}.", listed(released)))
    }
}

/// Cancel a task, or the whole goal, and end what it is running
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos cancel docs     it stops counting toward the goal; its dependents wait\n  aos cancel          the goal ends"
)]
pub struct Cancel {
    /// The task to cancel [default: the whole goal]
    task: Option<String>,
    /// Every held task, and those that wait for one, so that the goal can end without them
    #[arg(long, conflicts_with = "task")]
    held: bool,
    /// Do not ask before cancelling the whole goal, or its last open task
    #[arg(short, long)]
    yes: bool,
}

impl Cancel {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (mut session, task) = (context.session()?, self.task.map(TaskId::from));
        if self.held {
            let cancelled = session.request(|tx, _| held_tasks::cancel(tx))?;
            session.await_stops()?;
            return say_next(
                context,
                &format!("Cancelled {}: {}.", counted(cancelled.len(), "task"), listed(&cancelled)),
            );
        }
        // Also with no terminal, where `aos cancel $TASK` with an empty variable would otherwise end the goal.
        if task.is_none() && !self.yes && !confirm("Cancel the whole goal?", "`--yes` to cancel the whole goal")? {
            return declined("Nothing was cancelled.");
        }
        if let Some(task) = &task
            && session.request(|tx, _| Ok(requests::cancel_would_end_goal(tx.state(), task)))?
        {
            let retry = context.suggest(&command_for("retry", task.as_str()));
            say(&format!(
                "{task} is the last open task, so cancelling it ends the goal. `{retry}` would take it up again."
            ))?;
            if !self.yes && std::io::stdin().is_terminal() && !confirm(&format!("Cancel {task}?"), "`--yes`")? {
                return declined("Nothing was cancelled.");
            }
        }
        session.request(|tx, _| match &task {
            Some(task) => requests::cancel_task(tx, task),
            None => requests::cancel_goal(tx),
        })?;
        session.await_stops()?;
        session.warnings.iter().for_each(|warning| crate::cli::page::warn(warning));
        say(&task.map_or("The goal is cancelled.".into(), |task| format!("{task} is cancelled.")))
    }
}

/// Start nothing new. Attempts under way finish, and the goal's wall clock stands still
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  aos pause\n  aos stop      also ends the attempts under way")]
pub struct Pause;

impl Pause {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let opening =
            if context.session()?.request(|tx, _| requests::pause(tx))? { "Paused" } else { "It was paused already" };
        say(&format!("{opening}. `{}` goes on.", context.suggest("aos resume")))
    }
}

/// Go on after a pause, try a held runtime again, or have a blocked goal's checks run again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  aos resume")]
pub struct Resume;

impl Resume {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut session = context.session()?;
        let (was_paused, changed) = session.request(|tx, _| Ok((tx.state().paused, requests::resume(tx)?)))?;
        let opening = if was_paused { "Resumed, but the goal is blocked" } else { "The goal is still blocked" };
        match session.state().and_then(|state| state.goal.blocked_reason.as_ref()) {
            Some(reason) => say(&format!("{opening}: {reason}")).map(|_| Exit::NeedsPerson),
            None => say_next(context, if changed { "Resumed." } else { "It was not paused." }),
        }
    }
}
