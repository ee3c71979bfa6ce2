//! What events do to the goal and its planning.

use crate::model::{Event, Goal, GoalStart, GoalStatus, History, Proposal, State};

impl State {
    pub(super) fn goal_mut(&mut self, event: &Event) -> &mut Goal {
        (self.goal.rev, self.goal.updated_at) = (event.seq, event.ts.to_string());
        &mut self.goal
    }

    pub(super) fn open_goal(&mut self, event: &Event, opening: &GoalStart) {
        self.goal = Goal {
            id: opening.id.clone(),
            spec: History::new(opening.goal.clone()),
            created_at: opening.created_at.clone().unwrap_or_else(|| event.ts.to_string()),
            ..Goal::default()
        };
        for criterion in &opening.met {
            self.goal.criteria.entry(criterion.clone()).or_default().met = true;
        }
        (self.spent, self.ticks, self.ticks_counted) = (opening.spent, opening.ticks, opening.ticks);
        self.tasks_rev = event.seq;
        self.set_goal_status(event, opening.status, None);
    }

    pub(super) fn set_goal_status(&mut self, event: &Event, status: GoalStatus, reason: Option<&String>) {
        let goal = self.goal_mut(event);
        (goal.status, goal.blocked_reason) = (status, reason.cloned());
        goal.status_history.push((event.seq, status));
    }

    pub(super) fn expire_goal_checks(&mut self) {
        self.goal.criteria.values_mut().for_each(|criterion| criterion.fresh_from = criterion.job_records.len());
    }

    pub(super) fn propose(&mut self, proposal: Proposal) {
        if proposal.by.is_none() {
            let planning = &mut self.planning;
            (planning.rounds, planning.refusals) = (planning.rounds.saturating_add(1), 0);
            (planning.errors, planning.rejection) = (Vec::new(), None);
        }
        self.proposals.retain(|earlier| earlier.by != proposal.by);
        self.proposals.push(proposal);
    }
}
