//! Jobs, as the heartbeat and commands see them: it makes the world match the state.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, bail};

use super::cluster::Placement;
use super::files::{ClaimStatus, JobBudget, JobFiles};
use super::launch::{Launch, cluster_for, terms_for};
use super::pool::{Pool, Supervisor};
use super::printed::{listener, log_file};
use super::supervision::tree::Tree;
use super::{Runner, files as job_files};
use crate::engine::attempt::gate;
use crate::engine::{JobStatus, Observed};
use crate::model::{ExitReason, FileHashes, Job, JobId, Outcome, Prices, Spend, State, Task};
use crate::store::{Root, clock, files, lock};
use crate::workspace;

/// Called from another thread when there is something new to observe.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// A supervisor can die before its claim by chance. If they all do, something is wrong.
const MAX_LAUNCHES: u32 = 4;

#[derive(Default)]
struct Tracked {
    /// Its supervisor, if we started it and it has not been seen to exit.
    supervisor: Option<Supervisor>,
    /// How many supervisors were given it in a row.
    launches: u32,
    /// A thread waits on its lock, since its supervisor is not our child.
    is_awaited: bool,
    /// The thread that ends what is left of it once it is lost, and whether that is done.
    sweep: Option<(JoinHandle<()>, Arc<AtomicBool>)>,
    terms: Option<JobBudget>,
    /// Its latest report, in case the file goes.
    spend: Spend,
    is_stopping: bool,
    /// How many supervisors we have started to take it up in a cluster.
    resumptions: u32,
}

pub struct Jobs {
    root: Root,
    tracked: HashMap<JobId, Tracked>,
    /// Only a heartbeat has these.
    pool: Option<Pool>,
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
            pool: None,
            waker: None,
            binary: None,
            offered_in: String::new(),
        }
    }

    pub fn for_heartbeat(root: &Root, waker: Waker) -> Result<Self> {
        let (pool, binary) = (Some(Pool::new(root, Arc::clone(&waker))?), Some(std::env::current_exe()?));
        Ok(Self { pool, waker: Some(waker), binary, ..Self::new(root) })
    }

    fn sight(&mut self, state: &State, job: &Job, epoch: &str) -> Result<JobStatus> {
        let files = JobFiles::new(&self.root, &job.id);
        let tracked = self.tracked.entry(job.id.clone()).or_default();
        match files.life()? {
            ClaimStatus::Over(outcome) => return Ok(JobStatus::Over(outcome)),
            ClaimStatus::NotBegun if job.epoch == epoch => return Ok(JobStatus::NotBegun),
            ClaimStatus::Alive if tracked.supervisor.is_some() || tracked.is_awaited => {}
            ClaimStatus::Alive => {
                if let Some(wake) = self.waker.clone() {
                    let claim = File::open(files.path("job"))?;
                    thread::Builder::new().spawn(move || (lock::wait_until_free(&claim), wake()))?;
                    tracked.is_awaited = true;
                }
            }
            // Its new supervisor has yet to take the claim.
            ClaimStatus::NotBegun | ClaimStatus::Lost if tracked.resumptions > 0 && tracked.supervisor.is_some() => {}
            ClaimStatus::NotBegun | ClaimStatus::Lost => match &tracked.sweep {
                Some((_, is_done)) if is_done.load(Ordering::Acquire) => {
                    let placement = find_in_cluster(&files, state, job, epoch)?;
                    let Some(placement) = placement.filter(|_| tracked.resumptions < MAX_LAUNCHES) else {
                        return Ok(JobStatus::Over(lost(&files, tracked.spend)));
                    };
                    let launch = Launch::resumed(&self.root, state, job, &placement.cluster);
                    let waker = self.waker.clone().unwrap_or_else(|| Arc::new(|| ()));
                    let earlier =
                        tracked.supervisor.replace(Pool::new(&self.root, waker)?.launch(&launch, usize::MAX)?);
                    self.pool.iter_mut().zip(earlier).for_each(|(pool, earlier)| pool.take_back(earlier, false));
                    (tracked.sweep, tracked.is_awaited, tracked.resumptions) = (None, false, tracked.resumptions + 1);
                }
                Some(_) => {}
                // A pid from another boot names nothing of ours.
                None => {
                    // Before a stop can end it as not begun, which would leave its Job behind.
                    find_in_cluster(&files, state, job, epoch)?;
                    let prices = &state.config.prices;
                    tracked.sweep = Some(sweep(&files, job, prices, job.epoch == epoch, self.waker.clone())?);
                }
            },
        }
        tracked.spend = tracked.spend.at_least(files.latest_report().spend);
        Ok(JobStatus::Alive(tracked.spend))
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
        self.pool.iter_mut().for_each(Pool::reap);
        self.tracked.values_mut().filter_map(|job| job.supervisor.take_if(Supervisor::has_exited)).count() > 0
    }

    fn forget_jobs_that_are_over(&mut self, state: &State) {
        for (_, job) in self.tracked.extract_if(|id, _| !state.jobs.contains_key(id)) {
            if let (Some(pool), Some(supervisor)) = (&mut self.pool, job.supervisor) {
                pool.take_back(supervisor, job.sweep.is_none() && !job.is_stopping);
            }
        }
    }
}

/// Puts `binary` on the jobs' PATH, as `aos`.
pub(super) fn offer_binary(root: &Root, binary: &Path) -> Result<()> {
    let link = root.run("bin/aos");
    if fs::read_link(&link).is_ok_and(|target| target == binary) {
        return Ok(());
    }
    files::make_folder(&root.run("bin"))?;
    files::optional(fs::remove_file(&link))?;
    std::os::unix::fs::symlink(binary, &link).with_context(|| files::cannot("create", &link))
}

