//! The tree of sessions as lines, for the front ends that have only text.

use unicode_width::UnicodeWidthStr;

use super::Tone;
use super::sessions::{AgentNode, NodeState, Sessions};

const MAX_NAME_COLUMNS: usize = 44;

/// Its pieces, each with its tone. A heading's first piece is its name.
pub struct OutlineLine {
    pub is_heading: bool,
    pub is_flagged: bool,
    pub pieces: Vec<(Tone, String)>,
}

impl Sessions {
    pub fn outline(&self) -> Vec<OutlineLine> {
        let mut rows: Vec<Vec<(String, &AgentNode)>> = Vec::new();
        for project in &self.projects {
            let mut of_project = Vec::new();
            branch(&project.agents, "", &mut of_project);
            rows.push(of_project);
        }
        let label = |(stem, node): &(String, &AgentNode)| stem.width() + node.name.width();
        let name_columns = rows.iter().flatten().map(label).max().unwrap_or(0).min(MAX_NAME_COLUMNS);
        let mut lines = Vec::new();
        for (project, rows) in self.projects.iter().zip(&rows) {
            let about = project.goal.as_ref().unwrap_or(&project.folder);
            let pieces = vec![(Tone::Plain, project.name.clone()), (Tone::Routine, format!("  {about}"))];
            lines.push(OutlineLine { is_heading: true, is_flagged: false, pieces });
            for row @ (stem, node) in rows {
                let (tone, state) = node.state.look();
                let (gap, is_flagged) = (" ".repeat(name_columns.saturating_sub(label(row))), !node.flags.is_empty());
                let (facts, remark) = ((Tone::Routine, node.facts()), node.remark());
                // The end of a line may be cut off, so a flag comes before the figures.
                let [first, second] = match is_flagged {
                    true => [(if tone == Tone::Bad { tone } else { Tone::Attention }, remark), facts],
                    false => [facts, (Tone::Plain, remark)],
                };
                let pieces = vec![
                    (Tone::Routine, stem.clone()),
                    (Tone::Plain, format!("{}{gap}  ", node.name)),
                    (tone, format!("{state:<9}  ")),
                    (first.0, first.1 + "  "),
                    second,
                ];
                lines.push(OutlineLine { is_heading: false, is_flagged, pieces });
            }
        }
        let problem = |text: &String| OutlineLine {
            is_heading: false,
            is_flagged: true,
            pieces: vec![(Tone::Bad, text.clone())],
        };
        self.problems.iter().map(problem).chain(lines).collect()
    }
}

fn branch<'a>(nodes: &'a [AgentNode], indent: &str, rows: &mut Vec<(String, &'a AgentNode)>) {
    for (n, node) in nodes.iter().enumerate() {
        let (fork, below) = if n + 1 == nodes.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
        rows.push((format!("{indent}{fork}"), node));
        branch(&node.children, &format!("{indent}{below}"), rows);
    }
}

impl NodeState {
    fn look(self) -> (Tone, &'static str) {
        match self {
            Self::Errored => (Tone::Bad, "✗ errored"),
            Self::Stuck => (Tone::Bad, "! stuck"),
            Self::Waiting => (Tone::Attention, "◆ waiting"),
            Self::Working => (Tone::Good, "▸ working"),
            Self::Idle => (Tone::Plain, "○ idle"),
            Self::Ended => (Tone::Routine, "· ended"),
        }
    }
}
