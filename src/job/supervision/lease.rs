//! A claim as a job. Its supervisor readies the workspace, and then waits for the claimant's word or for its silence.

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
use crate::store::{Root, clock, files};

const POLL: Duration = Duration::from_millis(50);

/// What the claimant is told once it can begin.
#[derive(Serialize, Deserialize)]
pub struct ClaimDetails {
    pub folder: PathBuf,
    pub brief: String,
}

impl JobFiles {
    pub fn welcome(&self) -> Option<ClaimDetails> {
        serde_json::from_slice(&std::fs::read(self.path("welcome")).ok()?).ok()
    }
}

/// A claim must not wait for a heartbeat. If one starts the job too, only one supervisor gets it.
pub fn start_claim(root: &Root, state: &State, job: &Job) -> Result<()> {
    let supervisor = Pool::new(root, Arc::new(|| ()))?.launch(&Launch::of(root, state, job), usize::MAX)?;
    std::thread::Builder::new().spawn(|| supervisor.wait())?;
    Ok(())
}

pub fn hold(launch: &Launch, job: &JobFiles, is_lost: impl Fn() -> bool) -> Result<RunResult> {
    if let Some(task) = launch.job.task() {
        files::make_ignored_folder(&job.root.artifacts())?;
        files::make_folder(&job.root.artifacts_of(task))?;
    }
    let welcome = ClaimDetails {
        folder: launch.folder(job).to_owned(),
        brief: launch.kind.prompt().unwrap_or_default().to_owned(),
    };
    files::write(&job.path("welcome"), &serde_json::to_vec(&welcome)?)?;
    let (began, limits) = (Instant::now(), &launch.job);
    let (mut last_word, mut reported_bytes, mut summary) = (began, 0, None);
    let exit_reason = loop {
        let bytes = std::fs::metadata(job.reports()).map_or(0, |file| file.len());
        let is_news = bytes != std::mem::replace(&mut reported_bytes, bytes);
        if is_news {
            last_word = Instant::now();
        }
        let deadline = job.new_terms().unwrap_or(launch.terms).deadline;
        break match is_news.then(|| job.last_word()).flatten() {
            _ if is_lost() => ExitReason::Lost,
            _ if job.stop_is_asked() => ExitReason::Stopped,
            Some(Message::Submit(words)) => {
                summary = Some(words);
                ExitReason::Submitted
            }
            Some(Message::Ask(question)) => ExitReason::Asked { question },
            Some(Message::Release) => ExitReason::Released,
            _ if deadline.is_some_and(|deadline| deadline.since(clock::now().awake).is_zero()) => {
                ExitReason::OutOfBudget
            }
            _ if began.elapsed().as_secs_f64() >= limits.timeout_s => {
                ExitReason::TimedOut { after_s: limits.timeout_s }
            }
            _ if last_word.elapsed().as_secs_f64() >= limits.stall_after_s => {
                ExitReason::Expired { after_s: limits.stall_after_s }
            }
            Some(Message::Note(_)) | None => {
                std::thread::sleep(POLL);
                continue;
            }
        };
    };
    Ok(RunResult { exit_reason, spend: job.latest_report().spend, account: None, words: summary })
}
