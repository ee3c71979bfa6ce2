//! The flags for importing another tool's plan, and the summary of how it was read.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::goal_flags::GoalFlags;
use crate::cli::page::{COMMAND, DIM, PLAIN, Page};
use crate::cli::{Context, Exit};
use crate::host::project_setup;
use crate::model::text::{counted, grouped, shell_word, span_of_seconds};
use crate::model::{Budget, fields};
use crate::plan::import::Import;
use crate::plan::{self, ImportOptions, PlanFile, PlanSource, starter};
use crate::store::{files, hinted};

/// The most tasks that one remark names. A dry run lists them all.
const MAX_NAMED: usize = 12;

#[derive(clap::Args, Clone, Default)]
#[group(id = "importing", requires = "file")]
#[command(next_help_heading = "Other tools' plans")]
pub struct Options {
    /// What the file is [default: told from its content, or for Markdown as last time]
    #[arg(long, value_parser = ["plan", "taskmaster", "beads", "speckit", "ralph", "checklist"])]
    format: Option<String>,
    /// Which of Taskmaster's lists to take [default: as last time, or its current one, or master]
    #[arg(long)]
    tag: Option<String>,
    /// Tick finished tasks off in the file, from now on
    #[arg(long, overrides_with = "no_write_back")]
    write_back: bool,
    /// Stop doing that
    #[arg(long)]
    no_write_back: bool,
}

impl Options {
    pub fn any_is_set(&self) -> bool {
        self.format.is_some() || self.tag.is_some() || self.write_back || self.no_write_back
    }

    pub fn read<'a>(&self, path: &'a Path, goal: &GoalFlags) -> Result<PlanSource<'a>> {
        let options = ImportOptions {
            format: self.format.as_deref().and_then(|name| fields::choice(&name.into()).ok()),
            tag: self.tag.clone(),
            write_back: (self.write_back || self.no_write_back).then_some(self.write_back),
            checks: goal.checks.clone(),
            max_usd: goal.max_usd,
            max_wall_clock_s: goal.max_wall_clock,
        };
        PlanSource::read(path, options)
    }
}

pub fn as_json(file: &PlanFile) -> Value {
    let describe = |Import { origin, remarks, .. }: &Import| json!({"file": origin.file, "format": origin.format, "tag": origin.tag, "write_back": origin.writes_back(), "remarks": remarks});
    file.import.as_ref().map(describe).unwrap_or_default()
}

/// Says how the plan was imported, and is empty for a plan of ours. `budget` is the one in force, which `aos budget`
/// may have changed. With `is_in_full`, each remark names all its tasks.
pub fn summary(file: &PlanFile, budget: &Budget, is_in_full: bool) -> Page {
    let (mut page, plan) = (Page::default(), &file.plan);
    let Some(Import { origin, remarks, .. }) = &file.import else { return page };
    let held = plan.tasks.iter().filter(|task| task.spec.hold.is_some()).count();
    let parts =
        [(plan.done.len(), "done already (unverified)"), (held, "held")].into_iter().filter(|(count, _)| *count > 0);
    let parts: String = parts.map(|(count, what)| format!(", {} {what}", grouped(count as u64))).collect();
    let tag = origin.tag.as_ref().map(|tag| format!(", tag {tag}")).unwrap_or_default();
    page.line(&format!(
        "Read {} as {}{tag}: {}{parts}.",
        origin.file,
        origin.format,
        counted(plan.tasks.len(), "task")
    ));

    // Says where a value came from.
    let source_of = |is_given: bool, flag: &'static str, is_as_planned: bool| match (is_as_planned, is_given) {
        (false, _) => "as changed since",
        (true, true) => flag,
        (true, false) => "default",
    };
    let planned = &plan.goal.budget;
    let dollars = source_of(origin.max_usd.is_some(), "--max-usd", budget.max_usd == planned.max_usd);
    let time = source_of(
        origin.max_wall_clock_s.is_some(),
        "--max-wall-clock",
        budget.max_wall_clock_s == planned.max_wall_clock_s,
    );
    let limits = [
        budget.max_usd.map(|usd| format!("{usd} ({dollars})")),
        budget.max_wall_clock_s.map(|seconds| format!("{} ({time})", span_of_seconds(seconds))),
    ];
    page.field("  budget", &limits.into_iter().flatten().collect::<Vec<_>>().join(" and "));
    let checks: Vec<String> = plan.tasks[0].spec.checks.iter().map(|check| format!("`{check}`")).collect();
    page.field(
        "  checks",
        &match source_of(!origin.checks.is_empty(), "--check", /* is_as_planned */ true) {
            _ if checks.is_empty() => "none, so nothing will verify the work; `--check COMMAND` names a test".into(),
            source => format!("{} ({source}), after each task and at the end", checks.join(", ")),
        },
    );
    if origin.writes_back() {
        page.field("  write-back", "finished tasks are ticked off in the file");
    }
    if !remarks.is_empty() {
        page.line("Left out or guessed:");
    }
    for remark in remarks {
        let shown = if is_in_full { remark.about.len() } else { remark.about.len().min(MAX_NAMED) };
        let more = match remark.about.len() - shown {
            0 => String::new(),
            more => format!(" and {} more, which `--dry-run` lists", grouped(more as u64)),
        };
        page.whole_row(&[
            (DIM, &format!("  {}: ", remark.what)),
            (PLAIN, &remark.about[..shown].join(", ")),
            (DIM, &more),
        ]);
    }
    page
}

/// Does `--to-plan`: writes the imported plan as TOML, and applies nothing.
pub fn write_plan(context: &Context, source: &PlanSource, output: &Path) -> Result<Exit> {
    let (root, name) = (context.root_for_plan()?, output.to_string_lossy());
    let (file, _) = source.load(&root, project_setup::defaults)?;
    let import =
        file.import.as_ref().ok_or_else(|| hinted("the file is a plan of ours already", "edit it as it is"))?;
    starter::refuse_to_overwrite(output, &root)?;
    std::fs::write(output, plan::document_as_toml(&import.document)).with_context(|| files::cannot("write", output))?;
    let next = context.suggest(format!("aos run {}", shell_word(&name)));
    let mut page = summary(&file, &file.plan.goal.budget, /* is_in_full */ true);
    page.whole_row(&[(PLAIN, &format!("Wrote {name}, and applied nothing. Edit it, then: ")), (COMMAND, &next)])
        .print()?;
    Ok(Exit::Success)
}
