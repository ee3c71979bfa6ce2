//! A job is one supervised command. An attempt is a series of them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text::span_of_seconds;
use super::{Allowance, CriterionId, Digest, JobId, Moment, Spend, TaskId, Timestamp, is_default};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Task(TaskId),
    Criterion(CriterionId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Agent,
    Command,
    Check,
}

impl Step {
    /// Work may spend, and never runs twice. A check may.
    pub fn is_work(self) -> bool {
        self != Self::Check
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Person,
    Budget,
    Cancelled,
}

/// A job whose start is on record and whose end is not. Its process may not exist yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub owner: Owner,
    pub step: Step,
    pub command: String,
    /// Names the boot and the `run/` folder. In any other, the job's files prove nothing.
    pub epoch: String,
    pub started_at: Timestamp,
    pub timeout_s: f64,
    pub stall_after_s: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowance: Allowance,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: Option<StopReason>,
}

impl Job {
    pub fn task(&self) -> Option<&TaskId> {
        match &self.owner {
            Owner::Task(task) => Some(task),
            Owner::Criterion(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "how", rename_all = "snake_case")]
pub enum Ending {
    Exited {
        code: i32,
    },
    Signalled {
        signal: i32,
    },
    /// The agent printed its final result and then lingered, so we ended it.
    Lingered {
        is_error: bool,
    },
    TimedOut {
        after_s: f64,
    },
    Stalled {
        after_s: f64,
    },
    /// It reached its allowance, or the goal's time.
    OutOfBudget,
    Stopped,
    CouldNotStart {
        error: String,
    },
    /// Its supervisor died, so nobody knows how it went.
    #[default]
    Lost,
}

impl Ending {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Exited { code: 0 } | Self::Lingered { is_error: false })
    }

    /// Completes "the command …".
    pub fn describe(&self) -> String {
        match self {
            Self::Exited { code: 127 } => "exited with 127 (command not found)".into(),
            Self::Exited { code } => format!("exited with {code}"),
            Self::Signalled { signal } => format!("was ended by signal {signal}"),
            Self::Lingered { is_error: false } => "printed its result and did not exit".into(),
            Self::Lingered { is_error: true } => "printed an error as its result and did not exit".into(),
            Self::TimedOut { after_s } => format!("reached its time limit of {}", span_of_seconds(*after_s)),
            Self::Stalled { after_s } => format!("showed no sign of life for {}", span_of_seconds(*after_s)),
            Self::OutOfBudget => "was stopped by the budget".into(),
            Self::Stopped => "was stopped".into(),
            Self::CouldNotStart { error } => format!("could not start: {error}"),
            Self::Lost => "was lost with its supervisor".into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogFile {
    /// Relative to the root.
    pub path: String,
    pub sha256: Digest,
    pub bytes: u64,
}

/// How a job went, as its supervisor saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub ending: Ending,
    pub folder: String,
    pub ended_at: Timestamp,
    pub duration_ms: u64,
    /// Missing when the job printed nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub log: Option<LogFile>,
    /// The end of its output.
    #[serde(skip_serializing_if = "is_default")]
    pub tail: String,
    #[serde(skip_serializing_if = "is_default")]
    pub spend: Spend,
    /// Whether an agent changed the project, where git can tell.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: Option<bool>,
    /// What the task's artifact folder held afterwards.
    #[serde(skip_serializing_if = "is_default")]
    pub artifacts: Vec<Value>,
    /// Lets a later heartbeat charge the time that the job ran without one.
    #[serde(skip)]
    pub ended: Option<Moment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub job: JobId,
    pub step: Step,
    pub command: String,
    pub started_at: Timestamp,
    pub outcome: Outcome,
}

impl Evidence {
    pub fn passed(&self) -> bool {
        self.outcome.ending.is_success()
    }

    /// Cut short by us or by a crash, so it says nothing about the work.
    pub fn is_inconclusive(&self) -> bool {
        matches!(self.outcome.ending, Ending::Lost | Ending::Stopped | Ending::OutOfBudget)
    }

    pub fn describe(&self) -> String {
        let command = super::text::excerpt(&self.command, 80);
        let ending = self.outcome.ending.describe();
        match self.step {
            Step::Agent => format!("the agent {ending}"),
            Step::Command => format!("`{command}` {ending}"),
            Step::Check => format!("the check `{command}` {ending}"),
        }
    }
}
