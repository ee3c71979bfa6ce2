//! Supervises a claim. The supervisor prepares the workspace, and then waits until the claimant ends the claim or its
//! lease expires.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::job::files::JobFiles;
use crate::job::launch::Launch;
use crate::job::messages::Message;
use crate::job::pool::Pool;
use crate::job::printed::listener::RunResult;
use crate::model::{ExitReason, Job, State};
use crate::store::{Root, files};

/// The stored extension of the file with what `aos claim` returns: the folder to work in, and the prompt.
const CLAIM_DETAILS_EXTENSION: &str = "welcome";

const POLL: Duration = Duration::from_millis(50);

/// What the claimant is told once its workspace is ready.
#[derive(Serialize, Deserialize)]
pub struct ClaimDetails {
    pub folder: PathBuf,
    pub brief: String,
}

impl JobFiles {
    pub fn claim_details(&self) -> Option<ClaimDetails> {
        serde_json::from_slice(&std::fs::read(self.path(CLAIM_DETAILS_EXTENSION)).ok()?).ok()
    }
}

/// Starts the supervisor for `aos claim`, without waiting for a heartbeat. If a heartbeat starts one too, only one of
/// them gets the job.
pub fn start_claim(root: &Root, state: &State, job: &Job) -> Result<()> {
    let supervisor = Pool::new(root, Arc::new(|| ()))?.launch_single_use(&Launch::of(root, state, job))?;
    std::thread::Builder::new().spawn(|| supervisor.wait())?;
    Ok(())
}

/// Tells the claimant where to work, and waits until it submits, asks or releases, or the job reaches a limit.
pub fn wait_for_claimant(launch: &Launch, job: &JobFiles, is_lost: impl Fn() -> bool) -> Result<RunResult> {
    if let Some(task) = launch.job.task() {
        files::make_ignored_folder(&job.root.artifacts())?;
        files::make_folder(&job.root.artifacts_of(task))?;
    }
    let details = ClaimDetails {
        folder: launch.folder(job).to_owned(),
        brief: launch.kind.prompt().unwrap_or_default().to_owned(),
    };
    files::write(&job.path(CLAIM_DETAILS_EXTENSION), &serde_json::to_vec(&details)?)?;
    let (began, limits) = (Instant::now(), &launch.job);
    let mut reported_at = began;
    let mut reported_bytes = 0;
    let mut summary = None;
    let exit_reason = loop {
        // Any report renews the lease.
        let bytes = std::fs::metadata(job.reports()).map_or(0, |file| file.len());
        let mut message = None;
        if bytes != reported_bytes {
            reported_bytes = bytes;
            reported_at = Instant::now();
            message = job.final_message();
        }
        if is_lost() {
            break ExitReason::Lost;
        }
        if job.is_stop_requested() {
            break ExitReason::Stopped;
        }
        match message {
            Some(Message::Submit(text)) => {
                summary = Some(text);
                break ExitReason::Submitted;
            }
            Some(Message::Ask(question)) => break ExitReason::Asked { question },
            Some(Message::Release) => break ExitReason::Released,
            Some(Message::Note(_)) | None => {}
        }
        if job.updated_budget().unwrap_or(launch.budget).is_past_deadline() {
            break ExitReason::OutOfBudget;
        }
        if began.elapsed().as_secs_f64() >= limits.timeout_s {
            break ExitReason::TimedOut { after_s: limits.timeout_s };
        }
        if reported_at.elapsed().as_secs_f64() >= limits.stall_after_s {
            break ExitReason::Expired { after_s: limits.stall_after_s };
        }
        std::thread::sleep(POLL);
    };
    Ok(RunResult { exit_reason, spend: job.latest_report().spend, final_message: summary, ..RunResult::default() })
}
