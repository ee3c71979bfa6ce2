//! Other agents try to break an agent's work once its checks have passed. Nothing but their verdict approves it.

use super::retries::{MAX_LOST_CHECKS, losses};
use crate::model::{Cause, Driver, Failure, JobRecord, State, Step, Task};

/// After this many, a person decides.
pub const MAX_ROUNDS: usize = 3;

pub enum ReviewStatus {
    Due(Driver),
    /// Enough have approved, or none need to.
    Passed,
    Failed(Failure),
    /// The reviewer was to be another run of the worker, and that is a person's session.
    Unstaffed,
}

/// The reviews among `evidence` that count. One that keeps taking its supervisor down approves nothing.
fn verdicts(evidence: &[JobRecord]) -> impl Iterator<Item = &JobRecord> {
    let counts = |(n, job): &(usize, &JobRecord)| !job.is_inconclusive() || losses(&evidence[..=*n]) >= MAX_LOST_CHECKS;
    evidence.iter().enumerate().filter(|(_, job)| job.step == Step::Review).filter(counts).map(|(_, job)| job)
}

pub fn objections(evidence: &[JobRecord]) -> impl Iterator<Item = &JobRecord> {
    verdicts(evidence).filter(|job| !job.passed())
}

/// Reviewers are asked in turn, and only until the outcome is certain.
pub fn standing(state: &State, task: &Task) -> ReviewStatus {
    let (config, evidence) = (&state.config, task.job_records());
    if config.review.is_empty() || !task.attempt_spec().is_for_an_agent() {
        return ReviewStatus::Passed;
    }
    let quorum = config.review_quorum.map_or(usize::MAX, |quorum| quorum as usize).min(config.review.len());
    let (asked, objected) = (verdicts(evidence).count(), objections(evidence).count());
    match objections(evidence).next() {
        _ if asked - objected >= quorum => ReviewStatus::Passed,
        Some(first) if objected > config.review.len() - quorum => {
            ReviewStatus::Failed(Failure { cause: Cause::Review, reason: first.describe() })
        }
        // Where only the roster names an agent, another run of the worker's own is the reviewer.
        _ => {
            let own = || match evidence.iter().rfind(|job| job.step == Step::Agent) {
                Some(work) if !task.is_claimed() => Some(work.driver()),
                Some(_) | None => super::assignment::workers(state, 0).next(),
            };
            config.review[asked].driver(config, 0).or_else(own).map_or(ReviewStatus::Unstaffed, ReviewStatus::Due)
        }
    }
}

/// Which round of review the latest attempt is in.
pub fn round(task: &Task) -> usize {
    let earlier = &task.attempts[..task.attempts.len().saturating_sub(1)];
    1 + earlier
        .iter()
        .filter(|attempt| attempt.failure.is_some() && objections(&attempt.job_records).next().is_some())
        .count()
}

/// Whether findings go to another attempt, and not to a person.
pub fn may_go_back(task: &Task) -> bool {
    round(task) < MAX_ROUNDS && task.attempts_used < task.spec.max_attempts
}
