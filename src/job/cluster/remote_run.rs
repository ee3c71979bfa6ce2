//! One job in the cluster, from its submission until its work is back.

use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Trouble;
use super::kubectl::Kubectl;
use super::placement::Placement;
use super::pod_bundle::{Parting, Receipt, Start};
use super::pod_output::Phase;
use super::status::{Pod, Stage};
use super::submission::Submission;
use super::watch::{Seen, Watch};
use crate::job::JobFiles;
use crate::job::launch::Launch;
use crate::job::printed::listener::RunResult;
use crate::job::supervision::watchdog;
use crate::model::{ClusterFault, ExitReason, Kubernetes};
use crate::store::files;
use crate::workspace::Transit;

const RETRY: Duration = Duration::from_secs(2);

pub struct Returned {
    pub run_result: RunResult,
    /// The commit that it was sent, and the one that it made.
    pub base: String,
    pub work: Option<String>,
    pub folder: String,
    pub node: Option<String>,
}

pub fn run(launch: &Launch, job: &JobFiles, cluster: &Kubernetes, start: &Start) -> Result<Returned> {
    watchdog::enter(watchdog::Phase::Submitting);
    let returned = submit_and_follow(launch, job, cluster, start);
    watchdog::enter(watchdog::Phase::OwnSteps);
    returned
}

fn submit_and_follow(launch: &Launch, job: &JobFiles, cluster: &Kubernetes, start: &Start) -> Result<Returned> {
    let claim = File::open(job.path("job"))?;
    let placement = Placement::of(job).unwrap_or_else(|| Placement::new(job, cluster, Some(start.commit.into())));
    let (base, folder) = (placement.base.clone().unwrap_or(start.commit.into()), start.workdir().display().to_string());
    let never_sent = |exit_reason| {
        let run_result = RunResult { exit_reason, ..RunResult::default() };
        Ok(Returned { run_result, base: base.clone(), work: None, folder: folder.clone(), node: None })
    };
    let transit = match Transit::through(&cluster.remote, &job.root, &placement.project(), job.marks()) {
        Ok(transit) => transit,
        Err(error) => return never_sent(Trouble::new(ClusterFault::Remote, error).into()),
    };
    let kubectl = Kubectl::new(cluster, job.marks());
    let mut watch = Watch::new(launch, job, &placement, &kubectl, &transit);
    let submission = Submission { launch, files: job, placement: &placement, kubectl: &kubectl, transit: &transit };
    // A later supervisor only looks for the Job: if there is none, nobody knows whether there was.
    if !launch.is_resumed
        && let Err(exit_reason) = submission.submit(start, watch.inbox.listener.tells_stderr_apart())
    {
        return never_sent(exit_reason);
    }
    // This lasts until the work is back, since that is paid for and is nowhere else.
    watchdog::enter(watchdog::Phase::Command);
    let seen = watch.until_over(|| !files::still_names(&job.path("job"), &claim).unwrap_or(true));

    let Watch { inbox, limits, pod, .. } = watch;
    let (exit_reason, receipt) = match (seen, &pod) {
        (Seen::GivenUp(exit_reason), _) => (exit_reason, None),
        (Seen::Over(doom), pod) => conclude(pod.as_ref().context("no pod was seen")?, doom, launch),
    };
    // A pod that was never heard may still have taken its ticket, and spent.
    let has_begun = inbox.phase > Phase::Fetching
        || receipt.as_ref().is_some_and(|receipt| receipt.result.is_some())
        || (matches!(exit_reason, ExitReason::Cluster { .. })
            && matches!(transit.withdraw(&placement.name), Ok(false)));
    inbox.setup_log.finish();
    let mut run_result = inbox.listener.finish(exit_reason.clone());
    run_result.spend = limits.spend().at_least(run_result.spend);
    let (result, remark) = receipt.map_or((None, ""), |receipt| (receipt.result, receipt.remark));
    let work = result.map(|result| bring_back(&transit, &placement, launch, job, result));
    // An agent's own account of a success is worth nothing without its work.
    run_result.exit_reason = match &work {
        Some(Err(error)) => Trouble::new(ClusterFault::Unsent, error).into(),
        Some(Ok(_)) if run_result.exit_reason.is_success() && !remark.is_empty() => {
            ExitReason::Refused { error: remark.into() }
        }
        None if run_result.exit_reason.is_success() || matches!(exit_reason, ExitReason::SetupFailed { .. }) => {
            without_work(exit_reason)
        }
        _ => run_result.exit_reason,
    };
    Ok(Returned {
        run_result,
        base,
        work: work.and_then(Result::ok),
        folder,
        node: has_begun.then(|| pod.as_ref().and_then(|pod| pod.node.clone()).unwrap_or("unknown".into())),
    })
}

