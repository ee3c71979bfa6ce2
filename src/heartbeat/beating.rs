//! The heartbeat. Each step makes the world match the state, so starting after a crash is the ordinary start.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use super::holder;
use super::wake::{Wake, Wakes};
use crate::engine::{self, Observed, requests};
use crate::job::{self, Jobs};
use crate::model::{Beat, BeatStatus, Config, Event, GoalId, GoalStatus, InputFile, State};
use crate::store::lock::Lock;
use crate::store::{Look, Root, Store, clock, read_beat};
use crate::workspace;

/// How far the JSON files may trail the log.
const VIEW_LAG: Duration = Duration::from_millis(800);
/// Huge views trail further, so that writing them takes no more than a tenth of our time.
const VIEW_COST_FACTOR: u32 = 10;
/// An editor that saves in place empties the file first. This lets it finish.
const SAVE_SETTLING: Duration = Duration::from_millis(30);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ExitWhen {
    /// The goal is achieved, failed or cancelled
    #[default]
    Finished,
    /// Only a person can move things on
    Idle,
    /// Wait for the next goal, as a service does
    Never,
}

/// What the heartbeat tells its front end, never while it holds the write lock.
pub enum Progress<'a> {
    Step { state: &'a State, seen: &'a Observed, news: Vec<Event> },
    Trouble(String),
}

#[derive(Debug)]
pub struct AlreadyRunning(Option<u32>);

impl fmt::Display for AlreadyRunning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let which = self.0.map(|pid| format!(" (process {pid})")).unwrap_or_default();
        write!(
            f,
            "a heartbeat is already running here{which}\nhint: `aos status` shows its work, and `aos stop` ends it"
        )
    }
}

impl std::error::Error for AlreadyRunning {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Tick,
    WakeUp,
    /// Ends every job, and starts none.
    Stop,
    Leave,
}

pub struct Heartbeat {
    root: Root,
    binary: PathBuf,
    lock: Lock,
    store: Store,
    jobs: Jobs,
    wakes: Wakes,
    /// False for `aos tick`.
    stays: bool,
    seen: Observed,
    goal: GoalId,
    interval: Duration,
    errors: u32,
    next_tick: Instant,
    views_due: Instant,
    /// The last step left something that the next should see at once.
    has_more: bool,
}

impl Heartbeat {
    /// Fails with `AlreadyRunning`, and records `heartbeat.skipped`, if another has the lock.
    pub fn start(root: &Root) -> Result<Self> {
        super::session::refuse_inside_job(root)?;
        let mut store = Store::open(root)?;
        let Some(lock) = holder::take_lock(root)? else {
            let mut locked = store.lock()?;
            if locked.state().has_goal() {
                locked.transact(Look::Changed, engine::skip)?;
            }
            return Err(AlreadyRunning(holder::running_heartbeat(root).map(|process| process.pid)).into());
        };
        let wakes = Wakes::new(root)?;
        Ok(Self {
            root: root.clone(),
            binary: std::env::current_exe()?,
            lock,
            store,
            jobs: Jobs::new(root, Some(wakes.job_waker())),
            wakes,
            stays: true,
            seen: Observed::default(),
            goal: GoalId::default(),
            interval: Config::default().interval(),
            errors: 0,
            next_tick: Instant::now(),
            views_due: Instant::now(),
            has_more: false,
        })
    }

    /// One tick, as from cron. The jobs that it starts run on.
    pub fn tick_once(mut self, report: &mut impl FnMut(Progress)) -> Result<State> {
        self.stays = false;
        self.check_start(true)?;
        self.step(Step::Tick, report)?;
        while self.jobs.finish_sweeps() || self.has_more {
            self.step(Step::WakeUp, report)?;
        }
        self.leave(report)
    }

