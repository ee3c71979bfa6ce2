//! `aos note`, `aos search` and `aos brief`.

use anyhow::Result;
use serde_json::json;

use super::claim::{agent_name, claimant};
use crate::cli::page::{BOLD, DIM, Page, WARN, print_json, say, warn};
use crate::cli::{Context, Exit, values};
use crate::engine::goal::notes;
use crate::heartbeat::agent_requests::{self, Lease};
use crate::job;
use crate::model::{AgentId, TaskId};
use crate::view::{self, Memory, Recall, Source};

const LINES_SHOWN: usize = 8;

/// Leave a note, which goes into the prompt of each attempt that starts after it
#[derive(clap::Args)]
#[command(
    after_help = "Inside an attempt, the note is that agent's, on its task.\n\nExamples:\n  aos note 'Keep the public API as it is'\n  \
    aos note --task cart 'Round half to even'\n  aos note --pin 'Prices are in cents'     for later goals too"
)]
pub struct Note {
    /// What later attempts should know
    #[arg(required_unless_present = "unpin")]
    text: Option<String>,
    /// For this task alone
    #[arg(long)]
    task: Option<String>,
    /// Keep it in the prompts of later goals too
    #[arg(long, conflicts_with_all = ["task", "agent"])]
    pin: bool,
    /// Let the pinned note with this number end with the present goal
    #[arg(long, value_name = "N", conflicts_with_all = ["text", "task", "pin", "agent"], value_parser = values::whole::<u64>(0))]
    unpin: Option<u64>,
    /// It is this agent's note, and no instruction of a person's
    #[arg(long, value_name = "NAME", value_parser = agent_name)]
    agent: Option<AgentId>,
    /// It is the note of the agent that holds this lease on the task
    #[arg(long, value_name = "N", requires = "task", conflicts_with = "agent", value_parser = values::whole::<u64>(0))]
    lease: Option<u64>,
}

impl Note {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (root, text, task) = (context.root()?, self.text.unwrap_or_default(), self.task.map(TaskId::from));
        let lease = task.clone().zip(self.lease).map(|(task, number)| Lease { task, number });
        match (self.unpin, self.agent) {
            (Some(note), _) => {
                return context.session()?.request(|tx, _| notes::unpin(tx, note)).and_then(|()| say("Unpinned."));
            }
            _ if self.pin => {
                let note = context.session()?.request(|tx, _| notes::pin(tx, &text))?;
                return say(&format!("Pinned, as note {note}."));
            }
            _ if lease.is_some() || job::enclosing_job(&root).is_some() => {
                agent_requests::note(&root, lease.as_ref(), &text)?
            }
            (_, Some(author)) => agent_requests::note_as(&root, author, task.as_ref(), &text)?,
            (_, None) => drop(context.session()?.request(|tx, _| notes::add(tx, task.as_ref(), &text, None))?),
        }
        say("Noted.")
    }
}

/// Search the notes, decisions and results of this goal and of earlier ones
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  aos search coupon rounding\n  aos search --pinned")]
pub struct Search {
    /// All must occur, in any case [default: everything, the latest first]
    words: Vec<String>,
    /// Only the notes that are pinned now
    #[arg(long)]
    pinned: bool,
    /// The most to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20, value_parser = values::whole::<usize>(0))]
    limit: usize,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Search {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (root, snapshot) = context.snapshot()?;
        let recall = Recall::of(&root, snapshot.state(), &self.words.join(" "), self.pinned, self.limit);
        if self.json {
            return print_json(&recall).map(|()| Exit::Fine);
        }
        recall.warnings.iter().for_each(|warning| warn(warning));
        let mut page = Page::default();
        recall.found.iter().for_each(|memory| show(&mut page, memory, &self.words));
        page.print()?;
        match (recall.found.len(), recall.more) {
            (0, 0) => Page::default().line("Nothing was found.").comment(),
            (_, 0) => {}
            (_, more) => Page::default().line(&format!("And {more} more, which `--limit` shows.")).comment(),
        }
        Ok(Exit::Fine)
    }
}

fn show(page: &mut Page, memory: &Memory, words: &[String]) {
    let what = match memory.source {
        Source::Note => "note",
        Source::Decision => "decision",
        Source::Result => "result",
    };
    let author = memory
        .author
        .as_ref()
        .map(ToString::to_string)
        .or_else(|| (memory.source != Source::Result).then(|| "you".into()));
    let facts = [
        memory.task.as_ref().map(ToString::to_string),
        author.map(|author| format!("by {author}")),
        memory.ts.map(|ts| format!("{:.10}", ts.to_string())),
        Some(memory.goal.clone()),
    ];
    let pin = memory.pinned.map(|note| format!(" {note}, pinned")).unwrap_or_default();
    page.row(&[
        (BOLD, what),
        (WARN, &pin),
        (DIM, "  "),
        (DIM, &facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")),
    ]);
    // Of a long text, its first line and those that hold a word.
    let (lines, words) = (memory.text.lines().count(), words.join(" ").to_lowercase());
    let is_shown = |(n, line): &(usize, &str)| {
        lines <= LINES_SHOWN
            || *n == 0
            || words.is_empty()
            || words.split_whitespace().any(|word| line.to_lowercase().contains(word))
    };
    let shown: Vec<&str> =
        memory.text.lines().enumerate().filter(is_shown).take(LINES_SHOWN).map(|(_, line)| line).collect();
    page.quote("  ", &shown.join("\n")).blank();
}

/// For agents: the goal or one task, pinned notes, the decisions so far, and what is ready
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  aos brief\n  aos brief cart --max-bytes 8000")]
pub struct Brief {
    /// The task to brief on [default: the whole goal]
    task: Option<String>,
    /// The size limit. The oldest notes and decisions make way first
    #[arg(long, value_name = "N", default_value_t = view::USUAL_BRIEF_BYTES, value_parser = values::whole::<usize>(0))]
    max_bytes: usize,
    /// List what is ready for this agent of the roster
    #[arg(long, value_name = "NAME", value_parser = agent_name)]
    agent: Option<AgentId>,
    /// Print it as JSON, with the ready tasks as a list
    #[arg(long)]
    json: bool,
}

impl Brief {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let ((root, snapshot), claimant) = (context.snapshot()?, claimant(self.agent));
        let brief =
            view::brief(&root, snapshot.state(), self.task.map(TaskId::from).as_ref(), &claimant, self.max_bytes)?;
        if self.json {
            print_json(&json!({"brief": brief, "ready": view::ready_tasks(&root, snapshot.state(), &claimant)}))?;
        } else {
            Page::default().quote("", &brief).print()?;
        }
        Ok(Exit::Fine)
    }
}
