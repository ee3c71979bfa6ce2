//! All that the log says, folded up.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::index::Index;
use super::{
    Agent, AgentId, Branch, Config, CooldownTotals, Decision, Edit, Goal, Imported, InputFile, Job, JobId, Limit,
    Moment, Note, Planning, Proposal, ProviderError, RefusedFile, RepeatedError, Runtime, Spend, Task, TaskId,
    TaskSpec, Timestamp, UsageWindow, is_default,
};

/// The goal's own wall clock, which stands still while nothing but a person could move things on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    pub used_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub running_since: Option<Moment>,
}

impl Clock {
    pub fn used(self, now: Moment) -> Duration {
        Duration::from_millis(self.used_ms) + self.running_since.map_or(Duration::ZERO, |since| now.since(since))
    }
}

/// Something that we did, or would not do, that a person should hear about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub ts: Timestamp,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// The highest `seq` in the log, other tools' lines included.
    pub seq: u64,
    /// Holds nothing until `has_goal`.
    pub goal: Goal,
    pub tasks: IndexMap<TaskId, Task>,
    pub agents: IndexMap<AgentId, Agent>,
    pub config: Config,
    /// Set while the last plan applied is another tool's.
    pub imported: Option<Imported>,
    pub jobs: BTreeMap<JobId, Job>,
    pub branch: Branch,

    pub paused: bool,
    /// Why we paused it, when no person did.
    pub pause_reason: Option<String>,
    /// By jobs that are over.
    pub spent: Spend,
    /// Agents' jobs that reported no dollars, and so are missing from `spent`.
    pub unpriced_jobs: u32,
    /// The models that a person has been told have no price.
    pub unknown_models: BTreeSet<String>,
    /// The jobs of `aos plan` whose spend is in `spent`.
    pub drafts: BTreeMap<JobId, Spend>,
    pub clock: Clock,
    pub ticks: u64,
    pub ticks_counted: u64,
    /// The limits for which `budget.exceeded` stands.
    pub exceeded: BTreeSet<Limit>,
    /// Those that are nearly spent, each with the warning that was given.
    pub warned: BTreeMap<Limit, String>,

    /// Runtimes that get no work for now.
    pub cooldowns: BTreeMap<Runtime, ProviderError>,
    /// How often each has been held since it last worked.
    pub cooldown_streaks: BTreeMap<Runtime, u32>,
    pub repeated_errors: BTreeMap<Runtime, RepeatedError>,
    /// As each runtime's latest job left them.
    pub usage_windows: BTreeMap<Runtime, Vec<UsageWindow>>,
    pub cooldown_totals: BTreeMap<Runtime, CooldownTotals>,
    pub planning: Planning,
    pub proposals: Vec<Proposal>,

    /// Edits that wait for a person, each with the rules that it would loosen.
    pub pending_edits: Vec<(Edit, Vec<String>)>,
    pub refused_files: BTreeMap<InputFile, RefusedFile>,
    pub notes: Vec<Note>,
    /// Oldest first.
    pub decisions: Vec<Decision>,
    /// The highest fencing number so far.
    pub last_lease: u64,
    /// The latest few.
    pub notices: VecDeque<Notice>,
    /// What a person has been told of, and still holds.
    pub notified: BTreeSet<String>,
    /// The `seq` that last changed what `tasks.json` shows.
    pub tasks_rev: u64,
    /// Each agent that was removed, with the `seq` that did it.
    pub removed_agents: BTreeMap<AgentId, u64>,

    #[serde(skip)]
    pub(super) index: Index,
}

impl State {
    pub fn has_goal(&self) -> bool {
        !self.goal.id.as_str().is_empty()
    }

    pub fn has_ended(&self) -> bool {
        self.goal.status.is_terminal()
    }

    pub fn job_of(&self, task: &TaskId) -> Option<&Job> {
        self.jobs.values().find(|job| job.task() == Some(task))
    }

    pub fn is_done(&self, task: &TaskId) -> bool {
        self.tasks.get(task).is_some_and(Task::is_done)
    }

    pub fn dependencies_are_done(&self, task: &TaskSpec) -> bool {
        task.depends_on.iter().all(|dependency| self.is_done(dependency))
    }
}
