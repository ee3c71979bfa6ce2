//! A job that is about to start, and the slot and money that it needs.

use crate::engine::money::allowance;
use crate::engine::{Observed, Transaction, Wait};
use crate::model::{Allowance, Checkout, Driver, Job, Owner, State, Step, Task};

/// A job that can start now.
pub struct JobSpec {
    pub step: Step,
    pub driver: Driver,
    pub session: Option<String>,
    pub allowance: Allowance,
    pub site: Option<Checkout>,
}

impl JobSpec {
    /// A job that spends nothing. For a step of our own, `command` only describes it.
    pub fn chore(step: Step, command: &str) -> Self {
        let driver = Driver::Command(command.to_owned());
        Self { step, driver, session: None, allowance: Allowance::default(), site: None }
    }

    pub fn at(self, site: Option<Checkout>) -> Self {
        Self { site, ..self }
    }

    /// For the next event to start.
    pub fn into_job(self, tx: &Transaction, seen: &Observed, owner: Owner, timeout_s: Option<f64>) -> Box<Job> {
        let config = &tx.state().config;
        Box::new(Job {
            id: tx.next_job_id(),
            owner,
            step: self.step,
            command: self.driver.to_string(),
            cli: self.driver.cli().cloned().map(Box::new),
            session: self.session,
            lease: None,
            site: self.site.map(Box::new),
            epoch: seen.epoch.clone(),
            started_at: tx.now.wall,
            timeout_s: timeout_s.unwrap_or(config.dispatch_timeout_s),
            stall_after_s: config.stall_after_s,
            allowance: self.allowance,
            stop: None,
        })
    }
}

/// A job holds a slot, unless it only tidies or is a claim.
/// An attempt that waits between two jobs does not, though it is first in line for one.
pub fn free_slots(state: &State) -> usize {
    (state.config.max_parallel as usize)
        .saturating_sub(state.jobs.values().filter(|job| job.step != Step::Tidy && job.lease.is_none()).count())
}

/// Finds a job its slot and its allowance.
pub fn fund(
    state: &State,
    seen: &Observed,
    task: Option<&Task>,
    step: Step,
    driver: Driver,
    session: Option<String>,
) -> Result<JobSpec, Wait> {
    if free_slots(state) == 0 {
        return Err(Wait::Slots(state.config.max_parallel));
    }
    Ok(JobSpec { step, driver, session, allowance: allowance::first(state, seen, task, step)?, site: None })
}
