//! Jobs in a Kubernetes cluster. Each still has a supervisor here, which submits it, copies its output, holds it to its
//! limits and records its outcome. Unlike a local job it outlives that supervisor, and another then takes it up.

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
pub use cleanup::{Clearing, clear, left_by};
pub use placement::Placement;
pub use pod_bundle::{ARTIFACTS, Start};
pub use remote_run::run;

use serde::{Deserialize, Serialize};

use crate::model::text::excerpt;
use crate::model::{ClusterFault, ExitReason};

/// What keeps a job from going on, in the cluster's own words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Trouble {
    fault: ClusterFault,
    reason: String,
}

impl Trouble {
    fn new(fault: ClusterFault, reason: impl std::fmt::Display) -> Self {
        Self { fault, reason: excerpt(&format!("{reason:#}"), 400) }
    }
}

impl From<Trouble> for ExitReason {
    fn from(Trouble { fault, reason }: Trouble) -> Self {
        Self::Cluster { fault, reason }
    }
}
