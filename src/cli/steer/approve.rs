//! `aos approve` and `aos reject`.

use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::Result;
use serde_json::json;

use super::controls::say_next;
use crate::cli::inspect::{diff, show};
use crate::cli::page::{BOLD, Page, confirm, declined, print_json, say};
use crate::cli::{Context, Exit};
use crate::engine::attempt::gate::{self, ApprovalSubject};
use crate::engine::edits;
use crate::engine::goal::proposals;
use crate::heartbeat::Session;
use crate::model::{Digest, Gate, Phase, Suspicion, SuspicionKind, TaskId};
use crate::view;

/// See what a gated task would do, or has done, and approve exactly that
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos approve deploy\n  aos approve deploy --hash 3fa91c07b2de     only if it is still what you saw\n  \
    aos approve deploy --dry-run --json        what waits, and its hash\n  \
    aos approve --edits                        hand edits made while a job was running\n  \
    aos approve --plan                         tasks that an agent has proposed"
)]
pub struct Approve {
    /// The task that waits at a gate
    #[arg(required_unless_present_any = ["edits", "plan"])]
    task: Option<String>,
    /// Approve the tasks that an agent has proposed, instead of a task
    #[arg(long, conflicts_with_all = ["task", "edits"])]
    plan: bool,
    /// Approve the hand edits that wait, instead of a task
    #[arg(long, conflicts_with = "task")]
    edits: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Do not ask, and refuse unless this is the hash of what waits
    #[arg(long)]
    hash: Option<String>,
    /// Show what waits, with its hash, and approve nothing
    #[arg(long, conflicts_with_all = ["yes", "hash"])]
    dry_run: bool,
    /// With --dry-run, print it as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
}

impl Approve {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut session = context.session()?;
        match self.task.as_deref().map(TaskId::from) {
            Some(task) => self.approve_task(context, &mut session, &task),
            None if self.plan => self.approve_plan(context, &mut session),
            None => self.approve_edits(&mut session),
        }
    }

    /// Shows the page, and goes on with the hash that the person agreed to. No lock is held while they think.
    fn agree(&self, page: &mut Page, hash: &Digest) -> Result<ControlFlow<Exit, String>> {
        if self.json {
            let text = anstream::adapter::strip_str(page.as_str()).to_string();
            return print_json(&json!({"hash": hash, "text": text})).map(|()| Break(Exit::Fine));
        }
        page.field("Hash", hash.short()).blank().print()?;
        let otherwise = format!("`--hash {}` to approve exactly this, or `--yes`", hash.short());
        if self.dry_run {
            say("Nothing was approved.").map(Break)
        } else if self.yes || self.hash.is_some() || confirm("Approve?", &otherwise)? {
            Ok(Continue(self.hash.clone().unwrap_or_else(|| hash.to_string())))
        } else {
            declined("Not approved. It goes on waiting; `aos reject` turns it down.").map(Break)
        }
    }

    fn approve_task(&self, context: &Context, session: &mut Session, task: &TaskId) -> Result<Exit> {
        session.look_up_inputs(task)?;
        let subject = session.request(|tx, seen| gate::subject(tx.state(), seen, task))?;
        let mut page = describe(&subject);
        if let (Some(work), Some(state)) = (&subject.candidate, session.state()) {
            let patch = view::patch(&context.root()?, state, Some(task))?.bytes;
            let (secrets, of_tests) = work.suspicions.iter().partition(|found| found.kind == SuspicionKind::Secret);
            let lines = |found: Vec<&Suspicion>| found.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
            diff::write(&mut page, &patch)
                .blank()
                .field("Changes", &work.size())
                .field("Commit", &work.commit)
                .field("Secrets", &lines(secrets))
                .field("Test guard", &lines(of_tests));
        }
        let hash = match self.agree(&mut page, &subject.hash())? {
            Continue(hash) => hash,
            Break(exit) => return Ok(exit),
        };
        session.look_up_inputs(task)?;
        match session.request(|tx, seen| gate::approve(tx, seen, task, &hash))? {
            Gate::Before => say_next(context, &format!("{task} may start.")),
            Gate::After if session.state().is_some_and(|state| state.is_done(task)) => {
                say_next(context, &format!("{task} is approved, and done."))
            }
            Gate::After => say_next(
                context,
                &format!("{task} is approved. The tip or its files have changed, so its checks run again first."),
            ),
        }
    }

    fn approve_plan(&self, context: &Context, session: &mut Session) -> Result<Exit> {
        let (text, hash) = session.request(|tx, _| {
            proposals::refuse_if_none(tx.state())?;
            Ok((view::proposed_plan(tx.state()).unwrap_or_default(), proposals::hash(tx.state())))
        })?;
        let mut page = Page::default();
        page.row(&[(BOLD, "Add these tasks to the goal. Their commands and checks will run as you")]);
        page.blank().quote("  ", &text).blank();
        let hash = match self.agree(&mut page, &hash)? {
            Continue(hash) => hash,
            Break(exit) => return Ok(exit),
        };
        session.request(|tx, _| proposals::approve(tx, &hash))?;
        say_next(context, "The tasks are added.")
    }

    fn approve_edits(&self, session: &mut Session) -> Result<Exit> {
        let (lines, hash) = session
            .request(|tx, _| Ok((edits::describe_pending(tx.state())?, edits::pending_edits_hash(tx.state()))))?;
        let mut page = Page::default();
        page.row(&[(BOLD, "These edits were saved while a job was running, so an agent may have made them")]);
        page.blank().quote("  ", &lines.join("\n")).blank();
        let hash = match self.agree(&mut page, &hash)? {
            Continue(hash) => hash,
            Break(exit) => return Ok(exit),
        };
        session.request(|tx, _| edits::approve(tx, &hash))?;
        say("The edits are in force.")
    }
}

