//! One step of a heartbeat. Each makes the world match the state, so starting after a crash is the ordinary start.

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
pub enum Step {
    Tick,
    /// Between ticks. The JSON files may go on trailing the log unless it is told to `publish`.
    WakeUp {
        publish: bool,
    },
    /// Ends every job, and starts none.
    Stop,
    Leave,
}

/// What a step leaves for the loop to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stepped {
    /// How long writing the JSON files took, if they were written.
    pub publishing: Option<std::time::Duration>,
    /// Another step would find more to do at once.
    pub has_more: bool,
}

/// The only heartbeat of its root.
pub struct Stepper<R> {
    pub root: Root,
    pub store: Store,
    pub jobs: R,
    /// What the last step saw.
    pub seen: Observed,
    /// Written to `heartbeat.json`. `aos tick` has none, since its exit is no death.
    pub pid: Option<u32>,
    /// What the log says that a person has been told, until the loop takes it and does so.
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

    /// With no good state to go on from, a broken file is an error and not a notice.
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

    /// Read before the write lock is taken, since there may be many files.
    fn approved_inputs(&self) -> BTreeMap<TaskId, FileHashes> {
        let Some(state) = self.store.state() else { return BTreeMap::new() };
        state.granted_tasks().map(|task| (task.id().clone(), self.jobs.input_files(state, task))).collect()
    }

    pub fn step(&mut self, step: Step) -> Result<Stepped> {
        let (began, pid) = (Instant::now(), self.pid);
        // A commit or a file that git could not be asked about would count as changed, and void an approval.
        let input_files = unless_short(step, || self.approved_inputs())?;
        let mut locked = self.store.lock()?;
        if !self.lock.is_in_place() {
            self.lock = lock_owner::take_lock(&self.root)?.ok_or(AlreadyRunning(None)).context("run/ was removed")?;
        }
        // A goal that has just taken over gets its first beat at once.
        let is_new_goal = locked.state().goal.id != self.goal;
        let step = if is_new_goal && matches!(step, Step::WakeUp { .. }) { Step::Tick } else { step };

        let last_beat = (step == Step::Tick).then(|| read_beat(&self.root)).flatten();
        let beat = |beat: &mut Beat| (beat.ts, beat.status, beat.pid) = (clock::now().wall, BeatStatus::Running, pid);
        if step == Step::Tick && !locked.state().has_ended() {
            locked.write_beat(beat)?;
        }
        let commit = unless_short(step, || locked.state().granted_tasks().next().and_then(|_| self.jobs.commit()))?;
        let seen = Observed { attended: self.seen.attended, commit, input_files, ..self.jobs.observe(locked.state())? };
        let look = if step == Step::Tick { ScanMode::Everything } else { ScanMode::Changed };
        let notification = locked.transact(look, |tx| {
            decide(tx, step, &seen, last_beat.as_ref());
            engine::notify(tx, step == Step::Tick)
        })?;
        self.notification = notification.or(self.notification.take());
        self.seen = Observed { attended: true, ..seen };
        let has_more = self.jobs.steer(locked.state(), &self.seen)?;

        let mut publishing = None;
        if step != (Step::WakeUp { publish: false }) || locked.state().has_ended() {
            let writing = Instant::now();
            locked.publish(|file| {
                (file.status, file.pid, file.consecutive_errors, file.last_error) = (BeatStatus::Running, pid, 0, None);
                if step == Step::Tick {
                    beat(file);
                    file.last_tick_ms = began.elapsed().as_millis() as f64;
                } else if step == Step::Leave && pid.is_some() {
                    (file.status, file.pid) = (BeatStatus::Stopped, None);
                }
            })?;
            publishing = Some(writing.elapsed());
        }
        if matches!(step, Step::Tick | Step::Leave) {
            locked.checkpoint();
        }
        self.goal = locked.state().goal.id.clone();
        drop(locked);

        if let (Step::Tick | Step::WakeUp { .. }, Some(state)) = (step, self.store.state()) {
            self.jobs.start(state, &self.seen)?;
        }
        Ok(Stepped { publishing, has_more })
    }
}

/// Stopping cannot wait for a shortage of processes to pass.
fn unless_short<T>(step: Step, look: impl FnOnce() -> T) -> Result<T> {
    match step {
        Step::Tick | Step::WakeUp { .. } => shortage::fail_on_shortage(look),
        Step::Stop | Step::Leave => Ok(look()),
    }
}

fn decide(tx: &mut Transaction, step: Step, seen: &Observed, last_beat: Option<&Beat>) {
    match step {
        _ if !tx.state().has_goal() => {}
        Step::Tick => {
            last_beat.inspect(|beat| engine::report_absence(tx, seen, beat));
            engine::tick(tx, seen);
        }
        Step::WakeUp { .. } => engine::run_between_ticks(tx, seen),
        Step::Stop => {
            engine::record_results(tx, seen);
            requests::stop(tx);
            engine::finish_command(tx, seen);
        }
        Step::Leave => {
            engine::record_results(tx, seen);
            engine::shut_down(tx, seen);
        }
    }
}
