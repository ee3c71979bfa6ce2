//! Drops a state's history, so that a reader that needs only the present uses bounded memory.

use super::State;

impl State {
    /// Drops everything that the JSON files do not show. Later events still apply, but no hand edit can be merged
    /// afterwards.
    pub fn forget_history(&mut self) {
        self.notes = Vec::new();
        self.decisions = Vec::new();
        self.remembered = Vec::new();
        self.pending_edits = Vec::new();
        self.planning.job_records = Vec::new();
        self.branch.job_records = Vec::new();
        self.branch.passed_checks = Vec::new();
        self.branch.tips.clear();
        self.evidence.checked_by.clear();
        self.goal.status_history = Vec::new();
        self.goal.spec.forget_past();
        self.goal.criteria.values_mut().for_each(|criterion| criterion.job_records = Vec::new());
        self.agents.values_mut().for_each(|agent| agent.spec.forget_past());
        for task in self.tasks.values_mut() {
            task.spec.forget_past();
            *task.status_history = Vec::new();
            // `assignee` shows the latest agent, whose attempt need not be the last.
            let latest_with_agent = task.attempts.iter().rfind(|attempt| attempt.agent.is_some());
            let kept = [latest_with_agent, task.attempts.last()].map(|attempt| attempt.map(|attempt| attempt.seq));
            task.attempts.retain(|attempt| kept.contains(&Some(attempt.seq)));
            task.attempts.shrink_to_fit();
            task.attempts.iter_mut().for_each(|attempt| attempt.job_records = Vec::new());
        }
    }
}
