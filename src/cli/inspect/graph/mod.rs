//! `aos graph`.

mod dot;
mod mermaid;

use anyhow::Result;

use crate::cli::page::{Page, print_json, warn};
use crate::cli::{Context, Exit};
use crate::model::text::{excerpt, printable};
use crate::view::{Diagram, Mark, Node};

const ID_CHARS: usize = 40;
const TITLE_CHARS: usize = 48;
const GATE_LEGEND: &str = "has an approval gate";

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
            return print_json(&diagram).map(|()| Exit::Fine);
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
        Ok(Exit::Fine)
    }
}

/// The lines of a node's label, each passed through `escape`.
fn label(node: &Node, escape: fn(&str) -> String) -> Vec<String> {
    let name = node.task.as_ref().map_or(node.title.as_str(), |id| id.as_str());
    let mut lines = vec![format!("{} {}", node.mark.symbol(), escape(&one_line(name, ID_CHARS)))];
    lines.extend((name != node.title).then(|| escape(&one_line(&node.title, TITLE_CHARS))));
    lines
}

fn one_line(text: &str, max_chars: usize) -> String {
    // XML forbids these two, so they would spoil an SVG.
    printable(&excerpt(text, max_chars)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// The fill and the outline. Text is always dark, so that it reads the same on a dark page.
fn colours(mark: Mark) -> (&'static str, &'static str) {
    match mark {
        Mark::NeedsApproval | Mark::NeedsAnswer => ("#ffe2b8", "#b45309"),
        Mark::Failed => ("#ffd6d6", "#b91c1c"),
        Mark::Running => ("#d6e6ff", "#1d4ed8"),
        Mark::Retrying => ("#fff0f0", "#b91c1c"),
        Mark::Ready => ("#ffffff", "#1d4ed8"),
        Mark::Waiting => ("#ffffff", "#6b7280"),
        Mark::Unverified => ("#fdf6c9", "#857000"),
        Mark::Verified => ("#d7f5df", "#15803d"),
        Mark::Cancelled => ("#e5e7eb", "#9ca3af"),
    }
}
