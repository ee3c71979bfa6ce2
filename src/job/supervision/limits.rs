//! The limits that a supervisor enforces, with or without a heartbeat. All count time awake.

use std::time::{Duration, Instant};

use crate::job::files::{JobBudget, JobFiles};
use crate::job::printed::listener::Listener;
use crate::model::{ExitReason, Job, ProviderError, Spend, UsageWindow};
use crate::store::{clock, lock};

/// How long a job at its limit waits for a running heartbeat to give it more, or to stop it.
const TOP_UP_WAIT: Duration = Duration::from_secs(5);
/// How long an agent may stay silent after its final result before we end it.
const LINGER: Duration = Duration::from_secs(5);
/// How long an agent that has asked a question gets to end by itself, and so to say what it spent.
const PARTING: Duration = Duration::from_secs(10);

/// An idle runtime's timers use less of a core than this, and real work uses more.
const BUSY_SHARE_OF_A_CORE: f64 = 0.03;
/// Listing processes is slow, so a silent job's CPU is sampled only this many times before it counts as stalled.
const CPU_SAMPLES: u32 = 4;

pub struct Limits<'a> {
    job: &'a Job,
    files: &'a JobFiles,
    terms: JobBudget,
    began: Instant,
    last_output: Instant,
    last_life: Instant,
    /// The silence whose last line was already looked at.
    result_sought_after: Option<Instant>,
    cpu_sample: Option<(Instant, Duration)>,
    report_bytes: u64,
    spend: Spend,
    over_budget_since: Option<Instant>,
    asked_at: Option<Instant>,
}

impl<'a> Limits<'a> {
    pub fn new(job: &'a Job, files: &'a JobFiles, terms: JobBudget) -> Self {
        let now = Instant::now();
        Self {
            job,
            files,
            terms,
            began: now,
            last_output: now,
            last_life: now,
            result_sought_after: None,
            cpu_sample: None,
            report_bytes: 0,
            spend: Spend::default(),
            over_budget_since: None,
            asked_at: None,
        }
    }

    pub fn saw_output(&mut self, listener: &Listener) {
        if listener.reader().is_some() {
            self.watch_spend(listener);
        }
        self.last_output = Instant::now();
        self.saw_life();
    }

    /// For a job whose command has yet to begin.
    pub fn start_anew(&mut self) {
        self.began = Instant::now();
        self.saw_life();
    }

    pub fn saw_life(&mut self) {
        (self.last_life, self.cpu_sample) = (Instant::now(), None);
    }

    /// Why the job must end now, if it must. `cpu` is what its processes have used.
    pub fn verdict(&mut self, listener: &mut Listener, cpu: impl FnOnce() -> Duration) -> Option<ExitReason> {
        self.read_reports(listener);
        self.watch_spend(listener);
        if self.files.stop_is_asked() || self.asked_at.is_some_and(|at| at.elapsed() >= PARTING) {
            Some(ExitReason::Stopped)
        } else if let Some(looped) = listener.looped() {
            Some(looped)
        } else if self.is_out_of_budget() {
            Some(ExitReason::OutOfBudget)
        } else if let Some(provider_error) = listener.reader().and_then(|reader| reader.stuck_at()) {
            Some(ExitReason::ProviderError { provider_error: provider_error.clone() })
        } else if let Some(provider_error) = self.reserve_reached(listener) {
            Some(ExitReason::ProviderError { provider_error })
        } else if let Some(is_error) = self.lingering_result(listener) {
            Some(ExitReason::Lingered { is_error })
        } else if self.began.elapsed().as_secs_f64() >= self.job.timeout_s {
            Some(ExitReason::TimedOut { after_s: self.job.timeout_s })
        } else {
            self.is_stalled(cpu).then_some(ExitReason::Stalled { after_s: self.job.stall_after_s })
        }
    }

    fn read_reports(&mut self, listener: &mut Listener) {
        let bytes = std::fs::metadata(self.files.reports()).map_or(0, |file| file.len());
        if bytes != self.report_bytes {
            (self.report_bytes, self.spend) = (bytes, self.spend.at_least(self.files.latest_report().spend));
            listener.look_for_a_blocker();
            self.asked_at = self
                .asked_at
                .or_else(|| self.job.step().is_work().then(|| self.files.question().map(|_| Instant::now()))?);
            self.saw_life();
        }
    }

    /// All that the job has reported, even if it has since removed its reports.
    pub fn spend(&self) -> Spend {
        self.spend.at_least(self.files.latest_report().spend)
    }

    pub fn terms(&self) -> JobBudget {
        self.terms
    }

    fn watch_spend(&mut self, listener: &Listener) {
        self.terms = self.files.new_terms().unwrap_or(self.terms);
        self.spend = listener.reader().map_or(self.spend, |reader| self.spend.at_least(reader.spend()));
    }

    /// A CLI does not wait to be told that there is more, as `aos progress` does. So at its allowance it is frozen.
    pub fn must_be_frozen(&self, listener: &Listener) -> bool {
        listener.reader().is_some_and(|reader| reader.result_is_error().is_none())
            && self.spend.uses_up(self.terms.allowance)
    }

    /// A run that has given its result is left to exit.
    fn reserve_reached(&self, listener: &Listener) -> Option<ProviderError> {
        let reader = listener.reader().filter(|reader| reader.result_is_error().is_none())?;
        UsageWindow::reserve_reached(&reader.account().usage_windows, self.terms.reserve_percent, clock::now().wall)
    }

    fn is_out_of_budget(&mut self) -> bool {
        let is_late = self.terms.deadline.is_some_and(|deadline| deadline.since(clock::now().awake).is_zero());
        if !is_late && !self.spend.uses_up(self.terms.allowance) {
            self.over_budget_since = None;
            return false;
        }
        self.saw_life();
        let waited = self.over_budget_since.get_or_insert_with(Instant::now).elapsed();
        waited >= TOP_UP_WAIT || !lock::heartbeat_is_running(&self.files.root)
    }

    fn lingering_result(&mut self, listener: &Listener) -> Option<bool> {
        let is_due = self.last_output.elapsed() >= LINGER.min(self.stall_after().mul_f64(0.9));
        if !self.job.step().is_by_an_agent() || !is_due || self.result_sought_after == Some(self.last_output) {
            return None;
        }
        self.result_sought_after = Some(self.last_output);
        listener.result_is_error()
    }

    fn stall_after(&self) -> Duration {
        Duration::from_secs_f64(self.job.stall_after_s)
    }

    fn is_stalled(&mut self, cpu: impl FnOnce() -> Duration) -> bool {
        let window = self.stall_after() / CPU_SAMPLES;
        let last_look = self.cpu_sample.map_or(self.last_life, |(at, _)| at);
        if last_look.elapsed() < window {
            return false;
        }
        let (now, cpu) = (Instant::now(), cpu());
        match self.cpu_sample.replace((now, cpu)) {
            Some((at, before)) if cpu.saturating_sub(before) > (now - at).mul_f64(BUSY_SHARE_OF_A_CORE) => {
                self.last_life = now;
                false
            }
            Some(_) => self.last_life.elapsed() >= self.stall_after(),
            None => false,
        }
    }
}
