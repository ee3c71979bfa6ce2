//! What can go wrong with a job in a Kubernetes cluster.

use serde::{Deserialize, Serialize};

use crate::model::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClusterFault {
    NodeLost,
    Evicted,
    OutOfMemory,
    /// No node was found for the pod.
    Unplaced,
    Unreachable,
    /// Someone else removed the Job or its pod.
    Deleted,
    /// The job ran, but its work did not come back.
    Unsent,
    Image,
    Secret,
    /// The API server, or kubectl, will not take the Job.
    Refused,
    /// The code did not reach the pod.
    Remote,
}

impl ClusterFault {
    /// The cause of the attempt's failure. It is `None` for a fault in the setup, where nothing ran and every job would
    /// fail the same way until a person fixes it.
    pub fn cause(self) -> Option<Cause> {
        match self {
            Self::NodeLost => Some(Cause::NodeLost),
            Self::Evicted => Some(Cause::Evicted),
            Self::OutOfMemory => Some(Cause::OutOfMemory),
            Self::Unplaced => Some(Cause::Unplaced),
            Self::Unreachable => Some(Cause::Unreachable),
            Self::Deleted | Self::Unsent => Some(Cause::Lost),
            Self::Image | Self::Secret | Self::Refused | Self::Remote => None,
        }
    }

    /// Completes "the agent …".
    pub fn describe(self) -> &'static str {
        match self {
            Self::NodeLost => "was lost with its node",
            Self::Evicted => "was evicted",
            Self::OutOfMemory => "ran out of memory",
            Self::Unplaced => "found no node to run on",
            Self::Unreachable => "could not be reached through the API server",
            Self::Deleted => "was removed from the cluster",
            Self::Unsent => "could not send its work back",
            Self::Image => "cannot start from its image",
            Self::Secret => "lacks a Secret",
            Self::Refused => "was refused by the cluster",
            Self::Remote => "cannot get its code through the remote",
        }
    }
}
