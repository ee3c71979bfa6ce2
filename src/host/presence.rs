//! Whether the process of an agent's session is still there.

use crate::job::process::Identity;

/// Pids mean something only within one of these, and a container has its own.
fn namespace() -> u64 {
    std::fs::metadata("/proc/self/ns/pid").map_or(0, |link| std::os::unix::fs::MetadataExt::ino(&link))
}

pub fn stamp(pid: u32) -> Option<String> {
    Identity::of(pid).map(|process| format!("{}:{pid}:{}", namespace(), process.started))
}

/// A process that cannot be seen from here is taken to be alive.
pub fn is_gone(earlier: &str) -> bool {
    let mut parts = earlier.split(':');
    let is_visible = parts.next() == Some(&namespace().to_string());
    let pid = parts.next().and_then(|pid| pid.parse().ok()).filter(|_| is_visible);
    pid.is_some_and(|pid| stamp(pid).as_deref() != Some(earlier))
}
