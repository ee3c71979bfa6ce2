//! Other processes, as the system lists them. A pid alone names nothing: it may have been reused.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::time::Duration;

use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};
pub(super) use system::{adopt_orphans, all, arguments, environment, one, take_our_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    /// In the system's own unit.
    pub started: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Process {
    pub identity: Identity,
    pub parent: u32,
    pub group: u32,
    /// 0 if the system does not say.
    pub session: u32,
    /// Its own, and that of the children it has waited for.
    pub cpu: Duration,
    pub is_zombie: bool,
}

impl Identity {
    pub fn of(pid: u32) -> Option<Self> {
        system::one(pid).map(|process| process.identity)
    }

    pub fn is_alive(self) -> bool {
        system::one(self.pid).is_some_and(|process| process.identity == self && !process.is_zombie)
    }

    /// Returns whether the process was still there to get it.
    pub fn signal(self, signal: Signal) -> bool {
        let pid = i32::try_from(self.pid).ok().and_then(Pid::from_raw).filter(|_| Self::of(self.pid) == Some(self));
        pid.is_some_and(|pid| rustix::process::kill_process(pid, signal).is_ok())
    }
}
