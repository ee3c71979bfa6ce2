//! Lists and signals other processes. A process is identified by its id and its start time, since ids are reused.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;
mod types;

use rustix::process::{Pid, Signal};
pub(super) use system::{adopt_orphans, all, arguments, environment, one, set_process_name};
pub use types::{Identity, Process};

impl Identity {
    pub fn of(pid: u32) -> Option<Self> {
        system::one(pid).map(|process| process.identity)
    }

    pub fn is_alive(self) -> bool {
        system::one(self.pid).is_some_and(|process| process.identity == self && !process.is_zombie)
    }

    /// Sends `signal`, unless the id now belongs to another process. Returns whether it was sent.
    pub fn signal(self, signal: Signal) -> bool {
        let Some(pid) = i32::try_from(self.pid).ok().and_then(Pid::from_raw) else { return false };
        Self::of(self.pid) == Some(self) && rustix::process::kill_process(pid, signal).is_ok()
    }
}
