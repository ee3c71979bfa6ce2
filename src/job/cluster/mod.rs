//! Runs jobs in a Kubernetes cluster. "Job" with a capital is the Kubernetes object.
//!
//! Each job still has a supervisor on this machine, which calls `run`. Code travels through a git remote, which
//! `workspace::Transit` stands for:
//!
//! 1. `submission` pushes a *bundle*, a commit with the code, the prompt and the scripts in `pod/`, and creates the
//!    Job.
//! 2. The pod fetches the bundle, and *claims* the job by moving a ref on the remote. Until then the supervisor can
//!    *withdraw* the job by deleting that ref. Only one of the two can succeed.
//! 3. `watch` copies the pod's output and applies the job's limits.
//! 4. The pod pushes its work and names that commit in its termination message. `remote_run` fetches it.
//!
//! Unlike a local job, the pod outlives its supervisor, and another supervisor then takes it over.

mod access;
mod cleanup;
mod kubectl;
mod manifest;
mod placement;
mod pod_bundle;
mod pod_list;
mod pod_log;
mod pod_output;
mod remote_run;
mod startup_grace;
mod status;
mod submission;
mod watch;

pub use access::{AccessReport, check_access};
pub use cleanup::{BackgroundCleanup, delete_finished, finished_placements};
pub use placement::Placement;
pub use pod_bundle::PodCheckout;
pub use remote_run::run;

use serde::{Deserialize, Serialize};

use crate::model::text::excerpt;
use crate::model::{ClusterFault, ExitReason};

/// Why a job cannot continue, with the cluster's own message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ClusterError {
    fault: ClusterFault,
    reason: String,
}

impl ClusterError {
    fn new(fault: ClusterFault, reason: impl std::fmt::Display) -> Self {
        Self { fault, reason: excerpt(&format!("{reason:#}"), 400) }
    }
}

impl From<ClusterError> for ExitReason {
    fn from(ClusterError { fault, reason }: ClusterError) -> Self {
        Self::Cluster { fault, reason }
    }
}
