//! The service on macOS: a launchd agent, and the calls to `launchctl`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::common::{ServiceStatus, fill};
use crate::host::program;
use crate::store::{files, hinted};

const TEMPLATE: &str = include_str!("../../../heartbeat/aos.plist");
const QUERY_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);
/// macOS lets a program into these folders only with consent. Consent for a terminal does not cover a launchd agent.
const PROTECTED_FOLDERS: [&str; 6] =
    ["Desktop", "Documents", "Downloads", "Library/CloudStorage", "Library/Mobile Documents", "/Volumes"];

/// Advice for a project in one of the `PROTECTED_FOLDERS`, and `None` for any other.
pub fn privacy_advice(home: &Path, project: &Path, program: &Path) -> Option<String> {
    let mut folders = PROTECTED_FOLDERS.iter().filter_map(|name| home.join(name).canonicalize().ok());
    let folder = folders.find(|folder| project.starts_with(folder))?;
    Some(format!(
        "macOS keeps a service out of {} until you allow it. Allow it if macOS asks, or add {} under System Settings > \
         Privacy & Security > Full Disk Access, or move the project out of that folder",
        folder.display(),
        program.display()
    ))
}

/// The service's property list. `path` is the value of `PATH`, and `log` is the file for its output.
pub fn plist(name: &str, command: &[&str], path: &str, log: &str) -> String {
    let command = command.iter().copied().map(xml_string).collect::<Vec<_>>().join("\n    ");
    fill(
        TEMPLATE,
        &[("NAME", &xml_string(name)), ("COMMAND", &command), ("PATH", &xml_string(path)), ("LOG", &xml_string(log))],
    )
}

fn xml_string(text: &str) -> String {
    format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

pub fn log_file(name: &str, home: &Path) -> PathBuf {
    home.join(format!("Library/Logs/{name}.log"))
}

fn launchctl(arguments: &[&str]) -> Result<String> {
    program::run(Command::new("launchctl").args(arguments), b"", QUERY_TIMEOUT)
}

/// launchd's name for this user's login session.
fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn target(name: &str) -> String {
    format!("{}/{name}", domain())
}

pub fn start(name: &str, file: &Path, home: &Path) -> Result<()> {
    files::make_folder(&home.join("Library/Logs"))?;
    stop(name)?;
    launchctl(&["enable", &target(name)])?;
    launchctl(&["bootstrap", &domain(), &file.to_string_lossy()]).map(drop)
}

/// Waits until the agent is unloaded, since `bootout` may return earlier and a `bootstrap` would then fail.
pub fn stop(name: &str) -> Result<()> {
    if listing(name)?.is_some() {
        launchctl(&["bootout", &target(name)])?;
    }
    let started = Instant::now();
    while listing(name)?.is_some() {
        ensure!(started.elapsed() < QUERY_TIMEOUT, hinted(format!("launchd has not unloaded {name}"), "try again"));
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// The agent's pid and last exit status, if it is loaded. This uses `list`, since the output of `print` is not
/// documented. Each line has a pid or a dash, a status and a label, as in `412 0 aos-shop-1a2b3c4d`.
fn listing(name: &str) -> Result<Option<(Option<u32>, String)>> {
    Ok(launchctl(&["list"])?.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [pid, status, label] if label == name => Some((pid.parse().ok(), status.to_owned())),
        _ => None,
    }))
}

pub fn status(name: &str) -> Result<ServiceStatus> {
    let listing = listing(name)?;
    let state = match &listing {
        None => "not loaded".into(),
        Some((Some(_), _)) => "running".into(),
        Some((None, status)) => format!("last exit status {status}"),
    };
    Ok(ServiceStatus { state, starts_at_login: listing.is_some(), pid: listing.and_then(|(pid, _)| pid) })
}
