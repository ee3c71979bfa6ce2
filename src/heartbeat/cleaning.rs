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
        let mut remnants = current.stale_worktrees()?;
        let given_up: Vec<_> = branch::inactive_tasks(state).collect();
        remnants.retain(|remnant| is_over || given_up.iter().any(|task| current.belongs_to(remnant, task)));
        let mut goals = vec![(current, remnants)];
        for goal in archived_goals(root).iter().filter(|goal| **goal != state.goal.id) {
            let earlier = worktrees_of(goal)?;
            goals.push(earlier.stale_worktrees().map(|remnants| (earlier, remnants))?);
        }
        Ok(Self { goals, removes_caches: is_over })
    }

    pub fn remnants(&self) -> impl Iterator<Item = &StaleWorktree> {
        self.goals.iter().flat_map(|(_, remnants)| remnants)
    }

    /// Keeps only what the user was `shown`. While they were deciding, a task may have been retried, and another may
    /// have failed.
    pub fn within(mut self, shown: &Self) -> Self {
        for (_, remnants) in &mut self.goals {
            remnants.retain(|remnant| shown.remnants().any(|seen| seen.name == remnant.name));
        }
        self
    }

    /// Removes everything. Returns whether caches were removed too.
    pub fn carry_out(&self) -> Result<bool> {
        for (worktrees, remnants) in &self.goals {
            remnants.iter().try_for_each(|remnant| worktrees.discard(remnant))?;
        }
        Ok(self.removes_caches && self.goals[0].0.discard_caches()?)
    }
}
