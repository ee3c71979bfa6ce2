//! Lists processes on macOS, through the sysinfo crate.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use rustix::process::{getpgid, getsid};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Identity, Process};

/// Always false: macOS hands orphans to launchd, so a job's supervisor has to keep track of them.
pub fn adopt_orphans() -> bool {
    false
}

/// On macOS the process already has the right name.
pub fn set_process_name() {}

fn refresh(which: ProcessesToUpdate, what: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, /* remove_dead_processes */ true, what);
    Some(system)
}

/// A process's CPU time, including the children that it has waited for. A build consists mostly of those, and sysinfo
/// leaves them out.
#[allow(deprecated, reason = "libc points to another crate for the Mach time base")]
fn cpu_of(pid: u32) -> Option<Duration> {
    // SAFETY: both are plain numbers, for which zeros are valid, and each call writes only the struct that it is given.
    let (usage, base) = unsafe {
        let (mut usage, mut base): (libc::rusage_info_v1, libc::mach_timebase_info) = std::mem::zeroed();
        let has_usage = libc::proc_pid_rusage(pid as i32, libc::RUSAGE_INFO_V1, (&raw mut usage).cast()) == 0;
        (has_usage && libc::mach_timebase_info(&mut base) == 0).then_some((usage, base))?
    };
    // These are in Mach's ticks, which on Apple silicon are not nanoseconds.
    let ticks = usage.ri_user_time + usage.ri_system_time + usage.ri_child_user_time + usage.ri_child_system_time;
    Duration::from_nanos(ticks).checked_mul(base.numer)?.checked_div(base.denom)
}

fn list(which: ProcessesToUpdate) -> Vec<Process> {
    let describe = |process: &sysinfo::Process| {
        let pid = process.pid().as_u32();
        let own = rustix::process::Pid::from_raw(pid as i32);
        let number = |id: Option<rustix::process::Pid>| id.map_or(0, |id| id.as_raw_nonzero().get() as u32);
        Process {
            identity: Identity { pid, started: process.start_time() },
            parent: process.parent().map_or(0, Pid::as_u32),
            group: number(own.and_then(|pid| getpgid(Some(pid)).ok())),
            session: number(own.and_then(|pid| getsid(Some(pid)).ok())),
            cpu: cpu_of(pid).unwrap_or_default(),
            is_zombie: process.status() == ProcessStatus::Zombie,
        }
    };
    let system = refresh(which, ProcessRefreshKind::nothing());
    system.iter().flat_map(|system| system.processes().values()).map(describe).collect()
}

/// The process with this id, if there is one.
pub fn one(pid: u32) -> Option<Process> {
    list(ProcessesToUpdate::Some(&[Pid::from_u32(pid)])).pop()
}

pub fn all() -> Vec<Process> {
    list(ProcessesToUpdate::All)
}

/// The `NAME=value` entries that the process began with. The kernel hides them for Apple's own programs.
pub fn environment(pid: u32) -> Vec<Vec<u8>> {
    let pid = Pid::from_u32(pid);
    let system =
        refresh(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
    system
        .iter()
        .filter_map(|system| system.process(pid))
        .flat_map(|process| process.environ())
        .map(|entry| entry.as_bytes().to_vec())
        .collect()
}

/// The process's command line, starting with the program's name.
pub fn arguments(pid: u32) -> Vec<Vec<u8>> {
    let pid = Pid::from_u32(pid);
    let system = refresh(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
    let Some(process) = system.as_ref().and_then(|system| system.process(pid)) else { return Vec::new() };
    process.cmd().iter().map(|word| word.as_bytes().to_vec()).collect()
}
