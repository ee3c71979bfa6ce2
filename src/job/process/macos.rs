//! Asks the kernel, through sysinfo.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Identity, Process};

/// macOS hands orphans to launchd, so they are found by their environment alone.
pub fn adopt_orphans() -> bool {
    false
}

/// It was started under its own name.
pub fn take_our_name() {}

fn look(which: ProcessesToUpdate, what: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, what);
    Some(system)
}

fn list(which: ProcessesToUpdate) -> Vec<Process> {
    let describe = |process: &sysinfo::Process| {
        let pid = process.pid().as_u32();
        let group = rustix::process::Pid::from_raw(pid as i32).and_then(|pid| rustix::process::getpgid(Some(pid)).ok());
        Process {
            identity: Identity { pid, started: process.start_time() },
            parent: process.parent().map_or(0, Pid::as_u32),
            group: group.map_or(0, |group| group.as_raw_nonzero().get() as u32),
            cpu: Duration::from_millis(process.accumulated_cpu_time()),
            is_zombie: process.status() == ProcessStatus::Zombie,
        }
    };
    let system = look(which, ProcessRefreshKind::nothing().with_cpu());
    system.iter().flat_map(|system| system.processes().values()).map(describe).collect()
}

pub fn one(pid: u32) -> Option<Process> {
    list(ProcessesToUpdate::Some(&[Pid::from_u32(pid)])).pop()
}

pub fn all() -> Vec<Process> {
    list(ProcessesToUpdate::All)
}

/// The `NAME=value` entries that the process began with.
pub fn environment(pid: u32) -> Vec<Vec<u8>> {
    let pid = Pid::from_u32(pid);
    let system = look(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
    system
        .iter()
        .filter_map(|system| system.process(pid))
        .flat_map(|process| process.environ())
        .map(|entry| entry.as_bytes().to_vec())
        .collect()
}

/// Its command line, from the program's name on.
pub fn arguments(pid: u32) -> Vec<Vec<u8>> {
    let pid = Pid::from_u32(pid);
    let system = look(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
    let Some(process) = system.as_ref().and_then(|system| system.process(pid)) else { return Vec::new() };
    process.cmd().iter().map(|word| word.as_bytes().to_vec()).collect()
}
