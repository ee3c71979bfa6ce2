//! The worktrees of a goal that was cancelled. No job starts after a goal's end, so whoever ended it puts them away.

use crate::engine::git::branch_jobs;
use crate::job::JobFiles;
use crate::model::{Cleanup, GoalId, Isolation, State};
use crate::store::Root;
use crate::workspace::Worktrees;

pub struct Leftovers {
    goal: GoalId,
    settings: Isolation,
    tidy: Cleanup,
}

/// This work is no job, but its git processes are marked like one's, so that `aos stop` can find them.
pub fn marked_as(root: &Root) -> JobFiles {
    JobFiles::new(root, &"cleanup".into())
}

impl Leftovers {
    pub fn of(state: &State) -> Option<Self> {
        Some(Self {
            tidy: branch_jobs::last_cleanup(state)?,
            goal: state.goal.id.clone(),
            settings: state.config.isolation.clone(),
        })
    }

    /// Never under the write lock. Returns what a person should hear of.
    pub fn put_away(&self, root: &Root) -> Vec<String> {
        let mut warnings = Vec::new();
        let worktrees = Worktrees::of(root, &self.goal, &self.settings, marked_as(root).marks());
        // Once they are gone, a branch that the person has deleted must not come back.
        let tidied =
            worktrees.and_then(|all| all.exist_on_disk().then(|| all.clean_up(&self.tidy, &mut warnings)).transpose());
        warnings.extend(tidied.err().map(|error| format!("{error:#}")));
        warnings
    }
}