    /// Beats until `exit_when` holds or a signal comes. Returns the state that it left.
    pub fn run(mut self, exit_when: ExitWhen, report: &mut impl FnMut(Progress)) -> Result<State> {
        if let Err(error) = self.wakes.watch(&self.root) {
            report(Progress::Trouble(format!("cannot watch the files ({error}), so changes wait for the next tick")));
        }
        self.check_start(exit_when != ExitWhen::Never)?;
        self.step(Step::Tick, report)?;
        let mut is_stopping = false;
        while !self.store.state().is_some_and(|state| is_over(state, exit_when, is_stopping)) {
            let wakes = self.wait();
            if wakes.contains(&Wake::Leave) || (is_stopping && wakes.contains(&Wake::Stop)) {
                break;
            }
            is_stopping |= wakes.contains(&Wake::Stop);
            let step = if is_stopping {
                Step::Stop
            } else if Instant::now() >= self.next_tick {
                Step::Tick
            } else {
                Step::WakeUp
            };
            let Err(error) = self.step(step, report) else { continue };
            if is_stopping {
                job::stop_every_job(&self.root)?;
            }
            if is_stopping || error.is::<AlreadyRunning>() || !self.root.workdir().is_dir() {
                return Err(error);
            }
            self.back_off(step, &error, report);
        }
        self.leave(report)
    }

    /// With no good state to go on from, a broken file is an error and not a notice.
    fn check_start(&mut self, needs_goal: bool) -> Result<()> {
        let mut locked = self.store.lock()?;
        locked.transact(Look::Everything, |_| ())?;
        let state = locked.state();
        let has_goal = state.has_goal();
        let has_run_on_a_config = state.ticks > 0 && state.config != Config::default();
        let fault =
            state.faults.get(&InputFile::Config).filter(|_| !has_run_on_a_config).map(|fault| fault.errors.join("\n"));
        if fault.is_some() {
            locked.publish(|_| ())?;
        }
        ensure!(has_goal || !needs_goal, super::session::NO_GOAL);
        fault.map_or(Ok(()), |errors| Err(anyhow!("the heartbeat cannot start on this config\n{errors}")))
    }

    fn step(&mut self, step: Step, report: &mut impl FnMut(Progress)) -> Result<()> {
        let began = Instant::now();
        let mut locked = self.store.lock()?;
        if !self.lock.is_in_place() {
            self.lock = holder::take_lock(&self.root)?.ok_or(AlreadyRunning(None)).context("run/ was removed")?;
        }
        let commit = locked.state().granted_tasks().next().and_then(|_| workspace::commit(self.root.workdir()));
        let is_new_goal = locked.state().goal.id != self.goal;
        let step = if is_new_goal && step == Step::WakeUp { Step::Tick } else { step };
        let pid = self.stays.then(std::process::id);

        let last_beat = (step == Step::Tick).then(|| read_beat(&self.root)).flatten();
        if step == Step::Tick && !locked.state().has_ended() {
            locked
                .write_beat(|beat| (beat.ts, beat.status, beat.pid) = (clock::now().wall, BeatStatus::Running, pid))?;
        }
        let seen = Observed { attended: self.seen.attended, commit, ..self.jobs.observe(locked.state())? };
        locked.transact(if step == Step::Tick { Look::Everything } else { Look::Changed }, |turn| {
            if turn.state().has_goal() {
                decide(turn, step, &seen, last_beat.as_ref());
            }
        })?;
        self.seen = Observed { attended: true, ..seen };
        self.has_more = self.jobs.steer(locked.state(), &self.seen)?;
        if step == Step::Tick || is_new_goal {
            self.jobs.offer_binary(&self.binary)?;
        }

        let state = locked.state();
        let interval = state.config.interval();
        let is_shorter = interval < self.interval;
        (self.goal, self.interval) = (state.goal.id.clone(), interval);
        let must_publish =
            step != Step::WakeUp || self.errors > 0 || state.has_ended() || Instant::now() >= self.views_due;
        let stays_on = step != Step::Leave;
        let update = |beat: &mut Beat| {
            (beat.consecutive_errors, beat.last_error) = (0, None);
            beat.pid = pid.filter(|_| stays_on);
            if step == Step::Tick {
                (beat.ts, beat.last_tick_ms) = (clock::now().wall, began.elapsed().as_millis() as f64);
            }
            beat.status = if stays_on || pid.is_none() { BeatStatus::Running } else { BeatStatus::Stopped };
        };
        if must_publish {
            let writing = Instant::now();
            locked.publish(update)?;
            self.views_due = Instant::now() + VIEW_LAG.max(writing.elapsed() * VIEW_COST_FACTOR);
        }
        if step == Step::Leave {
            locked.checkpoint();
        }
        drop(locked);

        let news = self.store.take_news();
        let state = self.store.state().context("the state was lost")?;
        let started =
            if matches!(step, Step::Tick | Step::WakeUp) { self.jobs.start(state, &self.seen) } else { Ok(()) };
        report(Progress::Step { state, seen: &self.seen, news });
        started?;
        if step == Step::Tick {
            self.wakes.rewatch();
            self.next_tick = began + interval;
        } else if is_shorter || self.errors > 0 {
            self.next_tick = self.next_tick.min(began + interval);
        }
        self.errors = 0;
        Ok(())
    }

