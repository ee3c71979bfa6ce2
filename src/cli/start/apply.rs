//! `aos apply`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::base::Base;
use super::goal_flags::GoalFlags;
use super::import::{self, Request};
use super::preview;
use crate::cli::page::{Page, print_json, warn};
use crate::cli::setup::init;
use crate::cli::{Context, Exit};
use crate::engine::Refusal;
use crate::engine::plan::{Applied, ApplyAction, Options};
use crate::heartbeat::Session;
use crate::model::text::{counted, listed};
use crate::model::{State, TaskId};
use crate::plan::PlanFile;
use crate::plan::import::write_back;
use crate::store::{Root, applied_plan, lock};

/// Make a plan the goal, without running it. Applying it again changes only what differs
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos apply plan.toml --dry-run\n  aos apply plan.toml\n  aos apply other.toml --new\n  aos apply TODO.md --check 'npm test' --write-back\n  aos apply prd.json --to-plan"
)]
pub struct Args {
    /// The plan: TOML, or a Taskmaster, beads, Spec Kit, Ralph or Markdown checklist file
    #[arg(group = "source")]
    file: PathBuf,
    /// Check the plan and show what would run, in which order, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    base: Base,
    /// Print what changed as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    import: import::Options,
    #[command(flatten)]
    terms: GoalFlags,
    /// Write it as a plan of ours to edit, and apply nothing
    #[arg(long, conflicts_with_all = ["dry_run", "json", "write_back", "new", "fresh"])]
    to_plan: bool,
    /// Where `--to-plan` writes. An existing file is kept, unless it is the untouched starter plan
    #[arg(short, long, value_name = "FILE", default_value = init::PLAN_NAME, requires = "to_plan")]
    output: PathBuf,
}

#[derive(clap::Args, Clone, Copy, Default)]
#[group(requires = "source")]
pub struct Choices {
    /// Stop an unfinished goal, move it to archive/, and start this one
    #[arg(long)]
    new: bool,
    /// In a new goal, run every task, even those that are done and unchanged
    #[arg(long)]
    fresh: bool,
    /// Apply a plan that loosens a gate, a check or the budget, though an agent may have edited it
    #[arg(long)]
    trust_edits: bool,
}

impl From<Choices> for Options {
    fn from(Choices { new, fresh, trust_edits }: Choices) -> Self {
        Self { new, fresh, trust_edits }
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let request = Request::read(&self.file, &self.import, &self.terms)?;
        if self.to_plan {
            return import::write_plan(context, &request, &self.output);
        }
        if self.dry_run {
            return preview::show(context, &request, self.choices.into(), self.json);
        }
        let done = apply(context, &request, self.choices, &self.base)?;
        if self.json {
            let import = import::as_json(&done.file);
            print_json(
                &json!({"course": done.course, "changes": done.applied, "import": import, "ticked": done.ticked}),
            )?;
            return Ok(done.exit);
        }
        done.print()?;
        if lock::heartbeat_is_running(&done.root) {
            super::run::brief(&done.root, true)?;
        } else if !done.state.has_ended() {
            Page::default().line(&format!("`{}` starts the work.", context.suggest("aos run"))).print()?;
        }
        Ok(done.exit)
    }
}

pub struct Done {
    pub root: Root,
    pub course: ApplyAction,
    applied: Applied,
    file: PlanFile,
    state: State,
    /// What `--write-back` found finished already.
    ticked: Vec<TaskId>,
    exit: Exit,
}

impl Done {
    pub fn print(&self) -> Result<()> {
        import::account(&self.file, &self.state.goal.spec.budget, false).print()?;
        let mut page = summary(self.course, &self.applied);
        if let Some(origin) = self.file.plan.imported.as_ref().filter(|_| !self.ticked.is_empty()) {
            page.line(&format!("Ticked off in {}: {}.", origin.file, listed(&self.ticked)));
        }
        Ok(page.print()?)
    }
}

/// A bad plan changes nothing, and makes no root.
pub fn apply(context: &Context, request: &Request, choices: Choices, base: &Base) -> Result<Done> {
    let root = context.root_for_plan()?;
    let (mut file, _) = request.load(&root)?;
    file.plan.base = base.commit(&root)?;
    if let Some(path) = request.own_plan_file() {
        file.plan.saved_at = applied_plan::saved_at(path);
        file.plan.changed_while_an_agent_ran = applied_plan::changed_while_an_agent_ran(&root, path);
    }
    let root = Context::create(&root)?;
    let mut session = Session::open(&root)?;
    let (course, applied) = session.apply(&file.plan, choices.into()).map_err(|error| placed(&file, error))?;
    if let Some(path) = request.own_plan_file() {
        applied_plan::record(&root, path)?;
    }
    session.warnings.iter().for_each(|warning| warn(warning));
    let state = session.into_state()?;
    let origin = file.plan.imported.as_ref().filter(|origin| origin.writes_back());
    let ticked = origin.map_or(Ok(Vec::new()), |origin| write_back(&root, origin, &state));
    let exit = ticked.as_ref().inspect_err(|error| warn(&format!("{error:#}"))).map_or(Exit::Error, |_| Exit::Fine);
    Ok(Done { root, course, applied, file, state, ticked: ticked.unwrap_or_default(), exit })
}

/// Gives a refusal its lines in the plan, if it is about any.
pub fn placed(file: &PlanFile, error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<Refusal>() {
        Some(Refusal(problems)) if problems.iter().any(|problem| !problem.path.0.is_empty()) => {
            file.report(problems.clone()).into()
        }
        _ => error,
    }
}

pub fn summary(course: ApplyAction, applied: &Applied) -> Page {
    let mut page = Page::default();
    let tasks = counted(applied.added.len(), "task");
    match course {
        ApplyAction::Nothing => {
            page.line("The goal is achieved already, and the plan asks for nothing more. `--fresh` runs it all again.")
        }
        ApplyAction::Begin => page.line(&format!("A new goal, with {tasks} to run.")),
        ApplyAction::Replace => {
            page.line(&format!("A new goal, with {tasks} to run. The one before goes to archive/."))
        }
        ApplyAction::Update => {
            let changes = [
                ("Added", &applied.added),
                ("Changed", &applied.changed),
                ("Changed, but its work is the same and so not run again", &applied.changed_when_done),
                ("Runs again, since it or a task that it depends on has changed", &applied.run_again),
                ("Done, as the file says (unverified)", &applied.marked_done),
                ("Open again, as the file says", &applied.reopened),
                ("Done in the file, but under way or gated here", &applied.not_marked_done),
                ("Cancelled, since the plan leaves it out", &applied.cancelled),
            ];
            for (what, tasks) in changes.iter().filter(|(_, tasks)| !tasks.is_empty()) {
                page.line(&format!("{what}: {}.", listed(*tasks)));
            }
            match (applied.goal_changed, page.as_str().is_empty()) {
                (true, _) => page.line("Changed the goal's own settings."),
                (false, true) => page.line("The plan has not changed."),
                (false, false) => &mut page,
            }
        }
    };
    if !applied.carried.is_empty() {
        page.line(&format!(
            "Unchanged and done, so not run again: {}. `--fresh` would run them.",
            listed(&applied.carried)
        ));
    }
    page
}
