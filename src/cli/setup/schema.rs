//! `aos schema`.

use std::io::Write;

use anyhow::Result;

use crate::cli::Exit;
use crate::conformance::schema;
use crate::model::Config;

/// Print the JSON Schema of a plan, the config or a state file, for your editor or your own tools
#[derive(clap::Args)]
#[command(after_help = "`aos init` points the plan and the config that it writes at these schemas.\n\n\
    Examples:\n  aos schema plan > plan.schema.json    then start the plan with: #:schema ./plan.schema.json\n  \
    aos schema event")]
pub struct Args {
    /// Whose schema to print
    #[arg(value_name = "KIND")]
    file: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    Plan,
    Config,
    Goal,
    Tasks,
    Agents,
    Heartbeat,
    Event,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let text = match self.file {
            File::Plan => schema::PLAN,
            File::Config => &Config::schema_text(),
            File::Goal => schema::GOAL,
            File::Tasks => schema::TASKS,
            File::Agents => schema::AGENTS,
            File::Heartbeat => schema::HEARTBEAT,
            File::Event => schema::EVENT,
        };
        std::io::stdout().write_all(text.as_bytes())?;
        Ok(Exit::Success)
    }
}
