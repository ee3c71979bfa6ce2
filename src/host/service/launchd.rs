//! A launchd agent, and the calls to `launchctl`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Service, ServiceStatus, fill};
use crate::host::program;
use crate::store::{files, hinted};

const TEMPLATE: &str = include_str!("../../../heartbeat/aos.plist");
const LONGEST_ANSWER: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);
/// macOS lets a program into these only with the user's consent. A terminal's does not extend to a launchd agent.
const PROTECTED_FOLDERS: [&str; 6] =
    ["Desktop", "Documents", "Downloads", "Library/CloudStorage", "Library/Mobile Documents", "/Volumes"];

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

pub fn plist(name: &str, command: &[&str], path: &str, log: &str) -> String {
    let command = command.iter().copied().map(string).collect::<Vec<_>>().join("\n    ");
    fill(TEMPLATE, &[("NAME", &string(name)), ("COMMAND", &command), ("PATH", &string(path)), ("LOG", &string(log))])
}

fn string(text: &str) -> String {
    format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

pub fn log(service: &Service) -> PathBuf {
    service.home.join(format!("Library/Logs/{}.log", service.name))
}

fn launchctl(arguments: &[&str]) -> Result<String> {
    program::run(Command::new("launchctl").args(arguments), b"", LONGEST_ANSWER)
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn target(service: &Service) -> String {
    format!("{}/{}", domain(), service.name)
}

pub fn start(service: &Service) -> Result<()> {
    files::make_folder(&service.home.join("Library/Logs"))?;
    stop(service)?;
    launchctl(&["enable", &target(service)])?;
    launchctl(&["bootstrap", &domain(), &service.file().to_string_lossy()]).map(drop)
}

/// `bootout` may return while the agent is still loaded, and a `bootstrap` would then fail.
pub fn stop(service: &Service) -> Result<()> {
    if listing(service)?.is_some() {
        launchctl(&["bootout", &target(service)])?;
    }
    let began = Instant::now();
    while listing(service)?.is_some() {
        ensure!(
            began.elapsed() < LONGEST_ANSWER,
            hinted(format!("launchd has not unloaded {}", service.name), "try again")
        );
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// The agent's pid and last exit status, if it is loaded. The manual defines these columns, and not those of `print`.
fn listing(service: &Service) -> Result<Option<(Option<u32>, String)>> {
    Ok(launchctl(&["list"])?.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [pid, status, label] if label == service.name => Some((pid.parse().ok(), status.to_owned())),
        _ => None,
    }))
}

pub fn standing(service: &Service) -> Result<ServiceStatus> {
    let listing = listing(service)?;
    let state = match &listing {
        None => "not loaded".into(),
        Some((Some(_), _)) => "running".into(),
        Some((None, status)) => format!("last exit status {status}"),
    };
    Ok(ServiceStatus { state, starts_at_login: listing.is_some(), pid: listing.and_then(|(pid, _)| pid) })
}
