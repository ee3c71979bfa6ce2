//! Draws a diagram as a Mermaid flowchart.

use super::style::{GATE_LEGEND, colours, label};
use crate::view::Diagram;

/// Mermaid's default `maxEdges` and `maxTextSize`.
pub const MAX_EDGES: usize = 500;
pub const MAX_BYTES: usize = 50_000;

pub fn draw(diagram: &Diagram) -> Vec<String> {
    let mut lines = vec!["flowchart LR".to_owned()];
    for (n, node) in diagram.nodes.iter().enumerate() {
        let (open, close) = if node.gated { ("[[", "]]") } else { ("(", ")") };
        lines.push(format!("  n{n}{open}\"{}\"{close}:::{:?}", label(node, escape).join("<br>"), node.mark));
    }
    lines.extend(diagram.edges.iter().map(|(from, to)| format!("  n{from} --> n{to}")));
    let marks = diagram.marks_used();
    if !marks.is_empty() {
        lines.push("  subgraph Legend".into());
        // With no edges inside, a direction of LR lays the entries out in one column.
        lines.push("    direction LR".into());
        lines.extend(
            marks.iter().map(|mark| format!("    key{mark:?}(\"{} {}\"):::{mark:?}", mark.symbol(), mark.words())),
        );
        lines.extend(diagram.nodes.iter().any(|node| node.gated).then(|| format!("    keyGate[[\"{GATE_LEGEND}\"]]")));
        lines.extend(["  end".into(), "  style Legend fill:none,stroke:#9ca3af".into()]);
    }
    for mark in marks {
        let (fill, outline) = colours(mark);
        lines.push(format!("  classDef {mark:?} fill:{fill},stroke:{outline},color:#111827"));
    }
    lines
}

/// A quoted label is still read for Markdown, HTML, maths and icons, so all punctuation becomes entity codes.
fn escape(text: &str) -> String {
    let coded =
        |c: char| if c.is_alphanumeric() || " ,-…".contains(c) { c.into() } else { format!("#{};", u32::from(c)) };
    // The parser takes any line with `direction TB` in it for that statement, quoted or not.
    text.chars().map(coded).collect::<String>().replace("direction ", "direction#32;")
}
