//! A job is one supervised command. An attempt is a series of them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::values::text::{counted, listed, span_of_seconds};
use crate::model::{
    Allowance, Answer, Candidate, Cli, ClusterFault, CriterionId, Digest, Driver, JobId, JobKind, Moment,
    ProviderError, Question, RunInfo, Spend, Step, TaskId, Timestamp, is_default,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Task(TaskId),
    Criterion(CriterionId),
    Planner,
    Branch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Person,
    Budget,
    Cancelled,
    /// Its runtime is held.
    Runtime,
    /// The sandbox cannot start.
    Sandbox,
    /// The cluster cannot run any job.
    Cluster,
    Question,
    Claimant,
    /// The task, a dependency's work or the files that a person approved have changed.
    Outdated,
    /// The machine was short of processes, memory or open files.
    Shortage,
}

/// A job whose start is on record and whose end is not. Its process may not exist yet.
/// `stored.rs` has its form in the log.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: JobId,
    pub owner: Owner,
    pub kind: JobKind,
    /// Names the boot and the `run/` folder. In any other, the job's files prove nothing.
    pub epoch: String,
    pub started_at: Timestamp,
    pub timeout_s: f64,
    pub stall_after_s: f64,
    pub allowance: Allowance,
    pub stop: Option<StopReason>,
}

impl Job {
    pub fn step(&self) -> Step {
        self.kind.step()
    }

