//! A process that a test started, directly or through `aos`.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::wait_until;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(pub u32);

impl Process {
    /// Returns whether there was such a process.
    pub fn signal(self, signal: Signal) -> bool {
        kill_process(Pid::from_raw(self.0 as i32).unwrap(), signal).is_ok()
    }

    /// A zombie is not alive: a container's first process may never collect it.
    pub fn is_alive(self) -> bool {
        self.state().is_some_and(|state| state != 'Z')
    }

    #[cfg(target_os = "linux")]
    fn state(self) -> Option<char> {
        std::fs::read_to_string(format!("/proc/{}/stat", self.0)).ok()?.rsplit_once(") ")?.1.chars().next()
    }

    #[cfg(not(target_os = "linux"))]
    fn state(self) -> Option<char> {
        let listing = Command::new("ps").args(["-o", "state=", "-p", &self.0.to_string()]).output().unwrap();
        listing.stdout.first().copied().map(char::from)
    }

    #[track_caller]
    pub fn await_end(self) {
        wait_until(&format!("process {} has ended", self.0), || !self.is_alive());
    }

    /// `kill -9`, and waits until it has taken effect.
    #[track_caller]
    pub fn kill(self) {
        assert!(self.signal(Signal::KILL), "process {} had ended already", self.0);
        self.await_end();
    }
}