    fn back_off(&mut self, step: Step, error: &anyhow::Error, report: &mut impl FnMut(Progress)) {
        // Wake-ups may still try meanwhile, but only ticks lengthen the wait.
        if step == Step::Tick || self.errors == 0 {
            self.errors += 1;
            let wait = engine::error_backoff(self.interval, self.errors);
            self.next_tick = Instant::now() + wait;
            report(Progress::Trouble(format!("{error:#}; the next tick is in {}", crate::model::text::span(wait))));
        }
        self.has_more = false;
        let (errors, message) = (self.errors, Some(format!("{error:#}")));
        // What made the step fail may well make this fail too.
        let _ = crate::store::note_in_beat(&self.root, |beat| {
            (beat.consecutive_errors, beat.last_error) = (errors, message)
        });
    }

    /// Sleeps until there is a reason for a step, and returns the wakes that gave it.
    fn wait(&mut self) -> Vec<Wake> {
        loop {
            let timeout = self.time_to_next_step();
            let mut wakes = self.wakes.wait(timeout);
            let is_due = wakes.is_empty() || timeout.is_zero();
            if wakes.contains(&Wake::Input) && self.store.inputs_have_changed() || wakes.contains(&Wake::Layout) {
                std::thread::sleep(SAVE_SETTLING);
                wakes.extend(self.wakes.wait(Duration::ZERO));
            }
            if wakes.contains(&Wake::Layout) {
                self.wakes.rewatch();
            }
            wakes.dedup();
            // Our own writes, and the exits of children that are no supervisors, are no news.
            wakes.retain(|wake| match wake {
                Wake::ChildExited => self.jobs.reap(),
                Wake::Log => self.store.log_has_moved(),
                Wake::Input => self.store.inputs_have_changed(),
                Wake::Stop | Wake::Leave | Wake::Job | Wake::Layout => true,
            });
            if is_due || !wakes.is_empty() {
                return wakes;
            }
        }
    }

    fn time_to_next_step(&mut self) -> Duration {
        let until = |moment: Instant| moment.saturating_duration_since(Instant::now());
        if self.errors > 0 {
            return until(self.next_tick);
        }
        let views = self.store.views_are_stale().then(|| until(self.views_due));
        let engine = self.store.state().and_then(|state| engine::next_deadline(state, clock::now()));
        let more = self.has_more.then_some(Duration::ZERO);
        [views, engine, more].into_iter().flatten().fold(until(self.next_tick), Duration::min)
    }

    fn leave(mut self, report: &mut impl FnMut(Progress)) -> Result<State> {
        self.step(Step::Leave, report)?;
        self.store.into_state().context("the state was lost")
    }
}

fn decide(turn: &mut engine::Turn, step: Step, seen: &Observed, last_beat: Option<&Beat>) {
    match step {
        Step::Tick => {
            last_beat.inspect(|beat| engine::report_gap(turn, beat));
            engine::tick(turn, seen);
        }
        Step::WakeUp => engine::advance(turn, seen),
        Step::Stop => {
            engine::collect(turn, seen);
            requests::stop(turn);
            engine::settle(turn, seen);
        }
        Step::Leave => {
            engine::collect(turn, seen);
            engine::leave(turn, seen);
        }
    }
}

fn is_over(state: &State, exit_when: ExitWhen, is_stopping: bool) -> bool {
    let is_idle = state.paused || state.goal.status == GoalStatus::Blocked;
    let has_reason = match exit_when {
        ExitWhen::Finished => state.has_ended(),
        ExitWhen::Idle => state.has_ended() || is_idle,
        ExitWhen::Never => false,
    };
    (has_reason || is_stopping) && state.jobs.is_empty()
}
