//! Delivers a notice, from a process of its own: the loop never waits for it, and may exit before it arrives.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Session;
use super::step::Stepper;
use crate::engine::Tidings;
use crate::host::{desktop, program};
use crate::job::own_binary;
use crate::model::text::{excerpt, printable};
use crate::model::{State, TaskStatus};
use crate::store::{Root, clock};

/// The first argument that makes `aos` a courier. The root is the second, and the letter comes on stdin.
pub const DELIVER: &str = "__deliver";
const LONGEST_DELIVERY: Duration = Duration::from_secs(60);
const NEEDS_IN_TEXT: usize = 3;
const NEEDS_IN_JSON: usize = 50;

#[derive(Serialize, Deserialize)]
struct Letter {
    to_desktop: bool,
    to_command: Option<String>,
    /// What `notify_command` reads.
    notice: Value,
}

impl Letter {
    fn of(root: &Root, state: &State, tidings: &Tidings) -> Self {
        let (goal, needs) = (&state.goal, &tidings.needs);
        let (event, outcome) = if tidings.has_ended {
            ("goal_ended", goal.status.to_string())
        } else if needs.is_empty() {
            ("budget_warning", "its budget is running out".into())
        } else {
            ("needs_person", "needs you".into())
        };
        let mut lines: Vec<String> = tidings.has_ended.then(|| tally(state)).into_iter().collect();
        lines.extend(tidings.warnings.iter().cloned());
        lines.extend(needs.iter().take(NEEDS_IN_TEXT).map(|need| {
            let command = need.command.as_ref().map(|command| format!(" → {command}")).unwrap_or_default();
            excerpt(&need.text, 300) + &command
        }));
        lines.extend((needs.len() > NEEDS_IN_TEXT).then(|| format!("and {} more", needs.len() - NEEDS_IN_TEXT)));
        let notice = json!({
            "id": format!("{}:{}", goal.id, state.seq),
            "event": event,
            "ts": clock::now().wall,
            "root": root.dir().to_string_lossy(),
            "goal": {"id": goal.id, "title": goal.spec.title, "status": goal.status},
            "title": format!("{}: {outcome}", excerpt(&goal.spec.title, 80)),
            "text": lines.join("\n"),
            "needs": needs[..needs.len().min(NEEDS_IN_JSON)],
        });
        Self { to_desktop: state.config.notify_desktop, to_command: state.config.notify_command.clone(), notice }
    }

    /// A desktop that cannot be reached is usual on a server, so only the command's failure is an error.
    fn deliver(&self, root: &Root) -> Result<()> {
        let [title, text] = ["title", "text"].map(|key| self.notice[key].as_str().unwrap_or_default());
        std::thread::scope(|scope| {
            if self.to_desktop {
                scope.spawn(|| program::run(&mut desktop::command(title, text), b"", LONGEST_DELIVERY));
            }
            let Some(line) = &self.to_command else { return Ok(()) };
            let mut command = Command::new("/bin/sh");
            command.args(["-c", "--", line]).current_dir(root.workdir()).env("AOS_ROOT", root.dir());
            command.env("AOS_NOTICE_TITLE", &*printable(title)).env("AOS_NOTICE_TEXT", &*printable(text));
            let input = format!("{}\n", self.notice);
            program::run_as("`notify_command`", &mut command, input.as_bytes(), LONGEST_DELIVERY).map(drop)
        })
    }
}

fn tally(state: &State) -> String {
    let unverified = match state.tasks.values().filter(|task| task.is_done() && !task.is_verified()).count() {
        0 => String::new(),
        count => format!(", {count} unverified"),
    };
    let tasks = state.tasks.len() - state.count(TaskStatus::Cancelled);
    let cost = crate::view::Meter::all(state, &Default::default(), clock::now()).remove(0).text;
    format!("{} of {tasks} done{unverified} · {cost}", state.count(TaskStatus::Done))
}

/// Starts a courier for what the last step decided to tell, even if that step went on to fail.
pub(super) fn send_from<R>(stepper: &mut Stepper<R>) -> Result<()> {
    let (Some(tidings), Some(state)) = (&stepper.tidings.take(), stepper.store.state()) else { return Ok(()) };
    let root = &stepper.root;
    // A file, since a pipe could fill up and hold the loop.
    let mut letter = tempfile::tempfile()?;
    letter.write_all(&serde_json::to_vec(&Letter::of(root, state, tidings))?)?;
    io::Seek::rewind(&mut letter)?;
    let mut courier = Command::new(own_binary()?);
    courier.arg0("aos").arg(DELIVER).arg(root.dir()).stdin(letter).stdout(Stdio::null()).stderr(Stdio::null());
    let mut courier = courier.process_group(0).spawn()?;
    std::thread::Builder::new().spawn(move || courier.wait())?;
    Ok(())
}

/// The courier itself. A failure goes to the log, where `aos status` finds it.
pub fn deliver() -> Result<()> {
    let root = Root::at(Path::new(&std::env::args_os().nth(2).context("no root was named")?))?;
    let letter: Letter = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let Err(error) = letter.deliver(&root) else { return Ok(()) };
    Session::open(&root)?.request(|turn, _| {
        turn.notice(format!("a notice was not delivered: {error:#}"));
        Ok(())
    })
}
