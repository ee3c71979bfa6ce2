//! Everything that can happen, as the log records it.

use serde::{Deserialize, Serialize};

use super::{
    AgentId, AgentSpec, AgentStatus, Allowance, Candidate, Clock, Config, CriterionId, Digest, Edit, EditTarget,
    Failure, FileHashes, Gate, GoalId, GoalSpec, GoalStatus, Imported, Inherited, InputFile, Job, JobId, Limit, Moment,
    Origin, Outcome, ProviderError, Question, Runtime, Spend, StopReason, TaskId, TaskSpec, Timestamp, is_default,
};

/// The version of the log's format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Orchestrator,
    Human,
    /// Someone saved a file, and we cannot tell who.
    File,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub ts: Timestamp,
    pub seq: u64,
    pub actor: Actor,
    pub task_id: Option<TaskId>,
    pub change: Change,
}

/// The data of `goal_created`, the first event that aos writes to any log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalStart {
    pub id: GoalId,
    pub goal: GoalSpec,
    pub status: GoalStatus,
    /// The folder under `archive/` that the previous goal was moved to.
    #[serde(skip_serializing_if = "is_default")]
    pub replaces: Option<String>,
    // The other fields are the progress that was found when aos adopted existing JSON files.
    #[serde(skip_serializing_if = "is_default")]
    pub created_at: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub met: Vec<CriterionId>,
    #[serde(skip_serializing_if = "is_default")]
    pub spent: Spend,
    #[serde(skip_serializing_if = "is_default")]
    pub ticks: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TickSummary {
    pub tick: u64,
    /// Whether it counts toward `max_ticks`.
    pub counted: bool,
    pub clock: Clock,
    pub running: usize,
    pub done: usize,
    pub open: usize,
}

