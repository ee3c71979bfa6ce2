//! Jobs on this machine, as the heartbeat and commands see them: it makes the world match the state.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, bail};

use super::files::{self as job_files, JobFiles, Life, Terms};
use super::launch::{JOB_VARIABLE, Launch, ROOT_VARIABLE, terms_for};
use super::tree::Tree;
use super::{Runner, SUPERVISE, output};
use crate::engine::{Observed, Sighting};
use crate::model::{Ending, Job, JobId, Outcome, Spend, State};
use crate::store::{Root, clock, files, lock};
use crate::workspace;

/// Called from another thread when there is something new to observe.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

#[derive(Default)]
struct Tracked {
    /// Its supervisor, if we started it and it has not been seen to exit.
    supervisor: Option<Child>,
    was_started: bool,
    /// A thread waits on its lock, since its supervisor is not our child.
    is_awaited: bool,
    /// The thread that ends what is left of it once it is lost, and whether that is done.
    sweep: Option<(JoinHandle<()>, Arc<AtomicBool>)>,
    terms: Option<Terms>,
    /// Its latest report, in case the file goes.
    spend: Spend,
    is_stopping: bool,
}

pub struct Jobs {
    root: Root,
    tracked: HashMap<JobId, Tracked>,
    /// Supervisors whose jobs are recorded as over, and which have yet to exit.
    leaving: Vec<Child>,
    waker: Option<Waker>,
    /// Where this program was when it started, and the epoch in which jobs were last given a link to it.
    binary: Option<PathBuf>,
    offered_in: String,
}

impl Jobs {
    /// For a command, which is never woken and starts nothing.
    pub fn new(root: &Root) -> Self {
        Self {
            root: root.clone(),
            tracked: HashMap::new(),
            leaving: Vec::new(),
            waker: None,
            binary: None,
            offered_in: String::new(),
        }
    }

    pub fn for_heartbeat(root: &Root, waker: Waker) -> Result<Self> {
        Ok(Self { waker: Some(waker), binary: Some(std::env::current_exe()?), ..Self::new(root) })
    }

    fn sight(&mut self, job: &Job, epoch: &str) -> Result<Sighting> {
        let files = JobFiles::new(&self.root, &job.id);
        let tracked = self.tracked.entry(job.id.clone()).or_default();
        match files.life()? {
            Life::Over(outcome) => return Ok(Sighting::Over(outcome)),
            Life::NotBegun if job.epoch == epoch => return Ok(Sighting::NotBegun),
            Life::Alive if tracked.supervisor.is_some() || tracked.is_awaited => {}
            Life::Alive => {
                if let Some(wake) = self.waker.clone() {
                    let claim = File::open(files.path("job"))?;
                    thread::Builder::new().spawn(move || (lock::wait_until_free(&claim), wake()))?;
                    tracked.is_awaited = true;
                }
            }
            Life::NotBegun | Life::Lost => match &tracked.sweep {
                Some((_, is_done)) if is_done.load(Ordering::Acquire) => {
                    return Ok(Sighting::Over(lost(&files, tracked.spend)));
                }
                Some(_) => {}
                // A pid from another boot names nothing of ours.
                None => tracked.sweep = Some(sweep(&files, job.epoch == epoch, self.waker.clone())?),
            },
        }
        tracked.spend = tracked.spend.at_least(files.latest_report().spend);
        Ok(Sighting::Alive(tracked.spend))
    }

    /// Waits until what was left of lost jobs is gone. Returns whether there were any.
    pub fn finish_sweeps(&mut self) -> bool {
        let unfinished = |job: &&Tracked| job.sweep.as_ref().is_some_and(|(thread, _)| !thread.is_finished());
        let any = self.tracked.values().any(|job| job.sweep.is_some());
        while self.tracked.values().any(|job| unfinished(&job)) {
            thread::sleep(std::time::Duration::from_millis(5));
        }
        any
    }

    /// Collects supervisors that have exited. Returns whether one of them had a job on record.
    pub fn reap(&mut self) -> bool {
        let has_exited = |child: &mut Child| !matches!(child.try_wait(), Ok(None));
        self.leaving.retain_mut(|child| !has_exited(child));
        self.tracked.values_mut().filter_map(|job| job.supervisor.take_if(has_exited)).count() > 0
    }

    /// Puts this program on the jobs' PATH, as `aos`.
    fn offer_binary(&self) -> Result<()> {
        let Some(binary) = &self.binary else { return Ok(()) };
        let link = self.root.run("bin/aos");
        if fs::read_link(&link).is_ok_and(|target| target == *binary) {
            return Ok(());
        }
        files::make_folder(&self.root.run("bin"))?;
        files::optional(fs::remove_file(&link))?;
        std::os::unix::fs::symlink(binary, &link).with_context(|| files::cannot("create", &link))
    }
}

