//! The description of a process that `linux.rs` and `macos.rs` both produce.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Names one process for good. A later process may get the same id, but not the same start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    /// When the process started, in the system's own unit.
    pub started: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub identity: Identity,
    pub parent: u32,
    /// The id of its process group.
    pub group: u32,
    /// The id of its Unix session, or 0 if the system does not say.
    pub session: u32,
    /// The CPU time of the process, and of the children that it has waited for.
    pub cpu: Duration,
    pub is_zombie: bool,
}
