//! A process that a test started, directly or through `aos`.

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
        let listing =
            std::process::Command::new("ps").args(["-o", "state=", "-p", &self.0.to_string()]).output().unwrap();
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

impl super::Project {
    /// The process whose id a job wrote to this file, once it has.
    #[track_caller]
    pub fn process_in(&self, name: &str) -> Process {
        super::eventually(&format!("{name} names a process"), || self.read(name).trim().parse().ok().map(Process))
    }

    /// Every live process that was started for this project, however it has detached itself.
    #[cfg(target_os = "linux")]
    pub fn processes(&self) -> Vec<Process> {
        let mark = format!("HOME={}", self.home().display());
        let is_ours = |process: &Process| {
            let environment = std::fs::read(format!("/proc/{}/environ", process.0)).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|entry| entry == mark.as_bytes())
        };
        let names = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
        names.filter_map(|name| name.to_str()?.parse().ok().map(Process)).filter(is_ours).collect()
    }
}

/// Under `nohup` or `&`, SIGHUP and SIGINT are ignored, and children would inherit that. A handler that does nothing
/// has the same effect here, and is not inherited.
pub(super) fn stop_ignoring_signals_in_children() {
    extern "C" fn ignore(_: libc::c_int) {}
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        for signal in [libc::SIGHUP, libc::SIGINT] {
            // SAFETY: the handler does nothing, and the tests have no other for these signals.
            unsafe {
                if libc::signal(signal, ignore as *const () as libc::sighandler_t) != libc::SIG_IGN {
                    libc::signal(signal, libc::SIG_DFL);
                }
            }
        }
    });
}
