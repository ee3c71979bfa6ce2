//! Does the work of `aos clean`: finds and removes the worktrees and task branches that no task will use again.

use anyhow::Result;

use crate::engine::git::branch;
use crate::job::refuse_inside_job;
use crate::model::{GoalId, State};
use crate::store::{Root, archived_goals};
use crate::workspace::{StaleWorktree, Worktrees};

/// What `aos clean` would remove, for the current goal and then for each archived one.
pub struct Cleaning {
    goals: Vec<(Worktrees, Vec<StaleWorktree>)>,
    /// The caches are removed only when no goal is under way.
    removes_caches: bool,
}

impl Cleaning {
    pub fn of(root: &Root, state: &State) -> Result<Self> {
        refuse_inside_job(root)?;
        let worktrees_of = |goal: &GoalId| Worktrees::of(root, goal, &state.config.isolation, Vec::new());
        let (current, is_over) = (worktrees_of(&state.goal.id)?, state.has_ended() && state.jobs.is_empty());
        let mut stale_worktrees = current.stale_worktrees()?;
        let given_up: Vec<_> = branch::inactive_tasks(state).collect();
        stale_worktrees.retain(|worktree| is_over || given_up.iter().any(|task| current.belongs_to(worktree, task)));
        let mut goals = vec![(current, stale_worktrees)];
        for goal in archived_goals(root).iter().filter(|goal| **goal != state.goal.id) {
            let earlier = worktrees_of(goal)?;
            goals.push(earlier.stale_worktrees().map(|stale_worktrees| (earlier, stale_worktrees))?);
        }
        Ok(Self { goals, removes_caches: is_over })
    }

    pub fn stale_worktrees(&self) -> impl Iterator<Item = &StaleWorktree> {
        self.goals.iter().flat_map(|(_, stale_worktrees)| stale_worktrees)
    }

    /// Keeps only what the user was `shown`. While they were deciding, a task may have been retried, and another may
    /// have failed.
    pub fn within(mut self, shown: &Self) -> Self {
        for (_, stale_worktrees) in &mut self.goals {
            stale_worktrees.retain(|worktree| shown.stale_worktrees().any(|seen| seen.name == worktree.name));
        }
        self
    }

    /// Removes everything. Returns whether caches were removed too.
    pub fn carry_out(&self) -> Result<bool> {
        for (worktrees, stale_worktrees) in &self.goals {
            stale_worktrees.iter().try_for_each(|worktree| worktrees.discard(worktree))?;
        }
        Ok(self.removes_caches && self.goals[0].0.discard_caches()?)
    }
}
