//! `aos doctor`. It only looks.

mod agents;
mod cluster;
mod commands;
mod isolation;
mod machine;
mod root;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

pub use self::commands::jobs_find_aos;
use crate::cli::page::{BAD, BOLD, COMMAND, DIM, GOOD, PLAIN, Page, WARN, print_json};
use crate::cli::{Context, Exit};
use crate::host::service::{Manager, Service};
use crate::model::Hint;
use crate::model::text::counted;
use crate::store::ErrorReport;

/// Check the root, config, commands, agents, disk, heartbeat and service, and say how to mend what is wrong
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos doctor\n  aos doctor --json | jq '.findings[] | select(.level != \"ok\")'\n\n\
    It exits with 1 if it finds a problem. Warnings alone leave it at 0."
)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    Warning,
    /// Work cannot go on as it should.
    Problem,
}

#[derive(Serialize)]
struct Finding {
    area: &'static str,
    level: Level,
    text: String,
    fix: Option<String>,
}

struct Findings<'a> {
    context: &'a Context,
    all: Vec<Finding>,
}

impl Findings<'_> {
    fn ok(&mut self, area: &'static str, text: impl Into<String>) {
        self.all.push(Finding { area, level: Level::Ok, text: text.into(), fix: None });
    }

    fn add(&mut self, level: Level, area: &'static str, text: impl Into<String>, fix: impl Into<String>) {
        self.all.push(Finding { area, level, text: text.into(), fix: Some(fix.into()) });
    }

    /// The error's own hint is the fix, where it has one.
    fn error(&mut self, level: Level, area: &'static str, error: &anyhow::Error, otherwise: &str) {
        for entry in ErrorReport::of(error).entries {
            let fix = entry.hint.as_ref().map_or(otherwise.into(), Hint::to_string);
            self.add(level, area, entry.summary(), fix);
        }
    }

    /// `command` in backticks, as it must be typed from here.
    fn typed(&self, command: &str) -> String {
        format!("`{}`", self.context.suggest(command))
    }

    fn count(&self, level: Level) -> usize {
        self.all.iter().filter(|finding| finding.level == level).count()
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut findings = Findings { context, all: Vec::new() };
        if let Err(error) = examine(&mut findings) {
            findings.error(Level::Problem, "root", &error, "check the folder's name and permissions");
        }
        let is_well = findings.count(Level::Problem) == 0;
        if self.json {
            print_json(&json!({"ok": is_well, "findings": findings.all}))?;
        } else {
            page(&findings).print()?;
        }
        Ok(if is_well { Exit::Fine } else { Exit::Error })
    }
}

fn examine(findings: &mut Findings) -> Result<()> {
    let root = findings.context.root()?;
    let service = Service::of(&root, Manager::default())?;
    let snapshot = root::state(findings, &root);
    let state = snapshot.as_ref().map(|snapshot| snapshot.state()).filter(|state| state.has_goal());
    let config = root::config(findings, &root, state);
    commands::check(findings, &root, state, &config, &service);
    agents::check(findings, state, &config);
    isolation::check(findings, &root, &config);
    cluster::check(findings, &root, state, &config);
    machine::disk(findings, &root);
    root::heartbeat(findings, &root, snapshot.as_ref());
    machine::service(findings, &service);
    machine::sleep(findings, &config);
    machine::notices(findings, &root, &config);
    machine::traces(findings, &root, &service);
    Ok(())
}

fn page(findings: &Findings) -> Page {
    let mut page = Page::default();
    for Finding { area, level, text, fix } in &findings.all {
        let mark = match level {
            Level::Ok => (GOOD, "✓ "),
            Level::Warning => (WARN, "! "),
            Level::Problem => (BAD, "✗ "),
        };
        page.row(&[mark, (BOLD, &format!("{area:<11}")), (PLAIN, text)]);
        if let Some(fix) = fix {
            page.row(&[(DIM, "             → "), (COMMAND, fix)]);
        }
    }
    page.blank().line(&match (findings.count(Level::Problem), findings.count(Level::Warning)) {
        (0, 0) => "All is well.".into(),
        (problems, warnings) => format!("{} and {}.", counted(problems, "problem"), counted(warnings, "warning")),
    });
    page
}
