//! What things are. Nothing here touches a file, a process or a clock.

mod apply;
mod documents;
mod event;
mod forget;
mod index;
mod jobs;
mod settings;
mod state;
mod values;
mod work;

pub use documents::beat::{Beat, BeatStatus, Head, Liveness};
pub use documents::edit::{Edit, EditTarget, InputFile, RefusedFile, StatusEdit};
pub use documents::problem::{FieldPath, Problem, Segment};
pub use documents::{fields, limits, records, saved};
pub use event::{Actor, Change, Event, FORMAT, GoalStart, TickSummary};
pub use jobs::answer::{Answer, Finding, Planning, Proposal, Severity};
pub use jobs::branch::{Branch, Candidate, Checkout, Cleanup, Merge, short_commit};
pub use jobs::job::{ExitReason, Job, JobRecord, LogFile, Outcome, Owner, StopReason};
pub use jobs::kind::{AgentRun, JobKind};
pub use jobs::price::{LongContext, Price, Prices, Rates, Tokens};
pub use jobs::provider_error::{CooldownTotals, ProviderError, ProviderErrorKind, RepeatedError};
pub use jobs::spend::{Allowance, Spend, Usd};
pub use jobs::step::Step;
pub use jobs::suspicion::{Suspicion, SuspicionKind};
pub use jobs::usage::{RunInfo, UsageWindow};
pub use settings::config::{Config, Defaults, Unchecked, Watchdog};
pub use settings::driver::{Cli, Driver};
pub use settings::isolation::{Isolation, Sandbox, TestGuard, Workspace};
pub use settings::kubernetes::{ClusterFault, Kubernetes, contains_credential};
pub use settings::role::{Access, Role, Runtime, RuntimeSettings};
pub use state::{Clock, Notice, State};
pub use values::digest::{Digest, Hasher};
pub use values::ids::{AgentId, CriterionId, GoalId, JobId, TaskId};
pub use values::json::{Object, flattened, is_default, to_json};
pub use values::remedy::{Hint, Remedy};
pub use values::text;
pub use values::time::{Moment, Now, Timestamp, doubled};
pub use work::agent::{Agent, AgentSpec, AgentStatus};
pub use work::goal::{Budget, Criterion, Goal, GoalSpec, GoalStatus, Limit};
pub use work::graph;
pub use work::history::History;
pub use work::imported::{Format, Imported};
pub use work::memory::{Decision, Note, Question};
pub use work::scope::Scope;
pub use work::task::{
    Attempt, Cause, Failure, FileHashes, Gate, Grant, Inherited, Kind, Origin, Phase, Task, TaskSpec, TaskStatus,
    changed_files,
};
