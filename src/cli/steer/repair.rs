//! `aos repair`.

use anyhow::Result;

use crate::cli::page::say;
use crate::cli::{Context, Exit};
use crate::heartbeat::{self, Repaired};

/// Set aside a file that cannot be read, and rebuild it. Nothing is deleted
#[derive(clap::Args)]
#[command(
    after_help = "A broken JSON file or config is rebuilt from the log. A damaged log is moved to archive/, and the \
    goal goes on, paused, from the JSON files.\n\nExample:\n  aos repair"
)]
pub struct Args;

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let root = context.root()?;
        let repairs = heartbeat::repair(&root)?;
        for repair in &repairs {
            say(&match repair {
                Repaired::File { file, kept_as } => {
                    format!(
                        "{} is back as it last was when good. Yours is kept as {}.",
                        file.name(),
                        root.shown(kept_as)
                    )
                }
                Repaired::ProjectLog { kept_as } => {
                    format!(
                        "The project's log was rebuilt from the goals. The damaged one is kept as {}.",
                        root.shown(kept_as)
                    )
                }
                Repaired::Log { kept_in } => format!(
                    "The damaged log is kept in {}. The goal was taken from the JSON files, and finished work now \
                     counts as unverified. Look it over, then `{}`.",
                    root.shown(kept_in),
                    context.suggest("aos resume")
                ),
            })?;
        }
        if repairs.is_empty() { say("Nothing needs repair.") } else { Ok(Exit::Success) }
    }
}
