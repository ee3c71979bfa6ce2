//! `aos validate`, which is also the `validate` binary.

mod formats;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::Parser;

use crate::cli::{Context, Exit, page};
use crate::conformance::selftest::{self, FixtureResult};
use crate::conformance::{self, Options};
use crate::model::{Digest, Timestamp};
use crate::store::hinted;

/// The examples for `--help`. `command` is `validate` or `aos validate`.
pub fn examples(command: &str) -> String {
    format!(
        "Examples:\n  {command}\n  {command} other/state --allow-extensions --strict\n  \
        {command} --head 3f2a9c41d07b\n  {command} --format junit > validate.xml\n\n\
        Exit codes: 0 conforms, 1 does not, 2 no such folder or wrong usage."
    )
}

/// Check a state folder against AOS-1, and its log against tampering. It only reads
#[derive(Parser)]
#[command(
    name = "validate",
    version,
    max_term_width = 110,
    after_help = examples("validate")
)]
pub struct Args {
    /// A state folder, a root, or a project with .aos/ [default: ./state, or else the nearest root]
    dir: Option<PathBuf>,
    /// Fail, and not only warn, where another tool's log shows behaviour that AOS-1 forbids
    #[arg(long)]
    strict: bool,
    /// Only warn about event types outside AOS-1's list
    #[arg(long)]
    allow_extensions: bool,
    /// Fail unless the log still holds this head, which an earlier check printed
    #[arg(long, value_name = "HASH", value_parser = head)]
    head: Option<String>,
    /// Judge the heartbeat's age at this time, such as 2026-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    now: Option<Timestamp>,
    /// How to print the report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Check the validator itself, on built-in fixtures that each break one rule
    #[arg(long, conflicts_with_all = ["dir", "strict", "allow_extensions", "head", "now", "format", "json"])]
    selftest: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
}

fn head(text: &str) -> Result<String, String> {
    let is_hash =
        (Digest::SHORT_DIGITS..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| text.to_owned()).ok_or_else(|| format!("a head is {} to 64 hex digits", Digest::SHORT_DIGITS))
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    Timestamp::parse(text).ok_or("it must be a time such as 2026-01-31T09:00:00Z")
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if self.selftest {
            let results = selftest::run().context("cannot write the fixtures to a temporary folder")?;
            return exit_code(formats::selftest(&results).print(), results.iter().all(FixtureResult::passed));
        }
        let dir = match self.state_folder(context) {
            Ok(dir) => dir,
            Err(error) => return page::wrong_usage(&error),
        };
        let Self { strict, allow_extensions, head, now, .. } = self;
        let report = conformance::check(&dir, &Options { now, strict, allow_extensions, head });
        let printed = match if self.json { Format::Json } else { self.format } {
            Format::Text => formats::text(&report).print(),
            Format::Json => page::print_json_text(&format!("{:#}", formats::json(&report))),
            Format::Junit => formats::junit(&report).print(),
        };
        exit_code(printed, report.conforms())
    }

    fn state_folder(&self, context: &Context) -> Result<PathBuf> {
        let here = conformance::state_folder(Path::new("."));
        // In a project with several goals, `aos validate` picks its goal as other commands do.
        let has_queued_goals = context.project().is_ok_and(|project| project.goals().exists());
        let dir = match self.dir.as_deref().or(context.named()) {
            _ if self.dir.is_none() && (context.names_a_goal() || has_queued_goals) => context.root()?.state(),
            Some(dir) => conformance::state_folder(dir),
            None if here != Path::new(".") || Path::new("goal.json").exists() => here,
            None => context.root().map_or_else(|_| "state".into(), |root| root.state()),
        };
        if dir.is_dir() {
            return Ok(dir);
        }
        let problem = if dir.exists() { "is not a directory" } else { "does not exist: no such directory" };
        Err(hinted(format!("{} {problem}", dir.display()), "name a state folder, or the root that holds one"))
    }
}

/// The exit code for the verdict. A closed pipe, as with `| head`, must not turn a failure into a pass.
fn exit_code(printed: io::Result<()>, passed: bool) -> Result<Exit> {
    match printed {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if passed { Exit::Success } else { Exit::Error }),
    }
}

/// The entry point of the `validate` binary.
pub fn main() -> ExitCode {
    let context = Context::new(std::env::var_os("AOS_ROOT").map(PathBuf::from));
    Args::parse().run(&context).unwrap_or_else(|error| page::report_error(&error)).into()
}
