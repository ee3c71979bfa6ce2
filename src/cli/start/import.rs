//! What `apply` and `run` need for another tool's plan: its options, and an account of how it was read.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};

use super::goal_flags::GoalFlags;
use crate::cli::page::{COMMAND, DIM, PLAIN, Page};
use crate::cli::setup::init;
use crate::cli::{Context, Exit};
use crate::model::text::{counted, grouped, nearest, shell_word, span_of_seconds};
use crate::model::{Budget, Defaults, Format, Imported, InputFile, State, fields};
use crate::plan::import::{self, Import};
use crate::plan::{self, PlanFile};
use crate::store::source::Source;
use crate::store::{Root, Snapshot, files, hinted};
use crate::workspace;

/// A dry run lists them all.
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

/// The file beside `missing` that it is most likely a slip for.
fn file_meant(missing: &Path) -> Option<PathBuf> {
    let beside = std::fs::read_dir(Path::new(".").join(missing.parent()?)).ok()?.flatten();
    let files = beside.filter(|entry| entry.path().is_file());
    let names: Vec<String> = files.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    nearest(missing.file_name()?.to_str()?, names.iter().map(String::as_str)).map(|name| missing.with_file_name(name))
}

/// A file, read once since it may be a pipe, and what the person said about it.
pub struct Request<'a> {
    path: &'a Path,
    source: Source,
    format: Format,
    options: &'a Options,
    terms: &'a GoalFlags,
}

impl<'a> Request<'a> {
    pub fn read(path: &'a Path, options: &'a Options, terms: &'a GoalFlags) -> Result<Self> {
        if matches!(path.try_exists(), Ok(false)) || path.is_dir() {
            let remark = if path.is_dir() { " (that is a directory)" } else { "" };
            let hint = match file_meant(path) {
                Some(meant) => format!("did you mean \"{}\"?", meant.display()),
                None => "`aos run --goal 'WHAT TO DO'` needs no plan, and `aos plan 'WHAT TO DO'` drafts one".into(),
            };
            return Err(hinted(format!("there is no plan file {}{remark}", path.display()), hint));
        }
        let source = Source::read(path, &path.display().to_string())?;
        let named = options.format.as_deref().and_then(|name| fields::choice(&name.into()).ok());
        let format = named.map_or_else(|| import::detect(&source), Ok)?;
        let name = &source.name;
        ensure!(
            options.tag.is_none() || format == Format::Taskmaster,
            hinted(format!("{name} reads as {format}, which has no tags"), "`--tag` is for Taskmaster's tasks.json")
        );
        ensure!(
            format != Format::Plan || *terms == GoalFlags::default(),
            hinted(
                format!("{name} has its own budget and checks"),
                "change them there; --max-usd, --max-wall-clock and --check are for other tools' plans"
            )
        );
        ensure!(
            !options.write_back || (format != Format::Plan && path.is_file()),
            hinted(
                format!("nothing can be ticked off in {name}"),
                "`--write-back` is for another tool's plan, in a plain file"
            )
        );
        Ok(Self { path, source, format, options, terms })
    }

    pub fn is_foreign(&self) -> bool {
        self.format != Format::Plan
    }

    /// With the state that it was checked against.
    pub fn load(&self, root: &Root) -> Result<(PlanFile, State)> {
        let state = Snapshot::load(root)?.replay.state;
        if !self.is_foreign() {
            return Ok((PlanFile::parse(self.source.clone(), &state)?, state));
        }
        // A pipe has no path that lasts.
        let path = self.path.canonicalize().ok().filter(|path| path.is_file()).unwrap_or(self.path.into());
        let Options { tag, write_back, no_write_back, .. } = self.options.clone();
        let file = root.shown(&path);
        let origin = Imported {
            format: self.format_of(&file, &state),
            file,
            tag,
            write_back: (write_back || no_write_back).then_some(write_back),
            checks: self.terms.checks.clone(),
            max_usd: self.terms.max_usd,
            max_wall_clock_s: self.terms.max_wall_clock,
        };
        let import = Import::read(&self.source, origin, &defaults(root)?, root, &state)?;
        Ok((PlanFile::imported(self.source.clone(), import, &state)?, state))
    }

    /// The file, if it is a plan of ours. Agents are expected to write in other tools' plans, which have no gates.
    pub fn own_plan_file(&self) -> Option<&Path> {
        if self.is_foreign() { None } else { Some(self.path) }
    }

    /// A Markdown file can be read in two ways, and a change of mind would cancel every task.
    fn format_of(&self, file: &str, state: &State) -> Format {
        let is_markdown = |format| matches!(format, Format::Speckit | Format::Checklist);
        let last = state.imported.as_ref().filter(|last| last.file == file && is_markdown(last.format));
        last.filter(|_| self.options.format.is_none() && is_markdown(self.format))
            .map_or(self.format, |last| last.format)
    }
}

/// Before `aos init`, what it would write.
fn defaults(root: &Root) -> Result<Defaults> {
    let mut defaults = init::config_of(root)?.defaults;
    if !root.input(InputFile::Config).exists() && defaults.checks.is_empty() {
        defaults.checks.extend(workspace::test_command(root.workdir()));
    }
    Ok(defaults)
}

pub fn as_json(file: &PlanFile) -> Value {
    let account = |Import { origin, remarks, .. }: &Import| json!({"file": origin.file, "format": origin.format, "tag": origin.tag, "write_back": origin.writes_back(), "remarks": remarks});
    file.import.as_ref().map(account).unwrap_or_default()
}

/// Empty for a plan of ours. `budget` is the one in force, which `aos budget` may have changed.
pub fn account(file: &PlanFile, budget: &Budget, is_in_full: bool) -> Page {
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

    let chosen = |is_given: bool, flag: &'static str, is_as_planned: bool| match (is_as_planned, is_given) {
        (false, _) => "as changed since",
        (true, true) => flag,
        (true, false) => "default",
    };
    let planned = &plan.goal.budget;
    let dollars = chosen(origin.max_usd.is_some(), "--max-usd", budget.max_usd == planned.max_usd);
    let time = chosen(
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
        &match chosen(!origin.checks.is_empty(), "--check", true) {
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

pub fn write_plan(context: &Context, request: &Request, output: &Path) -> Result<Exit> {
    let (root, name) = (context.root_for_plan()?, output.to_string_lossy());
    let (file, _) = request.load(&root)?;
    let import =
        file.import.as_ref().ok_or_else(|| hinted("the file is a plan of ours already", "edit it as it is"))?;
    init::refuse_to_overwrite(output, &root)?;
    std::fs::write(output, plan::document_as_toml(&import.document)).with_context(|| files::cannot("write", output))?;
    let next = context.suggest(&format!("aos run {}", shell_word(&name)));
    let mut page = account(&file, &file.plan.goal.budget, true);
    page.whole_row(&[(PLAIN, &format!("Wrote {name}, and applied nothing. Edit it, then: ")), (COMMAND, &next)])
        .print()?;
    Ok(Exit::Fine)
}