impl Runner for Jobs {
    fn observe(&mut self, state: &State) -> Result<Observed> {
        let mut seen = Observed { epoch: job_files::ensure_epoch(&self.root)?, ..Observed::default() };
        self.reap();
        self.forget_jobs_that_are_over(state);
        for job in state.jobs.values() {
            let job_status = self
                .sight(state, job, &seen.epoch)
                .with_context(|| format!("cannot read the files of job {}", job.id))?;
            seen.jobs.insert(job.id.clone(), job_status);
        }
        Ok(seen)
    }

    fn steer(&mut self, state: &State, seen: &Observed) -> Result<bool> {
        let mut ended_one = false;
        for job in state.jobs.values() {
            let (files, terms) = (JobFiles::new(&self.root, &job.id), terms_for(state, job));
            let tracked = self.tracked.entry(job.id.clone()).or_default();
            let has_begun = matches!(seen.jobs.get(&job.id), Some(JobStatus::Alive(_)));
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
            if let Some(binary) = &self.binary {
                offer_binary(&self.root, binary)?;
            }
            self.offered_in.clone_from(&seen.epoch);
        }
        self.forget_jobs_that_are_over(state);
        let pool = self.pool.as_mut().context("only a heartbeat starts jobs")?;
        let not_begun =
            |job: &&Job| job.stop.is_none() && seen.jobs.get(&job.id).is_none_or(|s| *s == JobStatus::NotBegun);
        for job in state.jobs.values().filter(not_begun) {
            let busy = self.tracked.values().filter(|job| job.supervisor.is_some()).count();
            let tracked = self.tracked.entry(job.id.clone()).or_default();
            if tracked.supervisor.is_some() {
                continue;
            }
            if tracked.launches == MAX_LAUNCHES {
                tracked.launches = 0;
                bail!(
                    "the supervisors of job {} end before they can claim it; is the disk or the memory full?",
                    job.id
                );
            }
            let launch = Launch::of(&self.root, state, job);
            tracked.supervisor = Some(pool.launch(&launch, busy).context("cannot start a supervisor")?);
            (tracked.launches, tracked.terms) = (tracked.launches + 1, Some(launch.terms));
        }
        pool.dismiss_idle();
        Ok(())
    }

    fn commit(&self) -> Option<String> {
        workspace::commit(self.root.workdir())
    }

    fn input_files(&self, state: &State, task: &Task) -> FileHashes {
        super::hash_inputs(&self.root, &gate::Inputs::of(state, task))
    }
}

/// Where a job without a supervisor may still be running. If its files are gone, the config is all there is to go by.
fn find_in_cluster(files: &JobFiles, state: &State, job: &Job, epoch: &str) -> Result<Option<Placement>> {
    match (Placement::of(files), cluster_for(state, job).filter(|_| job.epoch != epoch)) {
        (None, Some(cluster)) => {
            let placement = Placement::new(files, cluster, None);
            placement.keep(&files.root).map(|()| Some(placement))
        }
        (placement, _) => Ok(placement),
    }
}

fn sweep(
    files: &JobFiles,
    job: &Job,
    prices: &Prices,
    trust_pid: bool,
    waker: Option<Waker>,
) -> Result<(JoinHandle<()>, Arc<AtomicBool>)> {
    let mut tree = Tree::new(files, if trust_pid { files.processes() } else { Vec::new() }, false);
    let is_done = Arc::new(AtomicBool::new(false));
    let done = Arc::clone(&is_done);
    let (files, job, prices) = (files.clone(), job.clone(), prices.clone());
    let thread = thread::Builder::new().spawn(move || {
        tree.end(thread::sleep);
        listener::recover(&files, &job, prices);
        done.store(true, Ordering::Release);
        waker.inspect(|wake| wake());
    })?;
    Ok((thread, is_done))
}

fn lost(files: &JobFiles, last_seen: Spend) -> Box<Outcome> {
    let ((log, tail), report) = (log_file::evidence(files), files.latest_report());
    Box::new(Outcome {
        exit_reason: ExitReason::Lost,
        folder: files.root.workdir().display().to_string(),
        ended_at: clock::now().wall,
        log,
        tail,
        spend: last_seen.at_least(report.spend),
        run_info: report.account.map(Box::new),
        notes: files.notes(),
        ..Outcome::default()
    })
}

/// Returns the jobs that were not over.
pub fn ask_every_job_to_stop(root: &Root) -> Result<Vec<JobFiles>> {
    let jobs = job_files::all(root)?.into_iter();
    let unfinished: Vec<JobFiles> =
        jobs.filter(|job| matches!(job.life(), Ok(ClaimStatus::Alive | ClaimStatus::Lost))).collect();
    unfinished.iter().try_for_each(JobFiles::stop)?;
    Ok(unfinished)
}

/// Ends the processes that have the job's variables, and all below them.
pub fn end_marked_processes(job: &JobFiles) {
    Tree::new(job, None, false).end(thread::sleep);
}

/// Stops every job that has files, for when the log cannot say which there are. Returns once they are over.
pub fn stop_every_job(root: &Root) -> Result<()> {
    for job in &ask_every_job_to_stop(root)? {
        lock::wait_until_free(&File::open(job.path("job"))?)?;
        if matches!(job.life()?, ClaimStatus::Lost) {
            end_marked_processes(job);
        }
    }
    Ok(())
}
