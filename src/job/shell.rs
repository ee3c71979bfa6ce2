//! A job's `sh`, and the pipes to it.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;
use rustix::process::WaitOptions;

use super::files::JobFiles;
use super::launch::Launch;
use super::output::Output;
use crate::model::Ending;
use crate::store::files;

pub struct Shell<'a> {
    pub pid: u32,
    pub ending: Option<Ending>,
    pub has_children: bool,
    /// Closed once all is written, or the command has shown that it will not read.
    stdin: Option<(ChildStdin, &'a [u8])>,
    /// Both stdout and stderr, until their end.
    printed: Option<PipeReader>,
    output: Output,
    /// Readable when a child has ended.
    exits: &'a UnixStream,
}

impl<'a> Shell<'a> {
    pub fn start(launch: &'a Launch, job: &JobFiles, exits: &'a UnixStream) -> Result<Self> {
        if let Some(task) = launch.job.task() {
            files::make_ignored_folder(&job.root.artifacts())?;
            files::make_folder(&job.root.artifacts_of(task))?;
        }
        if let Some(prompt) = &launch.prompt {
            files::write(&job.path("prompt"), prompt.as_bytes()).context("cannot write the prompt")?;
        }
        let (printed, prints) = io::pipe()?;
        ioctl_fionbio(&printed, true)?;

        let mut command = Command::new("/bin/sh");
        command.args(["-c", "--", &launch.job.command]).current_dir(job.root.workdir()).process_group(0);
        command.stdin(Stdio::piped()).stdout(prints.try_clone()?).stderr(prints);
        for (name, value) in launch.environment(job) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let mut child = command.spawn().with_context(|| files::cannot("run /bin/sh in", job.root.workdir()))?;
        let stdin = child.stdin.take().filter(|stdin| ioctl_fionbio(stdin, true).is_ok());
        Ok(Self {
            pid: child.id(),
            ending: None,
            has_children: true,
            stdin: stdin.map(|stdin| (stdin, launch.stdin.as_bytes())),
            printed: Some(printed),
            output: Output::new(job.log()),
            exits,
        })
    }

    /// Waits up to `timeout` for something to happen, and deals with it. Returns whether there was output.
    pub fn attend(&mut self, timeout: Duration) -> bool {
        self.feed();
        let mut waits = vec![PollFd::new(self.exits, PollFlags::IN)];
        waits.extend(self.printed.iter().map(|printed| PollFd::new(printed, PollFlags::IN)));
        waits.extend(self.stdin.iter().map(|(stdin, _)| PollFd::new(stdin, PollFlags::OUT)));
        // Being interrupted by a signal is as good as being woken.
        let _ = poll(&mut waits, Timespec::try_from(timeout).ok().as_ref());
        self.reap();
        self.keep_output()
    }

    fn feed(&mut self) {
        let Some((stdin, unsent)) = &mut self.stdin else { return };
        match stdin.write(unsent) {
            Ok(sent) if sent < unsent.len() => *unsent = &unsent[sent..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Ok(_) | Err(_) => self.stdin = None,
        }
    }

    fn reap(&mut self) {
        let _ = self.exits.read(&mut [0; 64]);
        self.has_children = loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid.as_raw_nonzero().get() as u32 == self.pid => {
                    let signalled = || Ending::Signalled { signal: status.terminating_signal().unwrap_or(0) };
                    self.ending = Some(status.exit_status().map_or_else(signalled, |code| Ending::Exited { code }));
                }
                Ok(Some(_)) => {}
                Ok(None) => break true,
                Err(error) => break error != rustix::io::Errno::CHILD,
            }
        };
    }

    fn keep_output(&mut self) -> bool {
        let mut buffer = [0; 32 << 10];
        match self.printed.as_mut().map(|printed| printed.read(&mut buffer)) {
            Some(Ok(0)) => self.printed = None,
            Some(Ok(length)) => {
                self.output.push(&buffer[..length]);
                return true;
            }
            Some(Err(_)) | None => {}
        }
        false
    }

    /// Keeps what is still in the pipe. The bound is for a writer that escaped us and never stops.
    pub fn finish(mut self) {
        const MAX_READS: usize = 64;
        (0..MAX_READS).take_while(|_| self.keep_output()).count();
        self.output.finish();
    }
}
