//! Hand edits, and the files that they arrive in.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{AgentId, TaskId, is_default};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputFile {
    Config,
    Agents,
    Tasks,
    Goal,
}

impl InputFile {
    /// In the order in which edits are read, since each file may refer to things in those before it.
    pub const ALL: [Self; 4] = [Self::Config, Self::Agents, Self::Tasks, Self::Goal];
    /// The files that we write as well as read.
    pub const VIEWS: [Self; 3] = [Self::Agents, Self::Tasks, Self::Goal];

    /// Relative to the root.
    pub fn path(self) -> &'static str {
        match self {
            Self::Config => "heartbeat/config.json",
            Self::Agents => "state/agents.json",
            Self::Tasks => "state/tasks.json",
            Self::Goal => "state/goal.json",
        }
    }

    pub fn name(self) -> &'static str {
        self.path().rsplit('/').next().unwrap_or_default()
    }
}

/// A file with faults, which aos neither applies nor overwrites.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefusedFile {
    /// One line for each problem, with its place.
    pub errors: Vec<String>,
    /// A job has run since the file was last valid, so the fixed file may contain an agent's edit.
    pub job_has_run: bool,
}

/// The record that an edit changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditTarget {
    Config,
    Goal,
    Task(TaskId),
    Agent(AgentId),
}

impl fmt::Display for EditTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config => f.write_str("the config"),
            Self::Goal => f.write_str("the goal"),
            Self::Task(id) => write!(f, "task {id}"),
            Self::Agent(id) => write!(f, "agent {id}"),
        }
    }
}

/// What a changed `status` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StatusEdit {
    MarkDone,
    Cancel,
    Retry,
}

/// One save's change to one record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub record: EditTarget,
    /// The definition before and after. `null` stands for a record that does not exist.
    pub before: Value,
    pub after: Value,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<StatusEdit>,
}
