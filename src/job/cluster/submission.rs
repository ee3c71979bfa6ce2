//! Pushes a job's bundle and creates its Kubernetes Job, at most once. If the Job is already there, it does neither.

use std::time::{Duration, Instant};

use super::ClusterError;
use super::kubectl::Kubectl;
use super::manifest::{self, ManifestInput};
use super::placement::Placement;
use super::pod_bundle::{self, PodCheckout};
use super::startup_grace::StartupGrace;
use crate::job::JobFiles;
use crate::job::launch::Launch;
use crate::model::{ClusterFault, ExitReason};
use crate::workspace::{Transit, object_format};

const RETRY: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);

pub struct Submission<'a> {
    pub launch: &'a Launch,
    pub files: &'a JobFiles,
    pub placement: &'a Placement,
    pub kubectl: &'a Kubectl,
    pub transit: &'a Transit,
}

impl Submission<'_> {
    /// Returns `Ok` once the Job may exist. An error means that no pod has started the job, and that none can.
    pub fn submit(&self, checkout: &PodCheckout, separates_stderr: bool) -> Result<(), ExitReason> {
        let began = Instant::now();
        let (name, root) = (&self.placement.name, &self.files.root);
        let could_not_start = |error: anyhow::Error| ExitReason::CouldNotStart { error: format!("{error:#}") };
        if self.retry(began, || self.kubectl.job(name))?.is_some() {
            return self.placement.save(root).map_err(could_not_start);
        }
        let job_files = pod_bundle::job_files(self.launch, name, checkout, separates_stderr);
        let bundle = self.transit.pack(checkout.commit, &job_files, &root.artifacts(), &self.launch.artifact_folders);
        let bundle = bundle.map_err(could_not_start)?;
        self.placement.save(root).map_err(could_not_start)?;
        self.retry(began, || {
            self.transit.send(name, &bundle).map_err(|error| ClusterError::new(ClusterFault::Remote, error))
        })?;

        let (cluster, refs) = (&self.placement.cluster, self.transit.refs_of(name));
        let input = ManifestInput {
            name,
            project: &self.placement.project(),
            arguments: [
                &self.transit.url,
                &refs,
                &bundle,
                object_format(&bundle),
                &pod_bundle::remote_timeout_s(cluster),
            ],
            budget: &pod_bundle::budget_line(self.launch, self.launch.budget),
            timeout_s: self.launch.job.timeout_s,
        };
        let manifest = manifest::job(cluster, &input).to_string();
        let mut may_exist = false;
        let created = self.retry(began, || match self.kubectl.run(&["create", "--filename=-"], manifest.as_bytes()) {
            Err(error) if !error.reason.contains("(AlreadyExists)") => {
                // The request may have arrived, though its answer did not.
                may_exist |= error.fault == ClusterFault::Unreachable;
                Err(error)
            }
            _ => Ok(()),
        });
        // If the Job may exist and cannot be withdrawn, a pod may run it, so it must be watched.
        if created.is_err() && may_exist && !self.transit.withdraw(name).unwrap_or(false) {
            return Ok(());
        }
        created
    }

    /// Retries `act` until it succeeds, is refused for good, runs out of time or the job is stopped.
    fn retry<T>(&self, began: Instant, mut act: impl FnMut() -> Result<T, ClusterError>) -> Result<T, ExitReason> {
        let mut grace = StartupGrace::default();
        loop {
            let error = match act() {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            if grace.record_answer(error.fault == ClusterFault::Refused)
                || began.elapsed().as_secs_f64() >= self.placement.cluster.start_timeout_s
            {
                return Err(error.into());
            }
            self.files.show_status(&format!("trying again: {}", error.reason));
            let retry_at = Instant::now() + RETRY;
            while Instant::now() < retry_at {
                if self.files.is_stop_requested() {
                    return Err(ExitReason::Stopped);
                }
                std::thread::sleep(POLL);
            }
        }
    }
}
