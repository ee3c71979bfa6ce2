//! The labels and colours that both diagram languages use.

use crate::model::text::{excerpt, printable};
use crate::view::{Mark, Node};

const ID_CHARS: usize = 40;
const TITLE_CHARS: usize = 48;
pub const GATE_LEGEND: &str = "has an approval gate";

/// The lines of a node's label, each passed through `escape`.
pub fn label(node: &Node, escape: fn(&str) -> String) -> Vec<String> {
    let name = node.task.as_ref().map_or(node.title.as_str(), |id| id.as_str());
    let mut lines = vec![format!("{} {}", node.mark.symbol(), escape(&one_line(name, ID_CHARS)))];
    lines.extend((name != node.title).then(|| escape(&one_line(&node.title, TITLE_CHARS))));
    lines
}

pub fn one_line(text: &str, max_chars: usize) -> String {
    // XML forbids these two characters, so they would spoil an SVG.
    printable(&excerpt(text, max_chars)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// The fill and outline colours. Text is always dark, so that it reads the same on a dark page.
pub fn colours(mark: Mark) -> (&'static str, &'static str) {
    match mark {
        Mark::NeedsApproval | Mark::NeedsAnswer => ("#ffe2b8", "#b45309"),
        Mark::Failed => ("#ffd6d6", "#b91c1c"),
        Mark::Running => ("#d6e6ff", "#1d4ed8"),
        Mark::Retrying => ("#fff0f0", "#b91c1c"),
        Mark::Ready => ("#ffffff", "#1d4ed8"),
        Mark::Waiting => ("#ffffff", "#6b7280"),
        Mark::Unverified => ("#fdf6c9", "#857000"),
        Mark::Verified => ("#d7f5df", "#15803d"),
        Mark::Proven => ("#a7e8b8", "#14532d"),
        Mark::Cancelled => ("#e5e7eb", "#9ca3af"),
    }
}
