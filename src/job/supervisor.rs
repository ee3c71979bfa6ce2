//! The small process that stands over one job. It outlives the heartbeat, holds the job's lock for as long as
//! it lives, and records the outcome last.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;
use rustix::process::WaitOptions;
use signal_hook::consts::{SIGCHLD, SIGTERM};

use super::artifacts;
use super::files::{self as job_files, Entry, JobFiles};
use super::launch::{Launch, ROOT_VARIABLE};
use super::limits::Limits;
use super::output::{self, Output};
use super::process::{self, Identity};
use super::tree::Tree;
use crate::model::{Ending, Outcome, Spend, Step};
use crate::store::{Root, clock, files};
use crate::workspace;

/// The first argument that makes `aos` a supervisor. Its launch comes on stdin.
pub const SUPERVISE: &str = "__supervise";
const POLL: Duration = Duration::from_millis(100);
const FULL_DISK_RETRY: Duration = Duration::from_secs(1);

pub fn supervise() -> Result<()> {
    // A session of its own keeps the terminal's signals, and the heartbeat's fate, away from the job.
    rustix::process::setsid()?;
    let launch: Launch = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let root = Root::at(Path::new(&std::env::var_os(ROOT_VARIABLE).context("no root was named")?))?;
    let job = JobFiles::new(&root, &launch.job.id);
    let Some(mut claim) = job.claim(&Entry::Claim { supervisor: std::process::id(), terms: launch.terms })? else {
        return Ok(());
    };
    // If `run/` was replaced since the start was recorded, the job already counts as lost.
    if job_files::epoch(&root).as_ref() != Some(&launch.job.epoch) {
        return Ok(());
    }
    let outcome = Box::new(carry_out(&launch, &job, &mut claim));
    let ended = Entry::Ended { outcome, at: clock::now().awake };
    // Giving up would turn finished work into lost work.
    while job_files::append(&mut claim, &ended).is_err() && is_in_place(&job, &claim) {
        std::thread::sleep(FULL_DISK_RETRY);
    }
    Ok(())
}

fn is_in_place(job: &JobFiles, claim: &File) -> bool {
    files::still_names(&job.path("job"), claim).unwrap_or(true)
}

fn carry_out(launch: &Launch, job: &JobFiles, claim: &mut File) -> Outcome {
    let (root, began) = (&job.root, Instant::now());
    let fingerprint = || workspace::fingerprint(root.workdir(), &launch.scope, &root.own_folders());
    let before = (launch.job.step == Step::Agent).then(fingerprint).flatten();
    let (ending, spend) = run(launch, job, claim)
        .unwrap_or_else(|error| (Ending::CouldNotStart { error: format!("{error:#}") }, Spend::default()));
    let (log, tail) = output::evidence(job);
    Outcome {
        ending,
        folder: root.workdir().display().to_string(),
        duration_ms: began.elapsed().as_millis() as u64,
        ended_at: clock::now().wall,
        log,
        tail,
        spend,
        changed: before.and_then(|before| Some(fingerprint()? != before)),
        artifacts: launch.job.task().map(|task| artifacts::list(root, task)).unwrap_or_default(),
        ended: None,
    }
}

/// Fails only before the command has started.
fn run(launch: &Launch, job: &JobFiles, claim: &mut File) -> Result<(Ending, Spend)> {
    if job.stop_is_asked() {
        return Ok((Ending::Stopped, Spend::default()));
    }
    let terminated = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTERM, Arc::clone(&terminated))?;
    let holds_orphans = process::adopt_orphans();
    let mut shell = Shell::start(launch, job)?;
    if let Some(process) = Identity::of(shell.pid) {
        // Without this line a lost job's processes are still found by their environment.
        let _ = job_files::append(claim, &Entry::Started { process, root: job.root.dir().to_string_lossy().into() });
    }
    let mut tree = Tree::new(job, Identity::of(std::process::id()), holds_orphans);
    let mut limits = Limits::new(&launch.job, job, launch.terms);
    let mut next_look = Instant::now() + POLL;
    let ending = loop {
        if shell.attend(next_look.saturating_duration_since(Instant::now())) {
            limits.saw_output();
        }
        if let Some(ending) = shell.ending.take() {
            break ending;
        }
        if Instant::now() >= next_look {
            next_look = Instant::now() + POLL;
            // Nobody could see a job whose files are gone, so it must not run on.
            let is_lost = terminated.load(Ordering::Relaxed) || !is_in_place(job, claim);
            if let Some(ending) = if is_lost { Some(Ending::Lost) } else { limits.verdict(&mut tree) } {
                break ending;
            }
        }
    };
    // With every orphan coming to us, having no child proves that nothing is left.
    if shell.has_children || !holds_orphans {
        tree.end(|pause| {
            let until = Instant::now() + pause;
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                shell.attend(left);
            }
        });
    }
    shell.finish();
    Ok((ending, limits.spend()))
}

/// The job's `sh`, and the pipes to it.
struct Shell<'a> {
    pid: u32,
    ending: Option<Ending>,
    has_children: bool,
    /// Closed once all is written, or the command has shown that it will not read.
    stdin: Option<(ChildStdin, &'a [u8])>,
    /// Both stdout and stderr, until their end.
    printed: Option<PipeReader>,
    output: Output,
    /// Readable when a child has ended.
    exits: UnixStream,
}

impl<'a> Shell<'a> {
    fn start(launch: &'a Launch, job: &JobFiles) -> Result<Self> {
        if let Some(task) = launch.job.task() {
            files::make_ignored_folder(&job.root.artifacts())?;
            files::make_folder(&job.root.artifacts_of(task))?;
        }
        if let Some(prompt) = &launch.prompt {
            files::write(&job.path("prompt"), prompt.as_bytes()).context("cannot write the prompt")?;
        }
        let (exits, on_exit) = UnixStream::pair()?;
        exits.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(SIGCHLD, on_exit)?;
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
    fn attend(&mut self, timeout: Duration) -> bool {
        self.feed();
        let mut waits = vec![PollFd::new(&self.exits, PollFlags::IN)];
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
    fn finish(mut self) {
        const MAX_READS: usize = 64;
        (0..MAX_READS).take_while(|_| self.keep_output()).count();
        self.output.finish();
    }
}
