//! Reads the status of the jobs from their files, for a view.

use crate::engine::project::share::{Share, Turn};
use crate::engine::{JobStatus, Observed};
use crate::job::{ClaimStatus, JobFiles};
use crate::model::{ProjectState, State};
use crate::store::{ProjectLog, Root, clock, lock};

/// The jobs' current status. Unlike the heartbeat, this only reads: it does not clean up after a lost job.
pub fn peek(root: &Root, state: &State) -> Observed {
    // A project's log that cannot be read is reported when the goal's state is loaded.
    peek_in_project(root, ProjectLog::open(root).unwrap_or_else(|_| ProjectLog::new(root)).state(), state)
}

/// Like `peek`, for a caller that has read the project's log already.
pub fn peek_in_project(root: &Root, project: &ProjectState, state: &State) -> Observed {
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
        share: Share::of(project, state, Turn::default(), clock::now().wall),
        jobs: state.jobs.keys().map(|id| (id.clone(), job_status(JobFiles::new(root, id)))).collect(),
        attended: lock::heartbeat_is_running(root),
        ..Observed::default()
    }
}
