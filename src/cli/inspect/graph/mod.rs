//! `aos graph`.

mod dot;
mod mermaid;
mod style;

use anyhow::Result;

use crate::cli::page::{Page, print_json, warn};
use crate::cli::{Context, Exit};
use crate::view::Diagram;

/// Print the tasks and their dependencies as a Mermaid or Graphviz diagram
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  aos graph --fold\n  aos graph --format dot | dot -Tsvg >plan.svg")]
pub struct Args {
    /// The language of the diagram
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Draw the finished part as one box
    #[arg(long)]
    fold: bool,
    /// Print the nodes and edges as JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Mermaid,
    Dot,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let diagram = Diagram::of(context.snapshot()?.1.state(), self.fold);
        if self.json {
            return print_json(&diagram).map(|()| Exit::Success);
        }
        let text = match self.format {
            Format::Mermaid => mermaid::draw(&diagram),
            Format::Dot => dot::draw(&diagram),
        }
        .join("\n");
        Page::default().quote("", &text).print()?;
        let is_too_large = diagram.edges.len() > mermaid::MAX_EDGES || text.len() > mermaid::MAX_BYTES;
        if matches!(self.format, Format::Mermaid) && is_too_large {
            warn("this is more than Mermaid draws with its default limits; try --fold, or --format dot");
        }
        Ok(Exit::Success)
    }
}
