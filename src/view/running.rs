//! The jobs on record, with what their files say of them.

use serde::Serialize;

use crate::engine::{JobStatus, Observed};
use crate::job::JobFiles;
use crate::model::text::excerpt;
use crate::model::{AgentId, Job, JobId, Owner, RunInfo, Runtime, Spend, State, Step, Task, Timestamp};
use crate::store::Root;

#[derive(Clone, Debug, Serialize)]
pub struct Running {
    pub job: JobId,
    pub owner: Owner,
    pub step: Step,
    pub command: String,
    pub agent: Option<AgentId>,
    /// Its number, and `max_attempts`.
    pub attempt: Option<(u32, u32)>,
    pub started_at: Timestamp,
    pub spend: Spend,
    /// Its own last words, or what is becoming of it.
    pub activity: Option<String>,
    pub runtime: Option<Runtime>,
    pub account: Option<RunInfo>,
}

impl Running {
    pub fn all(root: &Root, state: &State, seen: &Observed) -> Vec<Self> {
        let mut running: Vec<Self> = state.jobs.values().map(|job| Self::of(root, state, seen, job)).collect();
        running.sort_by_key(|job| job.started_at);
        running
    }

    fn of(root: &Root, state: &State, seen: &Observed, job: &Job) -> Self {
        let task = job.task().and_then(|id| state.tasks.get(id));
        let report = JobFiles::new(root, &job.id).latest_report();
        let activity = match seen.jobs.get(&job.id) {
            Some(JobStatus::Over(outcome)) => {
                Some(format!("it {}; a heartbeat has yet to record that", outcome.exit_reason.describe()))
            }
            _ if job.stop.is_some() => Some("stopping".into()),
            Some(JobStatus::NotBegun) if !seen.attended => Some("waits for a heartbeat to start it".into()),
            _ if job.lease.is_some() => Some(
                report.text.filter(|text| !text.is_empty()).map_or("claimed".into(), |text| format!("claimed: {text}")),
            ),
            _ if job.step == Step::Check => {
                let words = report.text.filter(|text| !text.is_empty()).map(|text| format!(": {text}"));
                Some(format!("checking `{}`{}", excerpt(&job.command, 80), words.unwrap_or_default()))
            }
            _ => {
                let doing = match job.step {
                    Step::Agent | Step::Command | Step::Check => None,
                    Step::Review => Some("in review"),
                    Step::Plan => Some("planning"),
                    Step::Merge => Some("merging"),
                    Step::Open => Some("opening its branch"),
                    Step::Tidy => Some("moving its branch"),
                };
                let words = report.text.filter(|text| !text.is_empty());
                doing.map(String::from).into_iter().chain(words).reduce(|doing, words| format!("{doing}: {words}"))
            }
        };
        Self {
            job: job.id.clone(),
            owner: job.owner.clone(),
            step: job.step,
            command: job.command.clone(),
            agent: task.and_then(Task::agent).cloned(),
            attempt: task.map(|task| (task.attempts_used, task.spec.max_attempts)),
            started_at: job.started_at,
            spend: report.spend,
            activity,
            runtime: job.cli.as_ref().map(|cli| cli.runtime),
            account: report.account,
        }
    }

    pub fn name(&self) -> String {
        match &self.owner {
            Owner::Task(task) => task.to_string(),
            Owner::Criterion(_) | Owner::Planner | Owner::Branch => "the goal".into(),
        }
    }
}
