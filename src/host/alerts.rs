//! Notices about agents' sessions. There is no daemon: whichever process first sees a flag claims it and sends it.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::notice::OutgoingNotice;
use super::presence;
use crate::monitor::{self, Flag, FlagKind, Monitor, Scene, Settings};
use crate::store::{clock, files};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// A dashboard that is started in the morning does not announce the night.
const NEWS_FOR: Duration = Duration::from_secs(10 * 60);
const CLAIMS_KEPT: usize = 500;
const COMPLAINT: &str = "undelivered";

/// For as long as this process lives. It finds what no hook can: a silence, or a conflict.
pub fn keep_watch() {
    std::thread::spawn(|| {
        let mut monitor = Monitor::default();
        loop {
            // The views show what is wrong with the log or the settings.
            let _ = send_due(&mut monitor);
            std::thread::sleep(BETWEEN_LOOKS);
        }
    });
}

/// Returns once they are delivered.
pub fn send_due(monitor: &mut Monitor) -> Result<()> {
    monitor.catch_up()?;
    // With a typo in the settings, it is unknown whether notices are wanted.
    let (settings, now) = (Settings::load()?, clock::now().wall);
    let scene = monitor.scene(now, &settings, presence::is_gone);
    let due = scene.flags.iter().filter(|flag| flag.notice.is_some() && now.since(flag.since) < NEWS_FOR);
    for flag in claim(due.collect())? {
        let _ = deliver(flag, &scene, &settings);
    }
    Ok(())
}

/// Those that nobody has sent. They are on record before they go, so a crash loses a notice and never repeats one.
fn claim(mut flags: Vec<&Flag>) -> Result<Vec<&Flag>> {
    if flags.is_empty() {
        return Ok(flags);
    }
    let path = monitor::folder()?.join("told.json");
    let lock = files::private().append(true).create(true).open(path.with_extension("lock"))?;
    lock.lock()?;
    let mut told: Vec<String> = serde_json::from_slice(&std::fs::read(&path).unwrap_or_default()).unwrap_or_default();
    flags.retain(|flag| flag.notice.clone().filter(|key| !told.contains(key)).map(|key| told.push(key)).is_some());
    if !flags.is_empty() {
        let draft = path.with_extension("new");
        files::write(&draft, &serde_json::to_vec(&told[told.len().saturating_sub(CLAIMS_KEPT)..])?)?;
        std::fs::rename(draft, path)?;
    }
    Ok(flags)
}

fn deliver(flag: &Flag, scene: &Scene, settings: &Settings) -> Result<()> {
    let session = &scene.sessions[&flag.session];
    let (event, headline) = match flag.kind {
        FlagKind::Errored => ("session_errored", "a session has errored"),
        FlagKind::Conflict => ("session_conflict", "two agents edit one file"),
        FlagKind::Stuck => ("session_stuck", "a session seems stuck"),
        FlagKind::Waiting => ("session_waiting", "a session waits for you"),
    };
    let project = Path::new(&session.project).file_name().unwrap_or_default().to_string_lossy();
    let title = format!("{project}: {headline}");
    let text = format!("{} {}", session.name(&flag.session, flag.agent.as_ref()), flag.text);
    let notice = json!({
        "event": event,
        "ts": flag.since,
        "title": title,
        "text": text,
        "project": session.project,
        "session": flag.session,
        "agent": flag.agent,
        "task": session.attempt.as_ref().and_then(|attempt| attempt.task.as_ref()),
    });
    let letter =
        OutgoingNotice { to_desktop: settings.notify_desktop, to_command: settings.notify_command.clone(), notice };
    let complaint = monitor::folder()?.join(COMPLAINT);
    // Beforehand, so that a slow success does not wipe out a later notice's failure.
    let _ = std::fs::remove_file(&complaint);
    if let Err(error) = letter.deliver(&std::env::home_dir().unwrap_or("/".into()), &[]) {
        files::write(&complaint, format!("{error:#}").as_bytes())?;
    }
    Ok(())
}

/// Why the last notice did not arrive, if it did not.
pub fn complaint() -> Option<String> {
    std::fs::read_to_string(monitor::folder().ok()?.join(COMPLAINT)).ok()
}
