//! What the engine is told about the world outside the log.

use std::collections::BTreeMap;

use super::project::share::Share;
use crate::model::{FileHashes, JobId, Outcome, Spend, TaskId};

#[derive(Clone, Debug, PartialEq)]
pub enum JobStatus {
    /// No supervisor has claimed the job yet.
    NotBegun,
    /// A process of the job still runs. The value is the spend that it has reported so far.
    Alive(Spend),
    Over(Box<Outcome>),
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub jobs: BTreeMap<JobId, JobStatus>,
    /// What a job that starts now records as its `epoch`.
    pub epoch: String,
    /// Whether a heartbeat has been running since the previous transaction.
    pub attended: bool,
    /// The commit of the user's checkout. It is looked up only when an approval depends on it.
    pub commit: Option<String>,
    /// The files that these tasks' approvals cover. A supervisor checks those of any other task before it starts.
    pub input_files: BTreeMap<TaskId, FileHashes>,
    /// The slots and money that the project allows the goal.
    pub share: Share,
}

impl Observed {
    pub fn spend(&self, job: &JobId) -> Spend {
        match self.jobs.get(job) {
            Some(JobStatus::Alive(spend)) => *spend,
            Some(JobStatus::Over(outcome)) => outcome.spend,
            Some(JobStatus::NotBegun) | None => Spend::default(),
        }
    }

    pub fn any_job_is_alive(&self) -> bool {
        self.jobs.values().any(|job_status| matches!(job_status, JobStatus::Alive(_)))
    }
}
