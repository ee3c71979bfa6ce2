//! The goal's branch in git. The log says where its tip is, and the git ref is updated to match, as the JSON files are.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{GoalId, JobRecord, TaskId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    /// The commit that the branch started from. Before the branch is opened, it is the one that a person chose, if any.
    pub base: Option<String>,
    /// `None` until the branch is opened.
    pub tip: Option<String>,
    /// The commit that the git ref was last moved to.
    pub published: Option<String>,
    /// The tasks that may have a worktree.
    pub worktrees: BTreeSet<TaskId>,
    /// The merge worktree, where merged work is checked, may exist.
    pub has_merge_worktree: bool,
    /// Why the branch cannot be opened, or its ref cannot be moved.
    pub error: Option<String>,
    /// A person has resumed the goal since the ref was last read, so commits that they added to it are accepted.
    pub may_adopt: bool,
    /// The records of the jobs that opened the branch, ran checks on its base, or failed to clean up.
    pub job_records: Vec<JobRecord>,
}

impl GoalId {
    pub fn branch(&self) -> String {
        format!("aos/{}", self.ref_name())
    }

    /// The prefix of the tasks' branches. They cannot be under `aos/<goal>`, because git allows no branch below
    /// another.
    pub fn work_branches(&self) -> String {
        format!("aos-work/{}/", self.ref_name())
    }

    pub fn work_branch(&self, task: &TaskId) -> String {
        self.work_branches() + &task.ref_name()
    }
}
