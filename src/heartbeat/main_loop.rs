//! The heartbeat's loop: when to run a step, when to back off after an error, and when to exit.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::background::Exporter;
use super::explain::Explainer;
use super::leftovers::Leftovers;
use super::notifier;
use super::step::{StepKind, Stepper};
use super::wake::{Wake, WakeListener};
use super::write_back::WriteBack;
use crate::engine::{self, Observed};
use crate::host::otlp::Setup;
use crate::job::cluster::BackgroundCleanup;
use crate::job::{self, LocalRunner, logging};
use crate::model::text::span;
use crate::model::{Change, Config, Event, ExitReason, GoalStatus, State};
use crate::secrets::Secrets;
use crate::store::{self, AlreadyRunning, ErrorReport, Root, clock, shortage};

/// How long the JSON files may lag behind the log.
const VIEW_LAG: Duration = Duration::from_millis(800);
/// Huge JSON files lag further, so that writing them takes no more than a tenth of our time.
const VIEW_COST_FACTOR: u32 = 10;
/// A shortage of processes may pass at any moment, and trying again costs little.
const SHORTAGE_RETRY: Duration = Duration::from_secs(2);
/// An editor that saves in place empties the file first. This pause lets it finish writing.
const SAVE_PAUSE: Duration = Duration::from_millis(30);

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
    Warning(ErrorReport),
}

pub struct Heartbeat {
    stepper: Stepper<LocalRunner>,
    wakes: WakeListener,
    explainer: Explainer,
    write_back: WriteBack,
    cluster_cleanup: BackgroundCleanup,
    otlp: Setup,
    exporter: Option<Exporter>,
    interval: Duration,
    /// How many ticks have failed in a row.
    errors: u32,
    next_tick: Instant,
    /// Set while steps fail because the machine is short of processes.
    retry_at: Option<Instant>,
    /// When the JSON files should next be written.
    views_due: Instant,
    /// Another step is needed at once.
    has_more: bool,
}

impl Heartbeat {
    /// Fails with `AlreadyRunning` if another has the lock.
    pub fn start(root: &Root) -> Result<Self> {
        logging::use_file(root);
        let wakes = WakeListener::new(root)?;
        let stepper = Stepper::start(root, LocalRunner::for_heartbeat(root, wakes.job_waker())?)?;
        // On a full disk the heartbeat must still start, to enforce the limits.
        if let Err(error) = job::record_own_output_files(root) {
            tracing::warn!("cannot record the heartbeat's own output files: {error:#}");
        }
        let (interval, now) = (Config::default().interval(), Instant::now());
        Ok(Self {
            stepper,
            wakes,
            explainer: Explainer::default(),
            write_back: WriteBack::default(),
            cluster_cleanup: BackgroundCleanup::default(),
            otlp: Setup::from_environment(),
            exporter: None,
            interval,
            errors: 0,
            next_tick: now,
            retry_at: None,
            views_due: now,
            has_more: false,
        })
    }

    /// Runs one tick, as cron would. The jobs that it starts keep running afterwards.
    pub fn tick_once(mut self, report: &mut impl FnMut(Progress)) -> Result<State> {
        self.stepper.pid = None;
        self.stepper.check_start(true)?;
        self.step(StepKind::Tick, report)?;
        while self.stepper.jobs.finish_sweeps() || self.has_more {
            self.step(StepKind::WakeUp { publish: false }, report)?;
        }
        self.exit(report)
    }

