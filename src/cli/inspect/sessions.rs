//! `aos sessions` and `aos statusline`.

use std::io::{self, IsTerminal, Read, Write};

use anyhow::Result;
use serde_json::Value;

use crate::cli::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN, print_json};
use crate::cli::{Context, Exit, values};
use crate::model::Timestamp;
use crate::model::text::counted;
use crate::view::{self, AgentNode, NodeState, Observer, OutlineLine, Tone};

const MAX_STATUS_BYTES: u64 = 1 << 20;

/// List the agents at work in all your projects: Claude Code sessions, their subagents, and our own attempts
#[derive(clap::Args)]
#[command(after_help = "Your own sessions show once `aos integrate claude` has been run. `aos top` and the dashboard \
    have the same tree, live.\n\nExamples:\n  aos sessions\n  aos sessions --at 10m")]
pub struct Sessions {
    /// Show how things stood at this time, or this long ago
    #[arg(long, value_name = "TIME", value_parser = moment)]
    at: Option<Timestamp>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || std::time::SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
    let ago = || ago().filter(|time| *time >= std::time::UNIX_EPOCH).map(Timestamp::from);
    Timestamp::parse(text).or_else(ago).ok_or("it must be a time such as 2026-01-31T09:00:00Z, or a span such as 10m")
}

impl Sessions {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let sessions = Observer::new(context.root_to_look_at().ok().as_ref()).look(self.at);
        if self.json {
            return print_json(&sessions).map(|()| Exit::Fine);
        }
        let mut page = Page::fitted();
        sessions.outline().iter().for_each(|line| write(&mut page, line));
        if sessions.projects.is_empty() {
            let hint =
                if sessions.span.is_none() { " `aos integrate claude` shows your own sessions here." } else { "" };
            page.line(&format!("No agent is at work.{hint}"));
        }
        page.print()?;
        Ok(Exit::Fine)
    }
}

/// For Claude Code's status line: the agents at work, this session first
#[derive(clap::Args)]
#[command(after_help = "It reads Claude Code's JSON on stdin. `aos integrate claude` sets it up, unless you have a \
    status line of your own.\n\nExample:\n  aos statusline --rows 3")]
pub struct Statusline {
    /// The most lines to print
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = values::whole::<usize>(1))]
    rows: usize,
}

impl Statusline {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let status: Option<Value> = Some(io::stdin())
            .filter(|stdin| !stdin.is_terminal())
            .and_then(|stdin| serde_json::from_reader(stdin.take(MAX_STATUS_BYTES)).ok());
        let own = status.as_ref().and_then(|status| status["session_id"].as_str());
        let mut sessions = view::sessions_again(context.root_to_look_at().ok().as_ref());
        let is_own = |node: &AgentNode| Some(node.id.as_str()) == own;
        for project in &mut sessions.projects {
            drop_ended(&mut project.agents);
            project.agents.sort_by_key(|node| !is_own(node));
        }
        sessions.projects.retain(|project| !project.agents.is_empty());
        sessions.projects.sort_by_key(|project| !project.agents.iter().any(is_own));

        let (lines, rows, mut page) = (sessions.outline(), self.rows, Page::default());
        let mut shown = if lines.len() > rows { rows - 1 } else { lines.len() };
        shown -= usize::from(lines[..shown].last().is_some_and(|line| line.is_heading));
        lines[..shown].iter().for_each(|line| write(&mut page, line));
        let hidden = || lines[shown..].iter().filter(|line| !line.is_heading);
        if hidden().count() > 0 {
            let flagged = Some(hidden().filter(|line| line.is_flagged).count()).filter(|count| *count > 0);
            let flagged = flagged.map(|count| format!(", {count} flagged")).unwrap_or_default();
            let more = counted(hidden().count(), if shown == 0 { "agent" } else { "more agent" });
            page.row(&[(DIM, &more), (WARN, &flagged), (DIM, ": aos sessions")]);
        }
        // Claude Code reads it from a pipe, and shows its colours.
        match std::env::var_os("NO_COLOR").filter(|value| !value.is_empty()) {
            Some(_) => page.print()?,
            None => io::stdout().write_all(page.as_str().as_bytes())?,
        }
        Ok(Exit::Fine)
    }
}

fn drop_ended(nodes: &mut Vec<AgentNode>) {
    nodes.retain(|node| node.state != NodeState::Ended);
    nodes.iter_mut().for_each(|node| drop_ended(&mut node.children));
}

fn write(page: &mut Page, line: &OutlineLine) {
    let style = |tone: Tone| match tone {
        Tone::Plain if line.is_heading => BOLD,
        Tone::Plain => PLAIN,
        Tone::Routine => DIM,
        Tone::Good => GOOD,
        Tone::Attention => WARN,
        Tone::Bad => BAD,
    };
    page.row(&line.pieces.iter().map(|(tone, text)| (style(*tone), text.as_str())).collect::<Vec<_>>());
}
