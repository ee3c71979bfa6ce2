//! Draws a diagram for Graphviz.

use super::style::{GATE_LEGEND, colours, label, one_line};
use crate::view::Diagram;

const GOAL_CHARS: usize = 80;

pub fn draw(diagram: &Diagram) -> Vec<String> {
    let title = escape(&one_line(&diagram.title, GOAL_CHARS));
    let mut lines = vec![
        "digraph plan {".to_owned(),
        format!("  graph [label=\"{title}\", labelloc=t, rankdir=LR, fontname=Helvetica, fontsize=16, pad=0.2];"),
        "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11, margin=\"0.15,0.08\"];".into(),
        "  edge [color=\"#6b7280\", arrowsize=0.7];".into(),
    ];
    for (n, node) in diagram.nodes.iter().enumerate() {
        let ((fill, outline), text) = (colours(node.mark), label(node, escape).join("\\n"));
        let gate = if node.gated { ", peripheries=2" } else { "" };
        lines.push(format!("  n{n} [label=\"{text}\", fillcolor=\"{fill}\", color=\"{outline}\"{gate}];"));
    }
    lines.extend(diagram.edges.iter().map(|(from, to)| format!("  n{from} -> n{to};")));
    if !diagram.nodes.is_empty() {
        lines.push(format!("  legend [shape=plain, style=\"\", fontsize=9, label=<{}>];", legend(diagram)));
    }
    lines.push("}".into());
    lines
}

/// The legend is one table, so that the layout cannot scatter it. Only our own words go into its markup.
fn legend(diagram: &Diagram) -> String {
    let row = |fill: &str, text: &str| format!("<tr><td align=\"left\" bgcolor=\"{fill}\">{text}</td></tr>");
    let mut rows = String::new();
    for mark in diagram.marks_used() {
        let (fill, _) = colours(mark);
        rows += &row(fill, &format!("{} {}", mark.symbol(), mark.words()));
    }
    if diagram.nodes.iter().any(|node| node.gated) {
        rows += &row("#ffffff", &format!("double outline: {GATE_LEGEND}"));
    }
    format!("<table color=\"#d1d5db\" cellborder=\"0\" cellpadding=\"3\"><tr><td><b>Legend</b></td></tr>{rows}</table>")
}

/// Graphviz reads backslash escapes and HTML entities even in a quoted label.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