    /// Runs until `exit_when` is met or a signal comes. Returns the final state.
    pub fn run(mut self, exit_when: ExitWhen, report: &mut impl FnMut(Progress)) -> Result<State> {
        let root = self.stepper.root.clone();
        if let Err(error) = self.wakes.watch(&root) {
            report(Progress::Warning(
                format!("cannot watch the files ({error}), so changes wait for the next tick").into(),
            ));
        }
        self.stepper.check_start(exit_when != ExitWhen::Never)?;
        match self.step(StepKind::Tick, report) {
            Err(error) if shortage::is_cause_of(&error) => self.back_off(StepKind::Tick, &error, report),
            first => first?,
        }
        let mut is_stopping = false;
        while !self.stepper.store.state().is_some_and(|state| should_exit(state, exit_when, is_stopping)) {
            let wakes = self.wait();
            if wakes.contains(&Wake::ExitLeavingJobs) || (is_stopping && wakes.contains(&Wake::StopJobsAndExit)) {
                break;
            }
            is_stopping |= wakes.contains(&Wake::StopJobsAndExit);
            let now = Instant::now();
            let step = if is_stopping {
                StepKind::Stop
            } else if now >= self.next_tick {
                StepKind::Tick
            } else {
                StepKind::WakeUp { publish: now >= self.views_due || self.errors > 0 }
            };
            let Err(error) = self.step(step, report) else { continue };
            if is_stopping {
                job::stop_every_job(&root)?;
            }
            if is_stopping || error.is::<AlreadyRunning>() || !root.workdir().is_dir() {
                return Err(error);
            }
            self.back_off(step, &error, report);
        }
        self.exit(report)
    }

    fn step(&mut self, step: StepKind, report: &mut impl FnMut(Progress)) -> Result<()> {
        let began = Instant::now();
        let result = self.stepper.step(step);
        if let Err(error) = notifier::send_pending(&mut self.stepper) {
            report(Progress::Warning(ErrorReport::of(&error).with_context("a notice was not sent")));
        }
        let result = result?;
        let news = self.stepper.store.take_new_events();
        let state = self.stepper.store.state().context("the state was lost")?;
        logging::set_secrets(Secrets::of(&self.stepper.root, state));
        self.explainer.log_step(state, &self.stepper.seen, &news);
        let has_news = !news.is_empty();
        let lost_jobs = lost_job_warnings(&self.stepper.root, &news);
        report(Progress::Step { state, seen: &self.stepper.seen, news });
        for warning in lost_jobs {
            report(Progress::Warning(warning.into()));
        }
        if has_news && let Some(leftovers) = Leftovers::of(state) {
            for warning in leftovers.clean_up(&self.stepper.root) {
                report(Progress::Warning(warning.into()));
            }
        }

        let root = &self.stepper.root;
        let cluster_result = if step == StepKind::Exit {
            self.cluster_cleanup.finish(root, state)
        } else {
            self.cluster_cleanup.poll(root, state)
        };
        if let Err(error) = cluster_result {
            report(Progress::Warning(ErrorReport::of(&error)));
        }

        // This runs only as often as the JSON files are written, since each write-back reads the whole file.
        let may_retry = matches!(step, StepKind::Tick | StepKind::Exit);
        if (may_retry || result.publishing.is_some())
            && let Err(error) = self.write_back.write_if_due(&self.stepper.root, state, may_retry)
        {
            report(Progress::Warning(ErrorReport::of(&error)));
        }
        self.interval = state.config.interval();
        // A shorter interval, or the end of a backoff, brings the next tick forward.
        self.next_tick = self.next_tick.min(began + self.interval);
        if step == StepKind::Tick {
            self.next_tick = began + self.interval;
            self.wakes.rewatch();
            self.ensure_exporter(report);
        }
        if let Some(cost) = result.publishing {
            self.views_due = Instant::now() + VIEW_LAG.max(cost * VIEW_COST_FACTOR);
            give_back_free_heap();
        }
        self.errors = 0;
        self.retry_at = None;
        self.has_more = result.has_more;
        Ok(())
    }

    fn ensure_exporter(&mut self, report: &mut impl FnMut(Progress)) {
        self.otlp.warnings.drain(..).for_each(|warning| report(Progress::Warning(warning.into())));
        if self.otlp.collector.is_some() && self.exporter.as_mut().is_none_or(Exporter::has_crashed) {
            let started = Exporter::start(&self.stepper.root);
            self.exporter = started.map_err(|error| report(Progress::Warning(ErrorReport::of(&error)))).ok();
        }
    }

