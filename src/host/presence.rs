//! Tells whether the process of a Claude Code session is still alive. The hook records a stamp of that process, and the
//! monitor checks it later.

use crate::job::process::Identity;

/// The id of our pid namespace. A pid means something only within one, and a container has its own.
fn namespace() -> u64 {
    std::fs::metadata("/proc/self/ns/pid").map_or(0, |link| std::os::unix::fs::MetadataExt::ino(&link))
}

/// Identifies a process as `NAMESPACE:PID:START_TIME`, so that a reused pid is not mistaken for it.
pub fn stamp(pid: u32) -> Option<String> {
    Identity::of(pid).map(|process| format!("{}:{pid}:{}", namespace(), process.started))
}

/// Whether the process with the stamp `earlier` has exited. One in another namespace is assumed to be alive.
pub fn is_gone(earlier: &str) -> bool {
    let mut parts = earlier.split(':');
    if parts.next() != Some(&namespace().to_string()) {
        return false;
    }
    let pid = parts.next().and_then(|pid| pid.parse().ok());
    pid.is_some_and(|pid| stamp(pid).as_deref() != Some(earlier))
}
