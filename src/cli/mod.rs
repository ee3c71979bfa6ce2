//! The `aos` command. Each command reads its arguments, calls the layers above, and prints. None decides anything.

mod add;
mod answer;
mod apply;
mod approve;
mod attendant;
mod base;
mod briefing;
mod budget;
mod claim;
mod clean;
mod completions;
mod context;
mod demo;
mod detach;
mod diff;
mod doctor;
mod events;
mod exit;
mod graph;
mod help;
mod hook;
mod import;
mod init;
mod integrate;
mod live;
mod logs;
mod man;
mod mcp;
mod memory;
mod page;
mod plan;
mod preview;
mod progress;
mod repair;
mod report;
mod run;
mod schema;
mod serve;
mod service;
mod sessions;
mod show;
mod status;
mod steer;
mod stop;
mod terms;
mod tick;
mod top;
mod usage;
pub mod validate;
mod values;
mod warden;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::context::Context;
use self::exit::Exit;
use crate::{heartbeat, host, job};

/// Keeps coding agents and shell commands working toward one goal, unattended.
#[derive(Parser)]
#[command(name = "aos", version, after_help = help::EXAMPLES, help_template = help::template(), max_term_width = 110)]
struct Cli {
    /// Where aos keeps this project's state [default: the nearest .aos/]
    #[arg(long, global = true, env = "AOS_ROOT", hide_env_values = true, value_name = "DIR", display_order = 100)]
    root: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Plan(plan::Args),
    Apply(apply::Args),
    Run(run::Args),
    Tick(tick::Args),
    Stop(stop::Args),
    Doctor(doctor::Args),
    Service(service::Args),
    Integrate(integrate::Args),

    Status(status::Args),
    Show(show::Args),
    Logs(logs::Args),
    Diff(diff::Args),
    Events(events::Args),
    Search(memory::Search),
    Graph(graph::Args),
    Report(report::Args),
    Top(top::Args),
    Sessions(sessions::Sessions),
    #[command(after_help = validate::examples("aos validate"))]
    Validate(validate::Args),
    Serve(serve::Args),

    Add(add::Args),
    Approve(approve::Approve),
    Reject(approve::Reject),
    Answer(answer::Args),
    Retry(steer::Retry),
    Release(steer::Release),
    Cancel(steer::Cancel),
    Pause(steer::Pause),
    Resume(steer::Resume),
    Note(memory::Note),
    Budget(budget::Args),
    Repair(repair::Args),
    Clean(clean::Args),

    Brief(memory::Brief),
    Claim(claim::Claim),
    Progress(progress::Args),
    Ask(claim::Ask),
    Submit(claim::Submit),
    Mcp(mcp::Args),
    Hook(hook::Args),
    Statusline(sessions::Statusline),
    Schema(schema::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Demo(args) => args.run(),
            Self::Init(args) => args.run(context),
            Self::Plan(args) => args.run(context),
            Self::Apply(args) => args.run(context),
            Self::Run(args) => args.run(context),
            Self::Tick(args) => args.run(context),
            Self::Stop(args) => args.run(context),
            Self::Doctor(args) => args.run(context),
            Self::Service(args) => args.run(context),
            Self::Integrate(args) => args.run(),
            Self::Status(args) => args.run(context),
            Self::Show(args) => args.run(context),
            Self::Logs(args) => args.run(context),
            Self::Diff(args) => args.run(context),
            Self::Events(args) => args.run(context),
            Self::Validate(args) => args.run(context),
            Self::Serve(args) => args.run(context),
            Self::Graph(args) => args.run(context),
            Self::Report(args) => args.run(context),
            Self::Top(args) => args.run(context),
            Self::Sessions(args) => args.run(context),
            Self::Add(args) => args.run(context),
            Self::Approve(args) => args.run(context),
            Self::Reject(args) => args.run(context),
            Self::Retry(args) => args.run(context),
            Self::Release(args) => args.run(context),
            Self::Cancel(args) => args.run(context),
            Self::Pause(args) => args.run(context),
            Self::Resume(args) => args.run(context),
            Self::Note(args) => args.run(context),
            Self::Budget(args) => args.run(context),
            Self::Repair(args) => args.run(context),
            Self::Clean(args) => args.run(context),
            Self::Progress(args) => args.run(context),
            Self::Answer(args) => args.run(context),
            Self::Search(args) => args.run(context),
            Self::Brief(args) => args.run(context),
            Self::Claim(args) => args.run(context),
            Self::Ask(args) => args.run(context),
            Self::Submit(args) => args.run(context),
            Self::Mcp(args) => args.run(context),
            Self::Hook(args) => args.run(),
            Self::Statusline(args) => args.run(context),
            Self::Schema(args) => args.run(),
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(),
        }
    }
}

/// The entry point of the `aos` binary.
pub fn main() -> ExitCode {
    // Caught, so that a limit on file size is a failed write like a full disk, and not a death in mid-line.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::new(false.into()));
    // Every job passes here, so it comes before the cost of parsing arguments.
    let result = if std::env::args_os().nth(1).is_some_and(|first| first == job::SUPERVISE) {
        job::supervise().map(|()| Exit::Fine)
    } else if std::env::args_os().nth(1).is_some_and(|first| first == heartbeat::DELIVER) {
        heartbeat::deliver().map(|()| Exit::Fine)
    } else if std::env::args_os().nth(1).is_some_and(|first| first == heartbeat::EXPORT) {
        heartbeat::export().map(|()| Exit::Fine)
    } else if hook::is_called() {
        hook::Args {}.run()
    } else {
        // SAFETY: the program has only just begun, and has no other thread.
        unsafe {
            host::watchdog::take_from_environment();
            job::environment::forget_calling_git();
        }
        match Cli::try_parse() {
            Ok(Cli { root, command }) => {
                command.unwrap_or(Command::Status(status::Args::default())).run(&Context::new(root))
            }
            Err(error) => Ok(usage::report(&error)),
        }
    };
    result.unwrap_or_else(|error| page::report_error(&error)).into()
}
