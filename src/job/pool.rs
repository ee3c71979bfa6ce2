//! The supervisors that a heartbeat has started. Starting one costs more than a small job does,
//! so one whose job is over takes the next.

use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::Result;

use super::launch::Launch;
use super::local_runner::Waker;
use super::supervision::supervisor::SUPERVISE;
use crate::store::Root;

/// Each costs an open pipe. With more jobs than this alive, further supervisors get one job and no more.
const MAX_REUSABLE: usize = 64;

/// This very program, even if its file has since been replaced or removed, where the system allows.
pub fn own_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// It takes launches from its stdin, and exits when that ends and its job is over.
pub struct Supervisor(Child);

impl Supervisor {
    pub fn wait(mut self) {
        let _ = self.0.wait();
    }

    pub fn has_exited(&mut self) -> bool {
        let result = self.0.try_wait();
        if let Ok(Some(status)) = result
            && !status.success()
        {
            tracing::warn!("the supervisor with process id {} ended with {status}", self.0.id());
        }
        !matches!(result, Ok(None))
    }
}

pub struct Pool {
    root: Root,
    /// Every supervisor's stdout. A byte on it says that some job is over.
    bell: PipeWriter,
    idle: Vec<Supervisor>,
    /// They get no more work, and have yet to exit.
    leaving: Vec<Supervisor>,
}

impl Pool {
    pub fn new(root: &Root, wake: Waker) -> io::Result<Self> {
        let (mut rings, bell) = io::pipe()?;
        std::thread::Builder::new().spawn(move || {
            while rings.read(&mut [0; 256]).is_ok_and(|rings| rings > 0) {
                wake();
            }
        })?;
        Ok(Self { root: root.clone(), bell, idle: Vec::new(), leaving: Vec::new() })
    }

    /// `busy` is how many others have a job.
    pub fn launch(&mut self, launch: &Launch, busy: usize) -> Result<Supervisor> {
        let mut supervisor = self.idle.pop().map_or_else(|| self.spawn(), Ok)?;
        let mut line = serde_json::to_vec(launch)?;
        line.push(b'\n');
        // If this fails the supervisor has exited without a claim, which the next look finds.
        if let Some(stdin) = &mut supervisor.0.stdin
            && let Err(error) = stdin.write_all(&line)
        {
            tracing::warn!("cannot send job {} to its supervisor: {error}", launch.job.id);
        }
        supervisor.0.stdin.take_if(|_| busy >= MAX_REUSABLE);
        Ok(supervisor)
    }

    fn spawn(&self) -> io::Result<Supervisor> {
        let mut command = Command::new(own_binary()?);
        command.arg0("aos").arg(SUPERVISE).arg(self.root.dir());
        command.stdin(Stdio::piped()).stdout(self.bell.try_clone()?).stderr(Stdio::null()).spawn().map(Supervisor)
    }

    /// For a supervisor whose job is recorded as over. One that did not see it to its end may still be busy.
    pub fn take_back(&mut self, mut supervisor: Supervisor, saw_the_end: bool) {
        supervisor.0.stdin.take_if(|_| !saw_the_end);
        if supervisor.0.stdin.is_some() { self.idle.push(supervisor) } else { self.leaving.push(supervisor) }
    }

    /// Lets every supervisor without a job go, so that an idle heartbeat is one process.
    pub fn dismiss_idle(&mut self) {
        for supervisor in std::mem::take(&mut self.idle) {
            self.take_back(supervisor, false);
        }
    }

    pub fn reap(&mut self) {
        self.leaving.retain_mut(|supervisor| !supervisor.has_exited());
    }
}
