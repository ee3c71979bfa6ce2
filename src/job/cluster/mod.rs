//! Runs jobs in a Kubernetes cluster. "Job" with a capital is the Kubernetes object. Each job still has a supervisor on
//! this machine, which submits it, copies its output, applies its limits and records its outcome. Unlike a local job it
//! outlives that supervisor, and another one then takes it over.

mod access;
mod cleanup;
mod frames;
mod kubectl;
mod listing;
mod manifest;
mod placement;
mod pod_bundle;
mod pod_output;
mod remote_run;
mod startup_grace;
mod status;
mod submission;
mod watch;

pub use access::{Access, check_access};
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
