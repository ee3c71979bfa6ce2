//! Reports what applying a plan changed, or why it was refused. A dry run prints the same.

use crate::cli::page::Page;
use crate::engine::Refusal;
use crate::engine::plan::{Applied, ApplyAction};
use crate::model::text::{counted, listed};
use crate::plan::PlanFile;

/// Adds line numbers to a refusal that is about fields of the plan.
pub fn locate_error(file: &PlanFile, error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<Refusal>() {
        Some(Refusal(problems)) if problems.iter().any(|problem| !problem.path.0.is_empty()) => {
            file.report(problems.clone()).into()
        }
        _ => error,
    }
}

pub fn page(action: ApplyAction, applied: &Applied) -> Page {
    let mut page = Page::default();
    let tasks = counted(applied.added.len(), "task");
    match action {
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