/// An event's `data`. A change to a task applies to the event's `task_id`.
///
/// In an edit, `as_planned` is the plan's own version of the definition. It is set only when a plan caused the edit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    GoalCreated(Box<GoalStart>),
    GoalEdited {
        goal: Box<GoalSpec>,
        #[serde(default, skip_serializing_if = "is_default")]
        as_planned: Option<Box<GoalSpec>>,
    },
    /// Records which other tool's file the plan came from, if any.
    OriginSet {
        #[serde(default, skip_serializing_if = "is_default")]
        imported: Option<Box<Imported>>,
    },
    GoalActivated,
    GoalBlocked {
        reason: String,
    },
    GoalAchieved,
    CancelRequested,
    GoalCancelled,
    CriterionJudged {
        criterion: CriterionId,
        met: bool,
    },
    Paused {
        #[serde(default, skip_serializing_if = "is_default")]
        reason: Option<String>,
    },
    Resumed,
    BudgetExceeded {
        limit: Limit,
        reason: String,
    },
    BudgetWarned {
        limit: Limit,
        reason: String,
    },
    /// What `aos plan` spent before a plan was applied to this goal.
    DraftCharged {
        job: JobId,
        spend: Spend,
    },
    ClockSet {
        clock: Clock,
    },

    TaskCreated {
        task: Box<TaskSpec>,
        origin: Origin,
        #[serde(default, skip_serializing_if = "is_default")]
        inherited: Option<Box<Inherited>>,
    },
    TaskEdited {
        task: Box<TaskSpec>,
        #[serde(default, skip_serializing_if = "is_default")]
        as_planned: Option<Box<TaskSpec>>,
    },
    TaskReady,
    TaskStarted {
        attempt: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        agent: Option<AgentId>,
        /// The hash of the approval that this start consumes.
        #[serde(default, skip_serializing_if = "is_default")]
        approval: Option<Digest>,
        /// The attempt's first job. If that is a check, the attempt runs only checks.
        job: Box<Job>,
    },
    /// The attempt was stopped, and does not count toward `max_attempts`.
    TaskReleased {
        reason: StopReason,
    },
    ReviewNeeded {
        verified: bool,
    },
    TaskCompleted {
        verified: bool,
    },
    /// The plan marks the task as done.
    DoneInPlan,
    /// The plan no longer marks the task as done.
    ReopenedInPlan,
    TaskStalled,
    TaskFailed {
        failure: Failure,
        #[serde(default, skip_serializing_if = "is_default")]
        retry_at: Option<Moment>,
    },
    TaskRetried {
        #[serde(default, skip_serializing_if = "is_default")]
        checks_only: bool,
    },
    TaskCancelled {
        #[serde(default, skip_serializing_if = "is_default")]
        left_out_of_plan: bool,
    },

    Approved {
        gate: Gate,
        hash: Digest,
        #[serde(default, skip_serializing_if = "is_default")]
        commit: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        files: Option<FileHashes>,
    },
    /// What was approved has changed, so the task needs approval again.
    ApprovalVoided {
        #[serde(default, skip_serializing_if = "is_default")]
        changed_files: Vec<String>,
    },
    Rejected {
        gate: Gate,
        reason: String,
    },

    BaseChosen {
        base: String,
    },
    /// `tip` is `base`, unless the branch already contains work from before this log.
    BranchOpened {
        base: String,
        tip: String,
    },
    /// The attempt's work was approved, so it returns to the merge queue.
    MergeResumed,
    /// The branch's tip is now this work's commit.
    Merged {
        work: Box<Candidate>,
    },
    /// A person committed to the branch, and their commit became its tip.
    TipAdopted {
        tip: String,
    },
    #[serde(rename = "branch_troubled")]
    BranchFailed {
        reason: String,
    },
    BranchRetried,

    /// Proposed by the agent of the event's task, or by the planner if the event has no task.
    TasksProposed {
        tasks: Vec<TaskSpec>,
    },
    /// A person approved the proposed tasks. Their creation follows as separate events.
    ProposalsApproved {
        hash: Digest,
    },
    ProposalsRejected {
        reason: String,
    },
    /// The planner's answer was unusable.
    PlanRefused {
        errors: Vec<String>,
    },

    #[serde(rename = "runtime_held")]
    CooldownStarted {
        runtime: Runtime,
        #[serde(rename = "obstacle")]
        provider_error: ProviderError,
    },
    #[serde(rename = "runtime_released")]
    CooldownEnded {
        runtime: Runtime,
    },

    JobStarted {
        job: Box<Job>,
    },
    AllowanceSet {
        job: JobId,
        allowance: Allowance,
    },
    JobStopping {
        job: JobId,
        reason: StopReason,
    },
    JobEnded {
        job: JobId,
        outcome: Box<Outcome>,
        /// Describes a failed job that belongs to no task, for messages.
        #[serde(default, skip_serializing_if = "is_default")]
        subject: Option<String>,
    },

    AgentAdded {
        agent: Box<AgentSpec>,
    },
    AgentEdited {
        agent: Box<AgentSpec>,
        #[serde(default, skip_serializing_if = "is_default")]
        as_planned: Option<Box<AgentSpec>>,
    },
    AgentRemoved {
        agent: AgentId,
    },
    AgentErrored {
        agent: AgentId,
        status: AgentStatus,
    },

    ConfigChanged {
        config: Box<Config>,
    },
    #[serde(rename = "edit_held")]
    EditPending {
        edit: Box<Edit>,
        /// The parts of the edit that need approval.
        loosens: Vec<String>,
    },
    /// A person approved the pending edits. The changes follow as separate events.
    EditsApproved {
        hash: Digest,
    },
    EditsRejected,
    /// The file was changed back, so its pending edit is dropped.
    EditWithdrawn {
        record: EditTarget,
    },
    /// A hand-edited file has faults, so it was not applied.
    FileRefused {
        file: InputFile,
        errors: Vec<String>,
    },
    #[serde(rename = "file_mended")]
    FileFixed {
        file: InputFile,
    },
    Note {
        text: String,
        /// `None` if a person wrote the note.
        #[serde(default, skip_serializing_if = "is_default")]
        author: Option<AgentId>,
        #[serde(default, skip_serializing_if = "is_default")]
        pinned: bool,
        /// The original time of a pinned note that was carried over from the previous goal.
        #[serde(default, skip_serializing_if = "is_default")]
        written_at: Option<Timestamp>,
    },
    NoteUnpinned {
        note: u64,
    },
    QuestionAsked {
        question: Question,
    },
    Answered {
        question: String,
        answer: String,
    },
    Notice {
        text: String,
    },
    /// A notification is sent for each key in `raised`. The keys in `cleared` no longer apply, so they may be notified
    /// again.
    Notified {
        #[serde(default, skip_serializing_if = "is_default")]
        raised: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        cleared: Vec<String>,
    },

    Tick(TickSummary),
    TickSkipped,
    HeartbeatLate {
        gap_s: f64,
    },
    HeartbeatDead {
        gap_s: f64,
    },

    /// A kind of event from a later version of aos. The format guarantees that it is safe to skip.
    #[serde(other)]
    Unknown,
}

