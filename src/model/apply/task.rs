//! What events do to a task, and to the agent that holds it.

use crate::model::{
    Agent, AgentId, AgentStatus, Attempt, Decision, Event, History, Inherited, Job, Kind, Moment, Origin, Phase, State,
    Task, TaskId, TaskSpec, TaskStatus,
};

impl State {
    pub(super) fn take_answer(&mut self, event: &Event, question: &str, answer: &str) {
        let decision = |task| Decision { ts: event.ts, task, question: question.to_owned(), answer: answer.to_owned() };
        self.decisions.extend(event.task_id.clone().map(decision));
        self.change_task(event, |task| {
            task.question = None;
            if task.spec.kind == Kind::Decision {
                task.result = Some(answer.into());
            }
        });
    }

    pub(super) fn create_task(
        &mut self,
        event: &Event,
        spec: &TaskSpec,
        origin: Origin,
        inherited: Option<&Inherited>,
    ) {
        let past = inherited.cloned().unwrap_or_default();
        let attempts_left = past.attempts < spec.max_attempts;
        let phase = match past.status {
            TaskStatus::Done => Phase::Done { verified: past.verified },
            TaskStatus::Cancelled => Phase::Cancelled { left_out_of_plan: false },
            TaskStatus::NeedsReview => Phase::NeedsReview { verified: false },
            TaskStatus::Pending | TaskStatus::Ready if attempts_left => Phase::Pending,
            // An attempt that another tool began is lost to us.
            TaskStatus::Pending
            | TaskStatus::Ready
            | TaskStatus::Running
            | TaskStatus::Stalled
            | TaskStatus::Failed => Phase::Failed { retry_at: attempts_left.then(Moment::default) },
        };
        let mut task = Task {
            spec: History::new(spec.clone()),
            origin,
            phase,
            done_in_plan: past.done_in_plan,
            attempts_used: past.attempts,
            result: past.result,
            artifacts: past.artifacts,
            merged: past.merged,
            created_at: past.created_at.unwrap_or_else(|| event.ts.to_string()),
            updated_at: past.updated_at.unwrap_or_else(|| event.ts.to_string()),
            rev: event.seq,
            ..Task::default()
        };
        *task.status_history = vec![(event.seq, task.status())];
        if let Some(criterion) = &spec.planned_for {
            self.goal.criteria.entry(criterion.clone()).or_default().follow_up = Some(spec.id.clone());
        }
        self.tasks.insert(spec.id.clone(), task);
        self.tasks_rev = event.seq;
        self.index.invalidate();
    }

    /// Every change to a task passes here, which keeps its stamps, its agent and the index in step.
    pub(super) fn change_task(&mut self, event: &Event, change: impl FnOnce(&mut Task)) {
        let Some((position, _, task)) = event.task_id.as_ref().and_then(|id| self.tasks.get_full_mut(id)) else {
            return;
        };
        let before = task.status();
        self.index.file(position, task, false);
        change(task);
        self.index.file(position, task, true);
        (task.rev, task.updated_at, self.tasks_rev) = (event.seq, event.ts.to_string(), event.seq);
        let after = task.status();
        if after == before {
            return;
        }
        task.status_history.push((event.seq, after));
        let mut freed = None;
        if let Some(attempt) = task.attempts.last_mut().filter(|_| before == TaskStatus::Running) {
            attempt.ended_at = Some(event.ts);
            freed = attempt.agent.clone();
        }
        // An attempt that went on after its approval gave its agent up before.
        let holds_it =
            |agent: &AgentId| self.agents.get(agent).is_some_and(|agent| agent.current_task == event.task_id);
        if let Some(agent) = freed.filter(holds_it) {
            self.change_agent(event, &agent, |agent| (agent.status, agent.current_task) = (AgentStatus::Idle, None));
        }
        if after == TaskStatus::Done {
            self.unlock_dependents(position);
        } else if before == TaskStatus::Done {
            self.index.invalidate();
        }
    }

    pub(super) fn set_phase(&mut self, event: &Event, phase: Phase) {
        self.change_task(event, |task| task.phase = phase);
    }

    fn may_be_ready(&self, spec: &TaskSpec) -> bool {
        spec.hold.is_none() && spec.kind == Kind::Work && self.dependencies_are_done(spec)
    }

    pub(super) fn requeue(&mut self, event: &Event, checks_only: bool) {
        let task = event.task_id.as_ref().and_then(|id| self.tasks.get(id));
        let ready = task.is_some_and(|task| task.question.is_none() && self.may_be_ready(&task.spec));
        self.change_task(event, |task| {
            task.phase = if ready { Phase::Ready { grant: None } } else { Phase::Pending };
            task.checks_only = checks_only;
        });
    }

    pub(super) fn edit_task(&mut self, event: &Event, spec: &TaskSpec, as_planned: Option<&TaskSpec>) {
        if self.tasks.get(&spec.id).is_some_and(|task| task.spec.depends_on != spec.depends_on) {
            self.index.invalidate();
        }
        let ready = self.may_be_ready(spec);
        self.change_task(event, |task| {
            let same_proof = task.spec.checks == spec.checks && task.spec.command == spec.command;
            match &mut task.phase {
                Phase::Ready { .. } if !ready => task.phase = Phase::Pending,
                Phase::Done { verified } | Phase::NeedsReview { verified } => *verified &= same_proof,
                _ => {}
            }
            task.checks_only &= !spec.checks.is_empty();
            task.spec.replace(event.seq, spec.clone(), as_planned);
        });
    }

    pub(super) fn start_attempt(&mut self, event: &Event, number: u32, agent: Option<&AgentId>, job: &Job) {
        self.change_task(event, |task| {
            let grant = if let Phase::Ready { grant } = &mut task.phase { grant.take().map(Box::new) } else { None };
            (task.phase, task.attempts_used, task.checks_only) = (Phase::Running, number, false);
            task.attempts.reserve_exact(1);
            task.attempts.push(Attempt {
                number,
                seq: event.seq,
                agent: agent.cloned(),
                takes_all: job.kind.cli().is_some() && task.spec.scope.is_empty() && !job.kind.uses_worktrees(),
                is_isolated: job.kind.uses_worktrees(),
                is_approved: false,
                jobs_before_approval: 0,
                grant,
                lease: job.kind.lease(),
                checks_only: !job.step().is_work(),
                started_at: event.ts,
                ended_at: None,
                job_records: Vec::new(),
                failure: None,
            });
        });
        if let Some(agent) = agent {
            let task: Option<TaskId> = event.task_id.clone();
            self.change_agent(event, agent, |agent| (agent.status, agent.current_task) = (AgentStatus::Running, task));
        }
        self.expire_goal_checks();
        self.start_job(job);
    }

    pub(super) fn change_agent(&mut self, event: &Event, id: &AgentId, change: impl FnOnce(&mut Agent)) {
        if let Some(agent) = self.agents.get_mut(id) {
            change(agent);
            (agent.rev, agent.last_event_at) = (event.seq, Some(event.ts.to_string()));
        }
    }
}
