//! Gets a job into the cluster at most once, or finds it there.

use std::time::{Duration, Instant};

use super::Trouble;
use super::kubectl::Kubectl;
use super::manifest::{self, ManifestInput};
use super::placement::Placement;
use super::pod_bundle::{self, Start};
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
    /// `Ok` once the Job may be there. An error means that no pod has begun the job, and that none can.
    pub fn submit(&self, start: &Start, tells_stderr_apart: bool) -> Result<(), ExitReason> {
        let (began, name, root) = (Instant::now(), &self.placement.name, &self.files.root);
        let could_not_start = |error: anyhow::Error| ExitReason::CouldNotStart { error: format!("{error:#}") };
        if self.persist(began, || self.kubectl.job(name))?.is_some() {
            return self.placement.keep(root).map_err(could_not_start);
        }
        let texts = pod_bundle::texts(self.launch, name, start, tells_stderr_apart);
        let parcel = self.transit.pack(start.commit, &texts, &root.artifacts(), &self.launch.artifact_folders);
        let parcel = parcel.and_then(|parcel| self.placement.keep(root).map(|()| parcel)).map_err(could_not_start)?;
        self.persist(began, || {
            self.transit.send(name, &parcel).map_err(|error| Trouble::new(ClusterFault::Remote, error))
        })?;

        let (cluster, refs) = (&self.placement.cluster, self.transit.refs_of(name));
        let order = ManifestInput {
            name,
            project: &self.placement.project(),
            arguments: [&self.transit.url, &refs, &parcel, object_format(&parcel), &pod_bundle::patience_s(cluster)],
            terms: &pod_bundle::terms_line(self.launch, self.launch.terms),
            timeout_s: self.launch.job.timeout_s,
        };
        let (manifest, mut may_exist) = (manifest::job(cluster, &order).to_string(), false);
        let created =
            self.persist(began, || match self.kubectl.run(&["create", "--filename=-"], manifest.as_bytes()) {
                Err(trouble) if !trouble.reason.contains("(AlreadyExists)") => {
                    // The request may have arrived, though its answer did not.
                    may_exist |= trouble.fault == ClusterFault::Unreachable;
                    Err(trouble)
                }
                _ => Ok(()),
            });
        created.or_else(|exit_reason| {
            if may_exist && !self.transit.withdraw(name).unwrap_or(false) { Ok(()) } else { Err(exit_reason) }
        })
    }

    fn persist<T>(&self, began: Instant, mut act: impl FnMut() -> Result<T, Trouble>) -> Result<T, ExitReason> {
        let mut doubt = StartupGrace::default();
        loop {
            let trouble = match act() {
                Ok(done) => return Ok(done),
                Err(trouble) => trouble,
            };
            if doubt.believes(trouble.fault == ClusterFault::Refused)
                || began.elapsed().as_secs_f64() >= self.placement.cluster.start_timeout_s
            {
                return Err(trouble.into());
            }
            self.files.say(&format!("trying again: {}", trouble.reason));
            let rested = Instant::now() + RETRY;
            while Instant::now() < rested {
                if self.files.stop_is_asked() {
                    return Err(ExitReason::Stopped);
                }
                std::thread::sleep(POLL);
            }
        }
    }
}
