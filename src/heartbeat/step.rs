//! One step of the heartbeat: observe the jobs, let the engine decide, write the log, and then stop and start jobs.
//! Each step works only from the state, so starting after a crash is an ordinary start.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};

use super::lock_owner;
use crate::engine::{self, Observed, Transaction, requests};
use crate::job::{Runner, refuse_inside_job};
use crate::model::{Beat, BeatStatus, Config, FileHashes, GoalId, InputFile, TaskId};
use crate::store::lock::Lock;
use crate::store::{AlreadyRunning, Root, ScanMode, Store, clock, no_goal, read_beat, shortage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    Tick,
    /// A step between ticks. It writes the JSON files only if `publish` is set.
    WakeUp {
        publish: bool,
    },
    /// Ends every job, and starts none.
    Stop,
    /// The last step before the heartbeat exits. Jobs keep running.
    Exit,
}

/// What the loop needs to know about a finished step.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepResult {
    /// How long writing the JSON files took, if they were written.
    pub publishing: Option<std::time::Duration>,
    /// Another step would find more to do at once.
    pub has_more: bool,
}

/// Runs the steps. It has the lock that makes it the only heartbeat of its root.
pub struct Stepper<R> {
    pub root: Root,
    pub store: Store,
    pub jobs: R,
    /// What the last step saw.
    pub seen: Observed,
    /// Written to `heartbeat.json`. `aos tick` has none, so that its exit does not look like a dead heartbeat.
    pub pid: Option<u32>,
    /// A notification that the log records as sent, and that the loop has yet to send.
    pub notification: Option<engine::Notification>,
    lock: Lock,
    goal: GoalId,
}

impl<R: Runner> Stepper<R> {
    /// Fails with `AlreadyRunning`, and records `heartbeat.skipped`, if another has the lock.
    pub fn start(root: &Root, jobs: R) -> Result<Self> {
        refuse_inside_job(root)?;
        let mut store = Store::open(root)?;
        let Some(lock) = lock_owner::take_lock(root)? else {
            let mut locked = store.lock()?;
            if locked.state().has_goal() {
                locked.transact(ScanMode::Changed, engine::record_skipped_tick)?;
            }
            return Err(AlreadyRunning(lock_owner::running_heartbeat(root).map(|process| process.pid)).into());
        };
        let (seen, notification, goal) = Default::default();
        Ok(Self { root: root.clone(), store, jobs, seen, pid: Some(std::process::id()), notification, lock, goal })
    }

    /// Fails if there is no goal although one is needed, or if the config is broken and there is no earlier good one to
    /// use.
    pub fn check_start(&mut self, needs_goal: bool) -> Result<()> {
        let mut locked = self.store.lock()?;
        locked.transact(ScanMode::Everything, |_| ())?;
        let state = locked.state();
        ensure!(state.has_goal() || !needs_goal, no_goal());
        let has_run_on_a_config = state.ticks > 0 && state.config != Config::default();
        let Some(fault) = state.refused_files.get(&InputFile::Config).filter(|_| !has_run_on_a_config) else {
            return Ok(());
        };
        let error = anyhow!("the heartbeat cannot start on this config\n{}", fault.errors.join("\n"));
        locked.publish(|_| ())?;
        Err(error)
    }

    /// Hashes the files that approvals cover. This is done before the write lock is taken, since there may be many.
    fn approved_inputs(&self) -> BTreeMap<TaskId, FileHashes> {
        let Some(state) = self.store.state() else { return BTreeMap::new() };
        state.granted_tasks().map(|task| (task.id().clone(), self.jobs.input_files(state, task))).collect()
    }

