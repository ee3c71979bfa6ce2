//! `aos apply`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::page::{DIM, PLAIN, Page, print_json};
use super::{Context, Exit};
use crate::engine::Refusal;
use crate::engine::plan::{Applied, Course, Options};
use crate::heartbeat::{Session, preview_plan};
use crate::model::text::{counted, listed};
use crate::model::{State, TaskId};
use crate::plan::PlanFile;
use crate::store::{Root, Snapshot, lock};

const MAX_WAVES_SHOWN: usize = 30;

/// Make a plan the goal, without running it. Applying it again changes only what differs
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos apply plan.toml --dry-run\n  aos apply plan.toml\n  aos apply other.toml --new"
)]
pub struct Args {
    /// The plan, in TOML
    #[arg(group = "source")]
    file: PathBuf,
    /// Check the plan and show what would run, in which order, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    choices: Choices,
    /// Print what changed as JSON
    #[arg(long)]
    json: bool,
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
}

impl From<Choices> for Options {
    fn from(Choices { new, fresh }: Choices) -> Self {
        Self { new, fresh }
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if self.dry_run {
            return self.preview(context);
        }
        let (root, course, applied) = apply(context, &self.file, self.choices)?;
        if self.json {
            return print_json(&json!({"course": course, "changes": applied})).map(|()| Exit::Fine);
        }
        let mut page = summary(course, &applied);
        if course != Course::Nothing && !lock::heartbeat_is_running(&root) {
            page.line(&format!("`{}` starts the work.", context.suggest("aos run")));
        }
        page.print()?;
        Ok(Exit::Fine)
    }

    fn preview(&self, context: &Context) -> Result<Exit> {
        let state = Snapshot::load(&context.root_for_plan()?)?.replay.state;
        let file = PlanFile::load(&self.file, &state)?;
        let (course, applied, state) =
            preview_plan(state, &file.plan, self.choices.into()).map_err(|refusal| placed(&file, refusal.into()))?;
        let waves = waves(&state);
        if self.json {
            return print_json(&json!({"course": course, "changes": applied, "waves": waves})).map(|()| Exit::Fine);
        }
        let mut page = summary(course, &applied);
        for (n, wave) in waves.iter().enumerate().take(MAX_WAVES_SHOWN) {
            let names: Vec<&str> = wave.iter().map(|id| id.as_str()).collect();
            let names = crate::model::text::excerpt(&names.join(", "), 400);
            page.row(&[(DIM, &format!("  wave {:<3} ", n + 1)), (PLAIN, &names)]);
        }
        if waves.len() > MAX_WAVES_SHOWN {
            page.row(&[(DIM, &format!("  and {}", counted(waves.len() - MAX_WAVES_SHOWN, "more wave")))]);
        }
        page.line("This was a dry run, so nothing was changed.").print()?;
        Ok(Exit::Fine)
    }
}

/// The open tasks, grouped by the earliest round in which each could run.
fn waves(state: &State) -> Vec<Vec<&TaskId>> {
    let mut waves = std::collections::BTreeMap::<usize, Vec<&TaskId>>::new();
    for (task, wave) in state.tasks.values().zip(state.graph().waves()).filter(|(task, _)| task.is_open()) {
        waves.entry(wave).or_default().push(task.id());
    }
    waves.into_values().collect()
}

/// A bad plan changes nothing, and makes no root.
pub fn apply(context: &Context, path: &Path, choices: Choices) -> Result<(Root, Course, Applied)> {
    let root = context.root_for_plan()?;
    let file = PlanFile::load(path, Snapshot::load(&root)?.state())?;
    let root = Context::create(&root)?;
    let (course, applied) =
        Session::open(&root)?.apply(&file.plan, choices.into()).map_err(|error| placed(&file, error))?;
    Ok((root, course, applied))
}

/// Gives a refusal its lines in the plan, if it is about any.
fn placed(file: &PlanFile, error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<Refusal>() {
        Some(Refusal(problems)) if problems.iter().any(|problem| !problem.path.0.is_empty()) => {
            file.report(problems.clone()).into()
        }
        _ => error,
    }
}

pub fn summary(course: Course, applied: &Applied) -> Page {
    let mut page = Page::default();
    let tasks = counted(applied.added.len(), "task");
    match course {
        Course::Nothing => {
            page.line("The goal is achieved already, and the plan asks for nothing more. `--fresh` runs it all again.")
        }
        Course::Begin => page.line(&format!("A new goal, with {tasks} to run.")),
        Course::Replace => page.line(&format!("A new goal, with {tasks} to run. The one before goes to archive/.")),
        Course::Update => {
            let changes = [
                ("Added", &applied.added),
                ("Changed", &applied.changed),
                ("Changed, but done already and so not run again (a new id would run)", &applied.changed_when_done),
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
