//! The one goal of a root: what must become true, and what it may cost.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{CriterionId, GoalId, History, JobRecord, Object, TaskId, Usd, is_default};

/// The part of a goal that people write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalSpec {
    pub title: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    pub success_criteria: Vec<Criterion>,
    pub budget: Budget,
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Criterion {
    pub id: CriterionId,
    pub text: String,
    /// Stands for a `requires` that lists every task, later ones too.
    #[serde(skip_serializing_if = "is_default")]
    pub all_tasks: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub requires: Vec<TaskId>,
    #[serde(skip_serializing_if = "is_default")]
    pub checks: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Object,
}

impl Criterion {
    pub fn every_task() -> Self {
        Self { id: "tasks".into(), text: "Every task is done".into(), all_tasks: true, ..Self::default() }
    }
    /// Nothing but a task planned for it can meet such a criterion.
    pub fn is_prose_only(&self) -> bool {
        !self.all_tasks && self.requires.is_empty() && self.checks.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    #[serde(skip_serializing_if = "is_default")]
    pub max_ticks: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_usd: Option<Usd>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_wall_clock_s: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Object,
}

impl Budget {
    /// AOS-1 asks for one of its own three limits; tokens are our addition.
    pub fn is_bounded(&self) -> bool {
        self.max_ticks.is_some() || self.max_usd.is_some() || self.max_wall_clock_s.is_some()
    }

    /// A limit in its smallest unit: millionths of a dollar, tokens, milliseconds or ticks.
    pub fn limit(&self, limit: Limit) -> Option<u64> {
        match limit {
            Limit::Usd => self.max_usd.map(|usd| usd.0),
            Limit::Tokens => self.max_tokens,
            Limit::WallClock => self.max_wall_clock_s.map(|seconds| (seconds * 1000.0) as u64),
            Limit::Ticks => self.max_ticks,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Limit {
    #[serde(rename = "max_usd")]
    Usd,
    #[serde(rename = "max_tokens")]
    Tokens,
    #[serde(rename = "max_wall_clock_s")]
    WallClock,
    #[serde(rename = "max_ticks")]
    Ticks,
}

impl Limit {
    pub const ALL: [Self; 4] = [Self::Usd, Self::Tokens, Self::WallClock, Self::Ticks];

    /// An amount of this limit's smallest unit, as people read it.
    pub fn amount(self, amount: u64) -> String {
        match self {
            Self::Usd => Usd(amount).to_string(),
            Self::Tokens | Self::Ticks => crate::model::values::text::grouped(amount),
            Self::WallClock => crate::model::values::text::span(std::time::Duration::from_millis(amount)),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Usd => "dollar",
            Self::Tokens => "token",
            Self::WallClock => "time",
            Self::Ticks => "tick",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalStatus {
    Draft,
    #[default]
    Active,
    Blocked,
    Achieved,
    Failed,
    Cancelled,
}

impl GoalStatus {
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Achieved | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for GoalStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CriterionState {
    pub met: bool,
    /// Every run of its checks, oldest first.
    pub job_records: Vec<JobRecord>,
    /// Runs before this one are stale: a task has started since.
    pub fresh_from: usize,
    pub follow_up: Option<TaskId>,
}

impl CriterionState {
    pub fn fresh_job_records(&self) -> &[JobRecord] {
        self.job_records.get(self.fresh_from..).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub id: GoalId,
    pub spec: History<GoalSpec>,
    pub status: GoalStatus,
    /// Each status that it has had, with the `seq` that set it.
    pub status_history: Vec<(u64, GoalStatus)>,
    pub blocked_reason: Option<String>,
    pub criteria: BTreeMap<CriterionId, CriterionState>,
    pub created_at: String,
    pub updated_at: String,
    pub rev: u64,
}

impl Goal {
    pub fn is_met(&self, criterion: &CriterionId) -> bool {
        self.criteria.get(criterion).is_some_and(|state| state.met)
    }
}