    /// After a failed step: schedules the next try, warns the user, and records the error in `heartbeat.json`.
    fn back_off(&mut self, step: StepKind, error: &anyhow::Error, report: &mut impl FnMut(Progress)) {
        tracing::warn!("a step of the heartbeat failed: {error:#}");
        let was_short = self.retry_at.take().is_some();
        if shortage::is_cause_of(error) {
            // The retry is a wake-up, since each tick would count toward `max_ticks`.
            self.retry_at = Some(Instant::now() + SHORTAGE_RETRY);
            if !was_short {
                report(Progress::Warning(
                    format!("waiting until the machine can start processes again: {error:#}").into(),
                ));
            }
            if step == StepKind::Tick {
                self.next_tick = Instant::now() + self.interval;
            }
            self.errors = self.errors.max(1);
        } else if step == StepKind::Tick || self.errors == 0 {
            // Wake-ups may still try meanwhile, but only ticks lengthen the wait.
            self.errors += 1;
            let wait = engine::error_backoff(self.interval, self.errors);
            self.next_tick = Instant::now() + wait;
            let context = format!("the next tick is in {}, since this one failed", span(wait));
            report(Progress::Warning(ErrorReport::of(error).with_context(context)));
        }
        // An error here is ignored, since whatever made the step fail may make this write fail too.
        let _ = store::update_beat(&self.stepper.root, |beat| {
            beat.consecutive_errors = self.errors;
            beat.last_error = Some(ErrorReport::of(error).text());
        });
    }

    /// Sleeps until a step is due, and returns what woke it.
    fn wait(&mut self) -> Vec<Wake> {
        loop {
            let timeout = self.time_to_next_step();
            let mut wakes = self.wakes.wait(timeout);
            let is_due = wakes.is_empty() || timeout.is_zero();
            if wakes.contains(&Wake::Input) && self.stepper.store.inputs_have_changed() || wakes.contains(&Wake::Layout)
            {
                std::thread::sleep(SAVE_PAUSE);
                wakes.extend(self.wakes.wait(Duration::ZERO));
            }
            if wakes.contains(&Wake::Layout) {
                self.wakes.rewatch();
            }
            wakes.dedup();
            // Our own writes, and the exits of children that are not supervisors, need no step.
            wakes.retain(|wake| match wake {
                Wake::ChildExited => self.stepper.jobs.reap(),
                Wake::Log => self.stepper.store.log_has_moved(),
                Wake::Input => self.stepper.store.inputs_have_changed(),
                Wake::StopJobsAndExit | Wake::ExitLeavingJobs | Wake::Job | Wake::Layout => true,
            });
            if is_due || !wakes.is_empty() {
                return wakes;
            }
        }
    }

    fn time_to_next_step(&mut self) -> Duration {
        let until = |moment: Instant| moment.saturating_duration_since(Instant::now());
        if self.errors > 0 {
            return until(self.retry_at.map_or(self.next_tick, |retry| retry.min(self.next_tick)));
        }
        let views = self.stepper.store.views_are_stale().then(|| until(self.views_due));
        let engine = self.stepper.store.state().and_then(|state| engine::next_deadline(state, clock::now()));
        let more = self.has_more.then_some(Duration::ZERO);
        [views, engine, more].into_iter().flatten().fold(until(self.next_tick), Duration::min)
    }

    fn exit(mut self, report: &mut impl FnMut(Progress)) -> Result<State> {
        self.step(StepKind::Exit, report)?;
        self.stepper.store.into_state().context("the state was lost")
    }
}

/// Logs each job that `events` record as lost, and returns a warning for each that points to the log.
fn lost_job_warnings(root: &Root, events: &[Event]) -> Vec<String> {
    let mut warnings = Vec::new();
    for event in events {
        if let Change::JobEnded { job, outcome, .. } = &event.change
            && outcome.exit_reason == ExitReason::Lost
        {
            tracing::warn!("job {job} was lost with its supervisor");
            warnings.push(format!("job {job} was lost; {} may say why", root.shown(&logging::path(root))));
        }
    }
    warnings
}

/// Returns freed memory to the system. Plans, views and checkpoints are loaded whole, and glibc would otherwise keep
/// that memory until the process exits.
fn give_back_free_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn should_exit(state: &State, exit_when: ExitWhen, is_stopping: bool) -> bool {
    let is_idle = state.paused || state.goal.status == GoalStatus::Blocked;
    let has_reason = match exit_when {
        ExitWhen::Finished => state.has_ended() || engine::git::branch::cannot_open(state),
        ExitWhen::Idle => state.has_ended() || is_idle,
        ExitWhen::Never => false,
    };
    (has_reason || is_stopping) && state.jobs.is_empty()
}
