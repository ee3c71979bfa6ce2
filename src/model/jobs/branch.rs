//! The goal's branch in git. The log says where its tip is, and the ref is brought up to that, as the JSON files are.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::values::text::counted;
use crate::model::{GoalId, JobRecord, Suspicion, TaskId, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    /// The commit that it began at. Until it is open, the one that a person chose, if any.
    pub base: Option<String>,
    /// Missing until it is open.
    pub tip: Option<String>,
    /// The tip that the ref was last brought up to.
    pub published: Option<String>,
    /// The tasks that may have a worktree.
    pub worktrees: BTreeSet<TaskId>,
    /// The one worktree where merged work is checked may exist.
    pub has_merge_worktree: bool,
    /// Why it cannot be opened, or its ref cannot be moved.
    pub error: Option<String>,
    /// A person has resumed since the ref was last looked at, so commits of theirs on it count.
    pub may_adopt: bool,
    /// Of opening it, and of the checks that were tried on its base.
    pub job_records: Vec<JobRecord>,
}

impl GoalId {
    pub fn branch(&self) -> String {
        format!("aos/{}", self.ref_name())
    }

    /// Git allows no branch below another, so these cannot lie under `aos/<goal>`.
    pub fn work_branches(&self) -> String {
        format!("aos-work/{}/", self.ref_name())
    }

    pub fn work_branch(&self, task: &TaskId) -> String {
        self.work_branches() + &task.ref_name()
    }
}

/// The worktree that a job works in, and the commit that it starts from.
#[derive(Clone, Debug, PartialEq)]
pub enum Checkout {
    /// The task's worktree, at exactly this commit.
    Fresh { commit: String },
    /// The task's worktree, with the work so far put on top of this commit.
    Carried { commit: String },
    /// The task's worktree, as the attempt's last job left it.
    AsLeft { commit: String },
    /// The goal's merge worktree, at exactly this commit.
    MergeWorktree { commit: String },
}

/// Brings the ref up to `tip`, and removes the worktrees of `tasks`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cleanup {
    pub tip: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tasks: Vec<TaskId>,
    /// The lane goes too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closes: bool,
    /// A ref that is ahead of `tip` is no fault.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopts: bool,
}

/// A task's work as one commit on top of a tip. If it changed nothing, `commit` is `onto`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Candidate {
    pub onto: String,
    pub commit: String,
    pub files: usize,
    pub added_lines: u64,
    pub removed_lines: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub suspicions: Vec<Suspicion>,
}

impl Candidate {
    pub fn is_empty(&self) -> bool {
        self.commit == self.onto
    }

    pub fn size(&self) -> String {
        format!("{}, +{} -{}", counted(self.files, "file"), self.added_lines, self.removed_lines)
    }
}

/// A task's commit on the branch of `goal`, which is an earlier goal if the task was carried over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub goal: GoalId,
    #[serde(flatten)]
    pub work: Candidate,
}

pub fn short_commit(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}
