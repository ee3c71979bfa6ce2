//! `aos events`.

use std::io;
use std::time::Duration;

use anyhow::Result;

use crate::cli::page::{Page, column_width, print_json_text};
use crate::cli::{Context, Exit, values};
use crate::engine::Refusal;
use crate::store::Replay;
use crate::store::log::Entry;
use crate::view::{EventLine, Tone};

const POLL: Duration = Duration::from_millis(100);
const DEFAULT_COUNT: usize = 50;

/// Print what has happened
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  aos events -f\n  aos events --task deploy --all\n  aos events --json | jq -r .type"
)]
pub struct Args {
    /// Keep printing as more happens
    #[arg(short, long)]
    follow: bool,
    /// The most to show, which are the latest [default: 50, or all with --all or --json]
    #[arg(short = 'n', long, value_name = "N", value_parser = values::whole::<usize>(0))]
    limit: Option<usize>,
    /// Only those of one task
    #[arg(long)]
    task: Option<String>,
    /// Include ticks and other bookkeeping
    #[arg(long)]
    all: bool,
    /// Print the log's own lines, all of them, one JSON object to a line
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (root, snapshot) = context.snapshot()?;
        if let Some(task) = &self.task {
            Refusal::unless_known(snapshot.state(), &task.into())?;
        }
        let width = column_width(snapshot.state().tasks.keys().map(|id| id.as_str()));
        let mut replay = if self.follow { Replay::open(&root)? } else { snapshot.replay };
        let default_limit = if self.all || self.json { None } else { Some(DEFAULT_COUNT) };
        match self.limit.or(default_limit) {
            Some(count) => {
                self.print(replay.recent(count, |entry| self.is_shown(entry))?.into_iter().map(Ok), width)?
            }
            None => self.print(replay.entries_from(0), width)?,
        }
        if !self.follow {
            return Ok(Exit::Success);
        }
        loop {
            std::thread::sleep(POLL);
            let mut offset = replay.position().offset;
            if !replay.is_current(&root) {
                // A new goal has replaced the log.
                replay = Replay::open(&root)?;
                offset = 0;
            }
            replay.catch_up(drop)?;
            self.print(replay.entries_from(offset), width)?;
        }
    }

    fn is_shown(&self, entry: &Entry) -> bool {
        self.task.as_ref().is_none_or(|task| entry.json["task_id"] == **task)
            && (self.all || self.json || EventLine::from(entry).tone != Tone::Routine)
    }

    fn print(&self, entries: impl Iterator<Item = io::Result<Entry>>, width: usize) -> io::Result<()> {
        for entry in entries {
            match entry? {
                entry if !self.is_shown(&entry) => {}
                entry if self.json => print_json_text(&entry.json.to_string())?,
                entry => Page::default().event(&EventLine::from(&entry), width).print()?,
            }
        }
        Ok(())
    }
}
