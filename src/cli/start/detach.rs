//! `aos run --detach`: starts the heartbeat in a session of its own, and waits to hear that it beats.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use clap::ValueEnum;

use super::live::Display;
use super::run_reporter::{RunReporter, outlook};
use crate::cli::page::{Page, say};
use crate::cli::{Context, Exit};
use crate::heartbeat::{ExitWhen, Heartbeat, Progress};
use crate::job::{own_binary, refuse_inside_job};
use crate::store::{Root, files};

/// What the heartbeat prints on stdout after its first tick. All else goes to its log.
const BEATING: &str = "beating";
/// A log past this size is begun again at the next start.
const MAX_LOG_BYTES: u64 = 8 << 20;

pub fn start(context: &Context, root: &Root, exit_when: ExitWhen) -> Result<Exit> {
    refuse_inside_job(root)?;
    root.prepare()?;
    let path = root.run("heartbeat.log");
    let log = files::private().append(true).create(true).open(&path).with_context(|| files::cannot("open", &path))?;
    if log.metadata()?.len() > MAX_LOG_BYTES {
        log.set_len(0)?;
    }
    let logged_before = log.metadata()?.len() as usize;
    let exit_when = exit_when.to_possible_value().context("no such --exit-when")?;
    // Not `own_binary`, which would hide the heartbeat from `ps` under another name.
    let mut heartbeat = Command::new(std::env::current_exe().or_else(|_| own_binary())?)
        .arg0("aos")
        .args(["run", "--detached", "--exit-when", exit_when.get_name(), "--root"])
        .arg(root.dir())
        .current_dir(root.workdir())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log)
        .spawn()
        .context("cannot start the heartbeat")?;
    let first_line = BufReader::new(heartbeat.stdout.take().context("no pipe to the heartbeat")?).lines().next();
    if first_line.transpose()?.as_deref() == Some(BEATING) {
        let (status, stop) = (context.suggest("aos status"), context.suggest("aos stop"));
        say(&format!(
            "The heartbeat is running in the background (process {}). `{status}` shows its work, and `{stop}` ends it.",
            heartbeat.id()
        ))?;
        return say(&outlook(context, true));
    }
    heartbeat.wait()?;
    let logged = std::fs::read(&path)?;
    Page::default().quote("", &String::from_utf8_lossy(logged.get(logged_before..).unwrap_or_default())).comment();
    Ok(Exit::Error)
}

/// The detached process itself.
pub fn carry_on(root: &Root, exit_when: ExitWhen) -> Result<Exit> {
    rustix::process::setsid()?;
    let heartbeat = Heartbeat::start(root)?;
    let mut display = RunReporter::new(Display::on_stderr(root));
    let mut has_beaten = false;
    let state = heartbeat.run(exit_when, &mut |progress| {
        if matches!(progress, Progress::Step { .. }) && !std::mem::replace(&mut has_beaten, true) {
            // Whoever started us may not have waited.
            let _ = writeln!(io::stdout(), "{BEATING}");
        }
        display.show(progress);
    });
    display.finish();
    Ok(Exit::after_run(&state?, exit_when))
}
