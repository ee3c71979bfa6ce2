//! Reads the file that a person gives to `aos run` or `aos apply`, detects its format, and checks the import options
//! against that format.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::PlanFile;
use super::import::{self, Import};
use crate::model::text::nearest;
use crate::model::{Defaults, Format, Imported, State, Usd};
use crate::store::source::Source;
use crate::store::{Root, Snapshot, hinted};

/// How to read another tool's plan. What is left out is detected, or stays as it was at the last import.
#[derive(Clone)]
pub struct ImportOptions {
    pub format: Option<Format>,
    pub tag: Option<String>,
    pub write_back: Option<bool>,
    pub checks: Vec<String>,
    pub max_usd: Option<Usd>,
    pub max_wall_clock_s: Option<f64>,
}

/// The file in the same folder whose name is closest to that of `missing`.
fn similar_file(missing: &Path) -> Option<PathBuf> {
    let beside = std::fs::read_dir(Path::new(".").join(missing.parent()?)).ok()?.flatten();
    let files = beside.filter(|entry| entry.path().is_file());
    let names: Vec<String> = files.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    nearest(missing.file_name()?.to_str()?, names.iter().map(String::as_str)).map(|name| missing.with_file_name(name))
}

/// A plan file in any format. It is read only once, since it may be a pipe.
pub struct PlanSource<'a> {
    path: &'a Path,
    source: Source,
    format: Format,
    options: ImportOptions,
}

impl<'a> PlanSource<'a> {
    pub fn read(path: &'a Path, options: ImportOptions) -> Result<Self> {
        if matches!(path.try_exists(), Ok(false)) || path.is_dir() {
            let remark = if path.is_dir() { " (that is a directory)" } else { "" };
            let hint = match similar_file(path) {
                Some(meant) => format!("did you mean \"{}\"?", meant.display()),
                None => "`aos run --goal 'WHAT TO DO'` needs no plan, and `aos plan 'WHAT TO DO'` drafts one".into(),
            };
            return Err(hinted(format!("there is no plan file {}{remark}", path.display()), hint));
        }
        let source = Source::read(path, &path.display().to_string())?;
        let format = match options.format {
            Some(format) => format,
            None => import::detect(&source)?,
        };
        let name = &source.name;
        let sets_goal = !options.checks.is_empty() || options.max_usd.is_some() || options.max_wall_clock_s.is_some();
        ensure!(
            options.tag.is_none() || format == Format::Taskmaster,
            hinted(format!("{name} reads as {format}, which has no tags"), "`--tag` is for Taskmaster's tasks.json")
        );
        ensure!(
            format != Format::Plan || !sets_goal,
            hinted(
                format!("{name} has its own budget and checks"),
                "change them there; --max-usd, --max-wall-clock and --check are for other tools' plans"
            )
        );
        ensure!(
            options.write_back != Some(true) || (format != Format::Plan && path.is_file()),
            hinted(
                format!("nothing can be ticked off in {name}"),
                "`--write-back` is for another tool's plan, in a plain file"
            )
        );
        Ok(Self { path, source, format, options })
    }

    pub fn is_imported(&self) -> bool {
        self.format != Format::Plan
    }

    /// Returns the plan, and the state that it was checked against. `defaults` is called only for an imported plan.
    pub fn load(&self, root: &Root, defaults: fn(&Root) -> Result<Defaults>) -> Result<(PlanFile, State)> {
        let state = Snapshot::load(root)?.replay.state;
        if !self.is_imported() {
            return Ok((PlanFile::parse(self.source.clone(), &state)?, state));
        }
        // A pipe has no lasting path, so it keeps the name that was given.
        let path = self.path.canonicalize().ok().filter(|path| path.is_file()).unwrap_or(self.path.into());
        let ImportOptions { tag, write_back, checks, max_usd, max_wall_clock_s, .. } = self.options.clone();
        let file = root.shown(&path);
        let origin = Imported {
            format: self.format_of(&file, &state),
            file,
            tag,
            write_back,
            checks,
            max_usd,
            max_wall_clock_s,
        };
        let import = Import::read(&self.source, origin, &defaults(root)?, root, &state)?;
        Ok((PlanFile::imported(self.source.clone(), import, &state)?, state))
    }

    /// The file, if it is a plan of ours. Agents are expected to write in other tools' plans, which have no gates.
    pub fn own_plan_file(&self) -> Option<&Path> {
        if self.is_imported() { None } else { Some(self.path) }
    }

    /// Markdown can be read as Spec Kit or as a checklist. A file keeps its earlier format, since a switch would cancel
    /// every task.
    fn format_of(&self, file: &str, state: &State) -> Format {
        let is_markdown = |format| matches!(format, Format::Speckit | Format::Checklist);
        let last = state.imported.as_ref().filter(|last| last.file == file && is_markdown(last.format));
        match last {
            Some(last) if self.options.format.is_none() && is_markdown(self.format) => last.format,
            _ => self.format,
        }
    }
}