fn without_work(exit_reason: ExitReason) -> ExitReason {
    if exit_reason.is_success() {
        Trouble::new(ClusterFault::Unsent, "its pod ended before it had pushed").into()
    } else {
        exit_reason
    }
}

/// What a container's end comes to. `doom` is why it was made to end, if it was.
fn conclude<'a>(pod: &'a Pod, doom: Option<ExitReason>, launch: &Launch) -> (ExitReason, Option<Receipt<'a>>) {
    let Stage::Over { code, reason, message } = &pod.stage else { return (ExitReason::Lost, None) };
    let (receipt, timed_out) = (Receipt::read(message), ExitReason::TimedOut { after_s: launch.job.timeout_s });
    let fault = |fault, reason: &str| ExitReason::from(Trouble::new(fault, reason));
    let node = pod.node.as_deref().unwrap_or("its node");
    let exit_reason = match (receipt.as_ref().map(|receipt| (receipt.how, receipt.code)), doom) {
        // Work that was finished stands, whatever came a moment later.
        (Some((Parting::Exited, 0)), _) => ExitReason::Exited { code: 0 },
        _ if reason == "OOMKilled" => fault(ClusterFault::OutOfMemory, &format!("the kernel of {node} killed it")),
        (Some((Parting::Exited, code)), _) => ExitReason::Exited { code },
        (Some((Parting::SetupFailed, code)), _) => {
            ExitReason::SetupFailed { exit_reason: Box::new(ExitReason::Exited { code }) }
        }
        (Some((Parting::Unsent, _)), _) => fault(ClusterFault::Unsent, receipt.as_ref().map_or("", |it| it.remark)),
        (_, Some(doom)) => doom,
        (Some((Parting::TimedOut, _)), None) => timed_out,
        (Some((Parting::OutOfTime, _)), None) => ExitReason::OutOfBudget,
        (Some((Parting::Taken, _)), None) => ExitReason::Lost,
        (Some((Parting::Stopped, _)), None) => fault(ClusterFault::Evicted, &format!("{node} told it to end")),
        (None, None) => match (reason.as_str(), code) {
            ("DeadlineExceeded", _) => timed_out,
            ("Unknown" | "ContainerStatusUnknown", _) => {
                fault(ClusterFault::NodeLost, &format!("{node} was restarted"))
            }
            ("StartError" | "ContainerCannotRun", _) | (_, 126 | 127) => fault(ClusterFault::Image, message),
            (_, -1) => fault(ClusterFault::Unplaced, &format!("its pod failed before it ran: {reason} {message}")),
            (_, 1) => fault(ClusterFault::Remote, message),
            (_, code) => fault(ClusterFault::Unsent, &format!("its container ended with {code}")),
        },
    };
    (exit_reason, receipt)
}

/// The work is paid for, so a remote that is away is waited for.
fn bring_back(
    transit: &Transit,
    placement: &Placement,
    launch: &Launch,
    job: &JobFiles,
    result: &str,
) -> Result<String> {
    let (began, artifacts) = (Instant::now(), job.root.artifacts_of(launch.job.task().context("the job has no task")?));
    loop {
        match transit.receive(&placement.name, result, &artifacts) {
            Err(error) if began.elapsed().as_secs_f64() < placement.cluster.start_timeout_s && !job.stop_is_asked() => {
                job.say(&format!("trying again: {error:#}"));
                std::thread::sleep(RETRY);
            }
            received => return received,
        }
    }
}
