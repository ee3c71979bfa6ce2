//! A systemd user unit, and the calls to `systemctl`.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Service, ServiceStatus, fill};
use crate::host::program;
use crate::store::hinted;

const TEMPLATE: &str = include_str!("../../../heartbeat/aos.service");
const LONGEST_ANSWER: Duration = Duration::from_secs(30);
/// A restart waits for the stop, and then for the unit's `TimeoutStartSec`.
const LONGEST_CHANGE: Duration = Duration::from_secs(420);

pub fn unit(name: &str, command: &[&str], path: &str) -> Result<String> {
    ensure!(
        !command[0].contains(['"', '\'', '\\']),
        hinted(
            format!("systemd cannot run {}: its path has a quote or a backslash", command[0]),
            "install aos in another folder"
        )
    );
    let command: Vec<String> = command.iter().copied().map(quoted).collect();
    Ok(fill(TEMPLATE, &[("NAME", name), ("COMMAND", &command.join(" ")), ("PATH", &quoted(&format!("PATH={path}")))]))
}

/// One word, by systemd.syntax(7), with no specifiers in it.
fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

fn systemctl(arguments: &[&str], limit: Duration) -> Result<String> {
    program::run(Command::new("systemctl").arg("--user").args(arguments), b"", limit)
}

fn change(verb: &str, service: &Service) -> Result<()> {
    systemctl(&[verb, &format!("{}.service", service.name)], LONGEST_CHANGE).map(drop)
}

pub fn reload() -> Result<()> {
    systemctl(&["daemon-reload"], LONGEST_CHANGE).map(drop)
}

pub fn start(service: &Service) -> Result<()> {
    reload()?;
    // By its path, since the manager does not know of an XDG_CONFIG_HOME that only the shell sets.
    systemctl(&["enable", &service.file().to_string_lossy()], LONGEST_CHANGE)?;
    change("restart", service)
}

/// In this order, since `disable` can unlink the unit, and with it the `KillMode` that spares the jobs.
pub fn stop(service: &Service) -> Result<()> {
    change("stop", service)?;
    change("disable", service)
}

pub fn standing(service: &Service) -> Result<ServiceStatus> {
    let unit = format!("{}.service", service.name);
    let shown = systemctl(&["show", "--property=ActiveState,SubState,MainPID,UnitFileState", &unit], LONGEST_ANSWER);
    let shown = shown.map_err(|error| {
        hinted(
            format!("there is no systemd user manager to talk to: {error:#}"),
            "it needs a real login, not `su` or a \
             container; `aos run --detach` works without one",
        )
    })?;
    let property = |key: &str| shown.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).unwrap_or("");
    Ok(ServiceStatus {
        state: format!("{} ({})", property("ActiveState"), property("SubState")),
        pid: property("MainPID").parse().ok().filter(|pid| *pid != 0),
        starts_at_login: property("UnitFileState") == "enabled",
    })
}