impl Runner for Jobs {
    fn observe(&mut self, state: &State) -> Result<Observed> {
        let mut seen = Observed { epoch: job_files::ensure_epoch(&self.root)?, ..Observed::default() };
        self.reap();
        let over = self.tracked.extract_if(|id, _| !state.jobs.contains_key(id));
        self.leaving.extend(over.filter_map(|(_, job)| job.supervisor));
        for job in state.jobs.values() {
            let sighting =
                self.sight(job, &seen.epoch).with_context(|| format!("cannot read the files of job {}", job.id))?;
            seen.jobs.insert(job.id.clone(), sighting);
        }
        Ok(seen)
    }

    fn steer(&mut self, state: &State, seen: &Observed) -> Result<bool> {
        let mut ended_one = false;
        for job in state.jobs.values() {
            let (files, terms) = (JobFiles::new(&self.root, &job.id), terms_for(state, job));
            let tracked = self.tracked.entry(job.id.clone()).or_default();
            let has_begun = matches!(seen.jobs.get(&job.id), Some(Sighting::Alive(_)));
            if job.stop.is_some() && !tracked.is_stopping {
                files.stop()?;
                tracked.is_stopping = true;
                ended_one |= !has_begun;
            } else if seen.jobs.contains_key(&job.id) && tracked.terms != Some(terms) {
                if files.terms() != Some(terms) {
                    files.set_terms(terms)?;
                }
                tracked.terms = Some(terms);
            }
        }
        Ok(ended_one)
    }

    fn start(&mut self, state: &State, seen: &Observed) -> Result<()> {
        if self.offered_in != seen.epoch {
            self.offer_binary()?;
            self.offered_in.clone_from(&seen.epoch);
        }
        let not_begun =
            |job: &&Job| job.stop.is_none() && seen.jobs.get(&job.id).is_none_or(|s| *s == Sighting::NotBegun);
        for job in state.jobs.values().filter(not_begun) {
            let tracked = self.tracked.entry(job.id.clone()).or_default();
            if tracked.supervisor.is_some() {
                continue;
            }
            if std::mem::take(&mut tracked.was_started) {
                bail!("the supervisor of job {} ended before it could claim the job; is the disk full?", job.id);
            }
            let launch = Launch::of(&self.root, state, job);
            tracked.supervisor = Some(spawn(&self.root, &launch).context("cannot start a supervisor")?);
            (tracked.was_started, tracked.terms) = (true, Some(launch.terms));
        }
        Ok(())
    }

    fn commit(&self) -> Option<String> {
        workspace::commit(self.root.workdir())
    }
}

/// This very program, even if its file has since been replaced or removed, where the system allows.
pub fn own_binary() -> std::io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

fn spawn(root: &Root, launch: &Launch) -> Result<Child> {
    let mut supervisor = Command::new(own_binary()?)
        .arg0("aos")
        .args([SUPERVISE, launch.job.id.as_str()])
        .env(JOB_VARIABLE, launch.job.id.as_str())
        .env(ROOT_VARIABLE, root.dir())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    // If this fails the supervisor exits without a claim, which the next look finds.
    let _ = supervisor.stdin.take().context("no pipe to the supervisor")?.write_all(&serde_json::to_vec(launch)?);
    Ok(supervisor)
}

fn sweep(files: &JobFiles, trust_pid: bool, waker: Option<Waker>) -> Result<(JoinHandle<()>, Arc<AtomicBool>)> {
    let mut tree = Tree::new(files, files.process().filter(|_| trust_pid), false);
    let is_done = Arc::new(AtomicBool::new(false));
    let done = Arc::clone(&is_done);
    let thread = thread::Builder::new().spawn(move || {
        tree.end(thread::sleep);
        done.store(true, Ordering::Release);
        waker.inspect(|wake| wake());
    })?;
    Ok((thread, is_done))
}

fn lost(files: &JobFiles, last_seen: Spend) -> Box<Outcome> {
    let (log, tail) = output::evidence(files);
    Box::new(Outcome {
        ending: Ending::Lost,
        folder: files.root.workdir().display().to_string(),
        ended_at: clock::now().wall,
        log,
        tail,
        spend: last_seen.at_least(files.latest_report().spend),
        ..Outcome::default()
    })
}

/// Stops every job that has files, for when the log cannot say which there are. Returns once they are over.
pub fn stop_every_job(root: &Root) -> Result<()> {
    let names =
        files::optional(fs::read_dir(root.jobs()))?.into_iter().flatten().flatten().map(|entry| entry.file_name());
    let jobs = names.filter_map(|name| Some(JobFiles::new(root, &name.to_str()?.strip_suffix(".job")?.into())));
    let unfinished: Vec<JobFiles> = jobs.filter(|job| matches!(job.life(), Ok(Life::Alive | Life::Lost))).collect();
    unfinished.iter().try_for_each(JobFiles::stop)?;
    for job in &unfinished {
        lock::wait_until_free(&File::open(job.path("job"))?)?;
        if matches!(job.life()?, Life::Lost) {
            Tree::new(job, None, false).end(thread::sleep);
        }
    }
    Ok(())
}
