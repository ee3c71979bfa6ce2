//! What things are. Nothing here touches a file, a process or a clock.

mod agent;
mod answer;
mod apply;
mod beat;
mod branch;
mod cold;
mod config;
mod digest;
mod driver;
mod edit;
mod event;
pub mod fields;
mod forget;
mod goal;
pub mod graph;
mod history;
mod hold;
mod ids;
mod imported;
mod index;
mod isolation;
mod job;
mod kubernetes;
pub mod limits;
mod memory;
mod price;
mod problem;
pub mod records;
pub mod saved;
mod scope;
mod spend;
mod state;
mod suspicion;
mod task;
pub mod text;
mod time;
mod usage;

pub use agent::{Agent, AgentSpec, AgentStatus};
pub use answer::{Answer, Finding, Planning, Proposal, Severity};
pub use beat::{Beat, BeatStatus, Head, Liveness};
pub use branch::{Branch, Candidate, Merge, Site, Tidy, short_commit};
pub use config::{Config, Defaults, Unchecked, Watchdog};
pub use digest::{Digest, Hasher};
pub use driver::{Access, Cli, Driver, Role, Runtime, Tuning};
pub use edit::{Edit, Fault, InputFile, Record, StatusEdit};
pub use event::{Actor, Change, Event, FORMAT, Opening, TickSummary};
pub use goal::{Budget, Criterion, Goal, GoalSpec, GoalStatus, Limit};
pub use history::History;
pub use hold::{Hindrance, Obstacle, RepeatedError, TimeHeld};
pub use ids::{AgentId, CriterionId, GoalId, JobId, TaskId};
pub use imported::{Format, Imported};
pub use isolation::{Isolation, Sandbox, TestGuard, Workspace};
pub use job::{Ending, Evidence, Job, LogFile, Outcome, Owner, Step, StopReason};
pub use kubernetes::{ClusterFault, Kubernetes, holds_a_credential};
pub use memory::{Decision, Note, Question};
pub use price::{LongContext, Price, Prices, Rates, Tokens};
pub use problem::{FieldPath, Problem, Segment};
pub use scope::Scope;
pub use spend::{Allowance, Spend, Usd};
pub use state::{Clock, Notice, State};
pub use suspicion::{Suspicion, SuspicionKind};
pub use task::{
    Attempt, Cause, Failure, FileHashes, Gate, Grant, Inherited, Kind, Origin, Phase, Task, TaskSpec, TaskStatus,
    changed_files,
};
pub use time::{Moment, Now, Timestamp, doubled};
pub use usage::{Account, UsageWindow};

/// A JSON object that keeps the order of its keys.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// For `skip_serializing_if`: defaults are left out of the log.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Our own types have string keys and finite numbers, so this cannot fail.
pub fn to_json(value: &impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(value).expect("our types serialise")
}
