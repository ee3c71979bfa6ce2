//! What an agent was asked to hand back in a fixed form: a reviewer's verdict, or a planner's tasks.

use serde::{Deserialize, Serialize};

use crate::model::{JobRecord, TaskId, TaskSpec};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Answer {
    Verdict { approves: bool, findings: Vec<Finding> },
    Tasks { tasks: Vec<TaskSpec> },
    Unusable { errors: Vec<String>, words: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub severity: Severity,
    pub place: String,
    pub problem: String,
    pub reproduce: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Blocker,
    Major,
    /// The only kind that an approval may carry.
    Minor,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.severity.serialize(&mut *f)?;
        write!(f, ", at {}: {}\nTo reproduce: {}", self.place, self.problem, self.reproduce)
    }
}

/// Tasks that wait for a person to let them into the goal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// The task whose agent proposed them, or else the planner did.
    pub by: Option<TaskId>,
    pub tasks: Vec<TaskSpec>,
}

/// How the planner's work stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Planning {
    /// Its jobs that are over, oldest first.
    pub job_records: Vec<JobRecord>,
    /// How many plans it has proposed.
    pub rounds: u32,
    /// Its unusable answers in a row, and what was wrong with the last.
    pub refusals: u32,
    pub errors: Vec<String>,
    /// Why a person turned its last plan down.
    pub rejection: Option<String>,
}