fn describe(subject: &ApprovalSubject) -> Page {
    let (mut page, task) = (Page::default(), &subject.task);
    let what = match subject.gate {
        Gate::Before if subject.checks_only => "Run only the checks of",
        Gate::Before => "Start",
        Gate::After => "Accept the work of",
    };
    let title = if task.title == task.id.as_str() { String::new() } else { format!(": {}", task.title) };
    page.row(&[(BOLD, &format!("{what} {}{title}", task.id))]).blank();
    show::definition(&mut page, task);
    if task.command.is_none() {
        page.field("Runs", &subject.commands.join("\n"));
    }
    page.field("Ran before", subject.last_attempt.as_deref().unwrap_or_default());
    page.field("Commit", subject.commit.as_deref().unwrap_or_default());
    if let Some(context) = &subject.context {
        page.field("Goal", &context.goal).field("Notes", &context.notes.join("\n"));
        page.field("Setup", context.setup.as_deref().unwrap_or_default());
        page.field("Files", &context.files.keys().map(String::as_str).collect::<Vec<_>>().join("\n"));
    }
    for work in subject.dependencies.iter().chain(&subject.work) {
        let label = if work.task == task.id { "Its work" } else { "Builds on" };
        page.blank().field(label, &format!("{}, {}", work.task, if work.verified { "verified" } else { "UNVERIFIED" }));
        show::work(&mut page, work.result.as_ref(), &work.artifacts);
    }
    page.field("Objections", &subject.objections.join("\n")).blank();
    page
}

/// Turn down a gated task, with a reason that reaches its next attempt
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos reject cart 'Totals must not go below zero'\n  aos reject --plan 'Leave the API alone'\n  aos reject --edits"
)]
pub struct Reject {
    /// The task that waits at a gate
    #[arg(required_unless_present_any = ["edits", "plan"])]
    task: Option<String>,
    /// What is wrong with it
    #[arg(required_unless_present_any = ["edits", "plan"])]
    reason: Option<String>,
    /// Drop the tasks that an agent has proposed, instead. The planner is told why, and tries again
    #[arg(long, value_name = "REASON", conflicts_with_all = ["task", "edits"])]
    plan: Option<String>,
    /// Drop the hand edits that wait, instead
    #[arg(long, conflicts_with = "task")]
    edits: bool,
}

impl Reject {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut session = context.session()?;
        if let Some(reason) = &self.plan {
            session.request(|tx, _| proposals::reject(tx, reason))?;
            return say_next(context, "The plan is dropped.");
        }
        let (Some(task), Some(reason)) = (self.task.map(TaskId::from), self.reason) else {
            let kept = session.reject_edits()?.map(|path| format!(" The edited config is kept as {}.", path.display()));
            return say(&format!("The edits are dropped.{}", kept.unwrap_or_default()));
        };
        session.request(|tx, _| gate::reject(tx, &task, &reason))?;
        if session.state().is_some_and(|state| state.tasks[&task].phase == Phase::Failed { retry_at: None }) {
            let retry = context.suggest(&crate::model::text::command_for("retry", task.as_str()));
            return say(&format!("{task} is rejected. `{retry}` gives it another attempt."));
        }
        say_next(context, &format!("{task} is rejected, and its next attempt will be told why."))
    }
}