    /// Runs one transaction of the heartbeat, and then starts the jobs that have not begun.
    pub fn step(&mut self, step: StepKind) -> Result<StepResult> {
        let (began, pid) = (Instant::now(), self.pid);
        // If git cannot be started, a commit or a file would look changed, and an approval would be voided by mistake.
        let input_files = query_unless_short_of_processes(step, || self.approved_inputs())?;
        let mut locked = self.store.lock()?;
        if !self.lock.is_in_place() {
            self.lock = lock_owner::take_lock(&self.root)?.ok_or(AlreadyRunning(None)).context("run/ was removed")?;
        }
        // A goal that has just taken over gets its first beat at once.
        let is_new_goal = locked.state().goal.id != self.goal;
        let step = if is_new_goal && matches!(step, StepKind::WakeUp { .. }) { StepKind::Tick } else { step };

        let last_beat = if step == StepKind::Tick { read_beat(&self.root) } else { None };
        let beat = |beat: &mut Beat| {
            beat.ts = clock::now().wall;
            beat.status = BeatStatus::Running;
            beat.pid = pid;
        };
        if step == StepKind::Tick && !locked.state().has_ended() {
            locked.write_beat(beat)?;
        }
        let commit = query_unless_short_of_processes(step, || {
            locked.state().granted_tasks().next().and_then(|_| self.jobs.commit())
        })?;
        let seen = Observed { attended: self.seen.attended, commit, input_files, ..self.jobs.observe(locked.state())? };
        let scan_mode = if step == StepKind::Tick { ScanMode::Everything } else { ScanMode::Changed };
        let notification = locked.transact(scan_mode, |tx| {
            decide(tx, step, &seen, last_beat.as_ref());
            engine::notify(tx, step == StepKind::Tick)
        })?;
        self.notification = notification.or(self.notification.take());
        self.seen = Observed { attended: true, ..seen };
        let has_more = self.jobs.apply_stops_and_budgets(locked.state(), &self.seen)?;

        let mut publishing = None;
        if step != (StepKind::WakeUp { publish: false }) || locked.state().has_ended() {
            let writing = Instant::now();
            locked.publish(|file| {
                file.status = BeatStatus::Running;
                file.pid = pid;
                file.consecutive_errors = 0;
                file.last_error = None;
                if step == StepKind::Tick {
                    beat(file);
                    file.last_tick_ms = began.elapsed().as_millis() as f64;
                } else if step == StepKind::Exit && pid.is_some() {
                    file.status = BeatStatus::Stopped;
                    file.pid = None;
                }
            })?;
            publishing = Some(writing.elapsed());
        }
        if matches!(step, StepKind::Tick | StepKind::Exit) {
            locked.checkpoint();
        }
        self.goal = locked.state().goal.id.clone();
        drop(locked);

        if let (StepKind::Tick | StepKind::WakeUp { .. }, Some(state)) = (step, self.store.state()) {
            self.jobs.start(state, &self.seen)?;
        }
        Ok(StepResult { publishing, has_more })
    }
}

/// Fails if `query` met a shortage of processes, since its answer may then be wrong. A stop or an exit cannot wait, so
/// it accepts the answer.
fn query_unless_short_of_processes<T>(step: StepKind, query: impl FnOnce() -> T) -> Result<T> {
    match step {
        StepKind::Tick | StepKind::WakeUp { .. } => shortage::fail_on_shortage(query),
        StepKind::Stop | StepKind::Exit => Ok(query()),
    }
}

fn decide(tx: &mut Transaction, step: StepKind, seen: &Observed, last_beat: Option<&Beat>) {
    match step {
        _ if !tx.state().has_goal() => {}
        StepKind::Tick => {
            if let Some(beat) = last_beat {
                engine::report_absence(tx, seen, beat);
            }
            engine::tick(tx, seen);
        }
        StepKind::WakeUp { .. } => engine::run_between_ticks(tx, seen),
        StepKind::Stop => {
            engine::record_results(tx, seen);
            requests::stop(tx);
            engine::finish_command(tx, seen);
        }
        StepKind::Exit => {
            engine::record_results(tx, seen);
            engine::shut_down(tx, seen);
        }
    }
}
