//! Reads the status of the jobs from their files, for a view.

use crate::engine::{JobStatus, Observed};
use crate::job::{ClaimStatus, JobFiles};
use crate::model::State;
use crate::store::{Root, lock};

/// The jobs' current status. Unlike the heartbeat, this only reads: it does not clean up after a lost job.
pub fn peek(root: &Root, state: &State) -> Observed {
    let job_status = |files: JobFiles| match files.claim_status() {
        Ok(ClaimStatus::Over(outcome)) => JobStatus::Over(outcome),
        Ok(ClaimStatus::Alive) => JobStatus::Alive(files.latest_report().spend),
        Ok(ClaimStatus::Lost) => JobStatus::Over(Box::new(crate::model::Outcome {
            spend: files.latest_report().spend,
            ..Default::default()
        })),
        Ok(ClaimStatus::NotBegun) | Err(_) => JobStatus::NotBegun,
    };
    Observed {
        jobs: state.jobs.keys().map(|id| (id.clone(), job_status(JobFiles::new(root, id)))).collect(),
        attended: lock::heartbeat_is_running(root),
        ..Observed::default()
    }
}
