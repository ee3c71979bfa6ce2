//! Why an attempt failed.

use serde::{Deserialize, Serialize};

/// The kind of failure. The variants from `NodeLost` on happen only in a Kubernetes cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Exit,
    Check,
    Timeout,
    Stall,
    Lost,
    Rejected,
    Review,
    Setup,
    Conflict,
    Scope,
    Merge,
    /// The work made a test flaky.
    Flaky,
    /// The task must be proven, and no check fails without its work.
    Unproven,
    NodeLost,
    Evicted,
    OutOfMemory,
    Unplaced,
    Unreachable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub reason: String,
}
