//! `aos run`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::attendant::{Attendant, outlook};
use super::live::Display;
use super::page::{DIM, Page, warn};
use super::{Context, Exit, apply, detach, doctor, serve, status};
use crate::engine::plan::Course;
use crate::heartbeat::{ExitWhen, Heartbeat};
use crate::model::InputFile;
use crate::model::text::counted;
use crate::store::{Root, clock, lock, read_beat};
use crate::view::Overview;

/// How long the heartbeat of a replaced goal gets to notice, and leave.
const HANDOVER_WAIT: Duration = Duration::from_secs(2);

/// Run the heartbeat until the goal ends, applying a plan first if you name one
#[derive(clap::Args)]
#[command(
    after_help = "Ctrl-C ends the jobs, at no cost in attempts. After SIGTERM, SIGHUP or a crash they run on, and the \
    next heartbeat takes them over. Either way an unfinished run exits with 3.\n\nExamples:\n  aos run plan.toml\n  aos run --detach\n  aos run --exit-when idle     \
    for scripts: exits with 3 when only a person can go on"
)]
pub struct Args {
    /// A plan to apply first
    file: Option<PathBuf>,
    /// When to return
    #[arg(long, value_enum, default_value_t, value_name = "WHEN")]
    exit_when: ExitWhen,
    /// Run in the background, outliving the terminal
    #[arg(long)]
    detach: bool,
    /// Serve the dashboard for as long as the heartbeat runs
    #[arg(long, conflicts_with = "detach")]
    serve: bool,
    #[command(flatten)]
    dashboard: serve::Options,
    #[command(flatten)]
    choices: apply::Choices,
    /// This is the process that `--detach` started
    #[arg(long, hide = true)]
    detached: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let has_server = self.serve || !self.dashboard.any_is_set();
        anyhow::ensure!(has_server, "--port, --control and --open are for the dashboard\nhint: add `--serve`");
        let root = match &self.file {
            Some(file) => {
                let (root, course, applied) = apply::apply(context, file, self.choices)?;
                apply::summary(course, &applied).print()?;
                let began = Instant::now();
                while course == Course::Replace && lock::heartbeat_is_running(&root) && began.elapsed() < HANDOVER_WAIT
                {
                    std::thread::sleep(Duration::from_millis(20));
                }
                root
            }
            None => context.root()?,
        };
        if let Err(error) = doctor::jobs_find_aos(&root) {
            warn(&format!("{error:#}"));
        }
        if self.detach {
            return detach::start(context, &root, self.exit_when);
        }
        if self.detached {
            return detach::carry_on(&root, self.exit_when);
        }
        if root.input(InputFile::Goal).exists() && !lock::heartbeat_is_running(&root) {
            Page::default().row(&[(DIM, &outlook(context, false))]).comment();
        }
        let _dashboard = self.serve.then(|| serve::Companion::start(&root, &self.dashboard));
        in_foreground(context, &root, self.exit_when)
    }
}

pub fn in_foreground(context: &Context, root: &Root, exit_when: ExitWhen) -> Result<Exit> {
    let heartbeat = Heartbeat::start(root)?;
    let mut display = Display::for_stdout(context, root);
    display.ends_when_idle = exit_when == ExitWhen::Idle;
    let mut display = Attendant::new(display);
    let state = heartbeat.run(exit_when, &mut |progress| display.show(progress));
    display.finish();
    let state = state?;
    if state.has_goal() {
        let overview = Overview::of(root, &state, read_beat(root).as_ref(), clock::now());
        let mut closing = Page::default();
        if !state.jobs.is_empty() {
            closing.blank().line(&format!(
                "{} left running, for the next heartbeat or `aos stop`.",
                counted(state.jobs.len(), "job")
            ));
        }
        // The terminal may be gone, which is no reason to change the exit code.
        let _ = (closing.blank().print(), status::screen(context, &overview, &state, false).print());
    }
    Ok(Exit::after_run(&state, exit_when))
}
