//! Delivers a notice, from a process of its own: the loop never waits for it, and may exit before it arrives.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::json;

use super::Session;
use super::step::Stepper;
use crate::engine::Notification;
use crate::host::notice::OutgoingNotice;
use crate::job::{Jobs, logging, own_binary};
use crate::model::State;
use crate::model::text::excerpt;
use crate::store::{Root, clock, shortage};

/// The first argument that makes `aos` a courier. The root is the second, and the letter comes on stdin.
pub const DELIVER: &str = "__deliver";
const NEEDS_IN_TEXT: usize = 3;
const NEEDS_IN_JSON: usize = 50;

fn letter_of(root: &Root, state: &State, notification: &Notification) -> OutgoingNotice {
    let (goal, needs) = (&state.goal, &notification.needs);
    let (event, outcome) = if notification.has_ended {
        ("goal_ended", goal.status.to_string())
    } else if needs.is_empty() {
        ("budget_warning", "its budget is running out".into())
    } else {
        ("needs_person", "needs you".into())
    };
    let mut lines: Vec<String> = notification.has_ended.then(|| tally(state)).into_iter().collect();
    lines.extend(notification.warnings.iter().cloned());
    lines.extend(needs.iter().take(NEEDS_IN_TEXT).map(|need| {
        let command = need.remedy.as_ref().map(|remedy| format!(" → {remedy}")).unwrap_or_default();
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
    OutgoingNotice { to_desktop: state.config.notify_desktop, to_command: state.config.notify_command.clone(), notice }
}

fn tally(state: &State) -> String {
    let unverified = match state.tasks.values().filter(|task| task.is_done() && !task.is_verified()).count() {
        0 => String::new(),
        count => format!(", {count} unverified"),
    };
    let cost = crate::view::Meter::all(state, &Default::default(), clock::now()).remove(0).text;
    format!("{}{unverified} · {cost}", crate::view::task_counts(state))
}

/// Starts a courier for what the last step decided to tell, even if that step went on to fail.
pub(super) fn send_from<R>(stepper: &mut Stepper<R>) -> Result<()> {
    let (Some(notification), Some(state)) = (stepper.notification.take(), stepper.store.state()) else { return Ok(()) };
    let sent = send(&stepper.root, state, &notification);
    if sent.as_ref().is_err_and(shortage::is_cause_of) {
        // The next step tries again.
        stepper.notification = Some(notification);
    }
    sent
}

fn send(root: &Root, state: &State, notification: &Notification) -> Result<()> {
    // A file, since a pipe could fill up and hold the loop.
    let mut letter = tempfile::tempfile()?;
    letter.write_all(&serde_json::to_vec(&letter_of(root, state, notification))?)?;
    io::Seek::rewind(&mut letter)?;
    let mut courier = start_aside(DELIVER, root, letter.into())?;
    // The notice is on its way, even if no thread can be had to collect its process.
    let _ = std::thread::Builder::new().spawn(move || courier.wait());
    Ok(())
}

/// The courier itself.
pub fn deliver() -> Result<()> {
    let root = own_root()?;
    logging::run_in_background(&root, "notifier", || {
        let letter: OutgoingNotice = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
        letter
            .deliver(root.workdir(), &[("AOS_ROOT", root.dir())])
            .or_else(|error| complain(&root, format!("{error:#}")))
    })
}

/// Starts `aos ROLE ROOT`, which holds on to neither our output nor our terminal's signals.
pub(super) fn start_aside(role: &str, root: &Root, input: Stdio) -> io::Result<Child> {
    let mut command = Command::new(own_binary()?);
    command.arg0("aos").arg(role).arg(root.dir()).stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(0).spawn()
}

/// In a process that `start_aside` started.
pub(super) fn own_root() -> Result<Root> {
    Root::at(Path::new(&std::env::args_os().nth(2).context("no root was named")?))
}

/// Such a process has no output, so its failure goes to the log, where `aos status` finds it.
pub(super) fn complain(root: &Root, text: String) -> Result<()> {
    Session::with(root, Jobs::new(root))?.request(|tx, _| {
        tx.notice(text);
        Ok(())
    })
}