    pub fn task(&self) -> Option<&TaskId> {
        match &self.owner {
            Owner::Task(task) => Some(task),
            Owner::Criterion(_) | Owner::Planner | Owner::Branch => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "how", rename_all = "snake_case")]
pub enum ExitReason {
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
    /// The watchdog stopped it, when one call had failed this often.
    Looped {
        call: String,
        times: u32,
    },
    /// It reached its allowance, or the goal's time.
    OutOfBudget,
    Stopped,
    CouldNotStart {
        error: String,
    },
    /// The CLI said that it had failed.
    Erred {
        error: String,
        /// It is in no table of ours, so it may be the provider's fault and not the task's.
        #[serde(default, skip_serializing_if = "is_default")]
        is_unknown: bool,
    },
    /// The CLI gave no error, but ended before its work did.
    Unfinished {
        reason: String,
    },
    /// The CLI stopped at its own spending flag, and can go on from there.
    Capped,
    /// The CLI no longer has the session that it was to take up.
    SessionGone,
    #[serde(rename = "hindered")]
    ProviderError {
        #[serde(rename = "obstacle")]
        provider_error: ProviderError,
    },
    Asked {
        question: Question,
    },
    /// Its claimant handed it in, or handed it back.
    Submitted,
    Released,
    /// Its claimant was silent for this long.
    Expired {
        after_s: f64,
    },
    /// The config's `setup` ended in this way, so the job itself did not run.
    SetupFailed {
        #[serde(rename = "ending")]
        exit_reason: Box<ExitReason>,
    },
    /// The sandbox could not start, so the job did not run.
    NoSandbox {
        error: String,
    },
    /// The machine was short of processes, memory or open files.
    Starved {
        error: String,
    },
    /// These changed after its approval, so the job did not run.
    Unapproved {
        files: Vec<String>,
    },
    /// Something befell it in Kubernetes.
    Cluster {
        fault: ClusterFault,
        reason: String,
    },
    /// The work and the tip have both changed these.
    Conflict {
        files: Vec<String>,
    },
    OutOfScope {
        files: Vec<String>,
    },
    /// The repository is not fit for this step, or git failed.
    Refused {
        error: String,
    },
    /// Its supervisor died, so nobody knows how it went.
    #[default]
    Lost,
}

impl ExitReason {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Exited { code: 0 } | Self::Lingered { is_error: false } | Self::Submitted)
    }

    /// The job is simply run again, if it can be.
    pub fn is_a_pause(&self) -> bool {
        matches!(self, Self::Capped | Self::SessionGone)
    }

    /// For an agent CLI: how it failed, if nothing says whose fault that was.
    pub fn unknown_error(&self) -> Option<String> {
        match self {
            Self::Erred { error, is_unknown: true } => Some(error.clone()),
            Self::Exited { code } if *code != 0 => Some(self.describe()),
            _ => None,
        }
    }

    /// Completes "the command …".
    pub fn describe(&self) -> String {
        match self {
            Self::Exited { code: 126 } => "exited with 126 (file not executable)".into(),
            Self::Exited { code: 127 } => "exited with 127 (command not found)".into(),
            Self::Exited { code } => format!("exited with {code}"),
            Self::Signalled { signal } => format!("was ended by signal {signal}"),
            Self::Lingered { is_error: false } => "printed its result and did not exit".into(),
            Self::Lingered { is_error: true } => "printed an error as its result and did not exit".into(),
            Self::TimedOut { after_s } => format!("reached its time limit of {}", span_of_seconds(*after_s)),
            Self::Stalled { after_s } => format!("showed no sign of life for {}", span_of_seconds(*after_s)),
            Self::Looped { call, times } => format!("was stopped in a loop: `{call}` failed {times} times"),
            Self::OutOfBudget => "was stopped by the budget".into(),
            Self::Stopped => "was stopped".into(),
            Self::CouldNotStart { error } => format!("could not start: {error}"),
            Self::Erred { error, .. } => format!("reported an error: {error}"),
            Self::Unfinished { reason } => format!("did not finish: {reason}"),
            Self::Capped => "reached its allowance".into(),
            Self::SessionGone => "could not take up its earlier session".into(),
            Self::ProviderError { provider_error } => {
                format!("{}: {}", provider_error.cause.describe(), provider_error.reason)
            }
            Self::Asked { question } => format!("asked: {}", crate::model::values::text::excerpt(&question.text, 200)),
            Self::Submitted => "submitted its work".into(),
            Self::Released => "gave the task back".into(),
            Self::Expired { after_s } => {
                format!("let its lease run out, after {} of silence", span_of_seconds(*after_s))
            }
            Self::SetupFailed { exit_reason } => format!("was stopped by `setup`, which {}", exit_reason.describe()),
            Self::NoSandbox { error } => format!("did not run: {error}"),
            Self::Starved { error } => format!("met a shortage of processes, memory or open files: {error}"),
            Self::Unapproved { files } => format!("did not run: {} changed after the approval", listed(files)),
            Self::Cluster { fault, reason } => format!("{}: {reason}", fault.describe()),
            Self::Conflict { files } => format!("met a conflict in {}", listed(files)),
            Self::OutOfScope { files } => format!("found changes outside the task's scope: {}", listed(files)),
            Self::Refused { error } => format!("failed: {error}"),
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
    #[serde(rename = "ending")]
    pub exit_reason: ExitReason,
    pub folder: String,
    /// Where it ran, if that was in a pod.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    pub ended_at: Timestamp,
    pub duration_ms: u64,
    /// Missing when the job printed nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub log: Option<LogFile>,
    /// The end of its output, or an agent CLI's final words.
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
    #[serde(rename = "account", skip_serializing_if = "is_default")]
    pub run_info: Option<Box<RunInfo>>,
    #[serde(skip_serializing_if = "is_default")]
    pub answer: Option<Box<Answer>>,
    /// Names the project's files as an agent found them, for its reviewers.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<String>,
    /// The commit that it ran on, in a worktree. For a tidy, where it left the ref.
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<String>,
    /// What a merge made.
    #[serde(skip_serializing_if = "is_default")]
    pub candidate: Option<Box<Candidate>>,
    /// Conflicting files whose earlier work was left out of the agent's worktree, and which it did not change again.
    #[serde(skip_serializing_if = "is_default")]
    pub not_redone: Vec<String>,
    /// For a check of work that may wait for approval: a hash of the artifacts and uncommitted files that it left.
    #[serde(skip_serializing_if = "is_default")]
    pub checked_files: Option<Digest>,
    /// What changed in the user's own checkout while its agent was meant to work in a worktree.
    #[serde(skip_serializing_if = "is_default")]
    pub changed_in_checkout: Vec<String>,
    /// What its agent wrote down. Each follows as an event of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    /// What a person should hear of, though the job went on.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// Lets a later heartbeat charge the time that the job ran without one.
    #[serde(skip)]
    pub ended: Option<Moment>,
}

impl Outcome {
    /// Nothing tells who wrote a file, so the warning leaves that to the person.
    pub fn checkout_warning(&self, step: Step, task: Option<&TaskId>) -> Option<String> {
        if self.changed_in_checkout.is_empty() {
            return None;
        }
        let (agent, task) = (step.subject(""), task.map(|task| format!(" of {task}")).unwrap_or_default());
        Some(format!(
            "your own checkout changed while {agent}{task} ran: {}. If that was not you, it wrote outside its worktree, \
            and no check has seen that",
            listed(&self.changed_in_checkout)
        ))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRecord {
    pub job: JobId,
    pub step: Step,
    pub command: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cli: Option<Box<Cli>>,
    pub started_at: Timestamp,
    pub outcome: Outcome,
}

impl JobRecord {
    pub fn passed(&self) -> bool {
        let approves = matches!(self.outcome.answer.as_deref(), Some(Answer::Verdict { approves: true, .. }));
        self.outcome.exit_reason.is_success() && (self.step != Step::Review || approves)
    }

    /// Cut short by us, by its service or by a crash, so it says nothing about the work.
    pub fn is_inconclusive(&self) -> bool {
        let exit_reason = &self.outcome.exit_reason;
        exit_reason.is_a_pause()
            || matches!(
                exit_reason,
                ExitReason::Lost
                    | ExitReason::Stopped
                    | ExitReason::OutOfBudget
                    | ExitReason::ProviderError { .. }
                    | ExitReason::Starved { .. }
                    | ExitReason::NoSandbox { .. }
            )
    }

    /// An agent ran, and nobody knows what that cost.
    pub fn is_unpriced(&self) -> bool {
        let got_through = match &self.outcome.exit_reason {
            ExitReason::CouldNotStart { .. }
            | ExitReason::SessionGone
            | ExitReason::SetupFailed { .. }
            | ExitReason::NoSandbox { .. }
            | ExitReason::Unapproved { .. }
            | ExitReason::Refused { .. } => false,
            ExitReason::ProviderError { .. } | ExitReason::Starved { .. } => self.outcome.spend.tokens.is_some(),
            // Only a pod that has begun the job names its node.
            ExitReason::Cluster { .. } => self.outcome.node.is_some(),
            _ => true,
        };
        self.step.is_by_an_agent() && got_through && self.outcome.spend.usd.is_none()
    }

    /// What it made, if it is a merge that passed.
    pub fn candidate(&self) -> Option<&Candidate> {
        self.outcome.candidate.as_deref().filter(|_| self.outcome.exit_reason.is_success())
    }

    pub fn driver(&self) -> Driver {
        self.cli.as_deref().cloned().map_or_else(|| Driver::Command(self.command.clone()), Driver::Cli)
    }

    /// Its session, if `driver` can take that up.
    pub fn session_for(&self, driver: &Driver) -> Option<String> {
        let is_same = self.cli.as_ref().map(|cli| cli.runtime) == driver.runtime();
        self.outcome.run_info.as_ref().filter(|_| is_same)?.session.clone()
    }

    /// Completes "the command …".
    pub fn verdict(&self) -> String {
        match self
            .outcome
            .answer
            .as_deref()
            .filter(|_| self.step == Step::Review && self.outcome.exit_reason.is_success())
        {
            Some(Answer::Verdict { approves: true, .. }) => "approved the work".into(),
            Some(Answer::Verdict { findings, .. }) => {
                let first = findings
                    .first()
                    .map(|first| format!(": {}", crate::model::values::text::excerpt(&first.problem, 120)));
                format!("rejected the work with {}{}", counted(findings.len(), "finding"), first.unwrap_or_default())
            }
            Some(Answer::Unusable { errors, .. }) => format!("gave no verdict ({})", errors.join("; ")),
            Some(Answer::Tasks { .. }) | None => match self.candidate() {
                Some(work) if work.is_empty() => "found no change".into(),
                Some(work) => format!("put the work on the tip ({})", work.size()),
                None => self.outcome.exit_reason.describe(),
            },
        }
    }

    pub fn describe(&self) -> String {
        format!("{} {}", self.step.subject(&self.command), self.verdict())
    }

    /// `describe`, with the last line that it printed.
    pub fn describe_with_last_words(&self) -> String {
        let last_line = self.outcome.tail.lines().rfind(|line| !line.trim().is_empty());
        let words = last_line.map(|line| format!(" ({})", crate::model::values::text::excerpt(line, 120)));
        self.describe() + &words.unwrap_or_default()
    }

    /// A reviewer's findings in full, or its words where it gave no verdict.
    pub fn remarks(&self) -> Vec<String> {
        match self.outcome.answer.as_deref() {
            _ if self.step != Step::Review || self.is_inconclusive() => Vec::new(),
            Some(Answer::Verdict { findings, .. }) => findings.iter().map(ToString::to_string).collect(),
            Some(Answer::Unusable { words, .. }) => vec![words.clone()],
            Some(Answer::Tasks { .. }) | None => vec![self.outcome.tail.clone()],
        }
    }
}