impl Event {
    /// The event's `type` in the log, from AOS-1's fixed list.
    pub fn aos1_type(&self) -> &'static str {
        match &self.change {
            Change::GoalCreated(_) => "goal.created",
            Change::GoalBlocked { .. } => "goal.blocked",
            Change::GoalAchieved => "goal.achieved",
            Change::GoalCancelled => "goal.cancelled",
            Change::GoalEdited { .. } | Change::GoalActivated => "goal.updated",
            Change::TaskCreated { .. } => "task.created",
            Change::TaskReady | Change::TaskReleased { .. } => "task.ready",
            Change::TaskStarted { .. } => "task.started",
            Change::TaskCompleted { .. } | Change::DoneInPlan => "task.completed",
            Change::TaskFailed { .. } => "task.failed",
            Change::TaskStalled => "task.stalled",
            Change::TaskRetried { .. } | Change::ReopenedInPlan => "task.retried",
            Change::AgentAdded { .. } => "agent.spawned",
            Change::AgentErrored { .. } => "agent.errored",
            Change::Tick(_) => "heartbeat.tick",
            Change::TickSkipped => "heartbeat.skipped",
            Change::HeartbeatLate { .. } => "heartbeat.late",
            Change::HeartbeatDead { .. } => "heartbeat.dead",
            Change::BudgetExceeded { .. } => "budget.exceeded",
            Change::CancelRequested => "human.cancel",
            Change::Resumed => "human.resume",
            Change::Paused { .. } if self.actor == Actor::Human => "human.pause",
            Change::Paused { .. }
            | Change::CriterionJudged { .. }
            | Change::OriginSet { .. }
            | Change::ClockSet { .. }
            | Change::TaskEdited { .. }
            | Change::ReviewNeeded { .. }
            | Change::TaskCancelled { .. }
            | Change::Approved { .. }
            | Change::ApprovalVoided { .. }
            | Change::Rejected { .. }
            | Change::BudgetWarned { .. }
            | Change::DraftCharged { .. }
            | Change::BaseChosen { .. }
            | Change::BranchOpened { .. }
            | Change::MergeResumed
            | Change::Merged { .. }
            | Change::TipAdopted { .. }
            | Change::BranchFailed { .. }
            | Change::BranchRetried
            | Change::TasksProposed { .. }
            | Change::ProposalsApproved { .. }
            | Change::ProposalsRejected { .. }
            | Change::PlanRefused { .. }
            | Change::CooldownStarted { .. }
            | Change::CooldownEnded { .. }
            | Change::JobStarted { .. }
            | Change::AllowanceSet { .. }
            | Change::JobStopping { .. }
            | Change::JobEnded { .. }
            | Change::AgentEdited { .. }
            | Change::AgentRemoved { .. }
            | Change::ConfigChanged { .. }
            | Change::EditPending { .. }
            | Change::EditsApproved { .. }
            | Change::EditsRejected
            | Change::EditWithdrawn { .. }
            | Change::FileRefused { .. }
            | Change::FileFixed { .. }
            | Change::Note { .. }
            | Change::NoteUnpinned { .. }
            | Change::QuestionAsked { .. }
            | Change::Answered { .. }
            | Change::Notice { .. }
            | Change::Notified { .. }
            | Change::Unknown => match self.actor {
                Actor::Human => "human.note",
                Actor::Orchestrator | Actor::File => "goal.updated",
            },
        }
    }
}
