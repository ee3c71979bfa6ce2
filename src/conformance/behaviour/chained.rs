//! Checks the behaviour in a log that aos wrote. Such a log records each definition, so it can be checked exactly.
//!
//! These rules share no code with the engine, since it is the engine's decisions that they check.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::conformance::Rule;
use crate::conformance::findings::quoted;
use crate::model::{Actor, AgentId, Change, Digest, Event, Gate, Job, JobId, Phase, Scope, State, Task, TaskId};

#[derive(Default)]
pub struct ChainedBehaviour {
    /// Each task's job that has started and not ended.
    jobs: HashMap<TaskId, JobId>,
    /// The scope that each task last started with, until that attempt is seen to be over.
    scopes: BTreeMap<TaskId, Scope>,
    /// Tasks whose latest attempt's work a person has approved.
    work_approved: HashSet<TaskId>,
}

impl ChainedBehaviour {
    /// Reports each rule that `event` breaks. `state` is from just before the event.
    pub fn check_event(&mut self, state: &State, event: &Event, mut report: impl FnMut(Rule, String)) {
        let needs_open_goal = matches!(
            event.change,
            Change::TaskStarted { .. }
                | Change::JobStarted { .. }
                | Change::GoalCreated(_)
                | Change::GoalActivated
                | Change::GoalBlocked { .. }
                | Change::GoalAchieved
                | Change::GoalCancelled
        );
        if needs_open_goal && state.has_ended() {
            let what = match &event.change {
                Change::TaskStarted { job, .. } | Change::JobStarted { job } => job
                    .task()
                    .map_or("a check starts".into(), |task| format!("work on task {} starts", quoted(task.as_str()))),
                _ => "the goal's status changes".into(),
            };
            report(Rule::WorkAfterEnd, format!("{what}, though the goal is {}", state.goal.status));
        }
        let Some(id) = &event.task_id else { return };
        let mut report = |rule, what: String| report(rule, format!("task {} {what}", quoted(id.as_str())));
        let Some(task) = state.tasks.get(id) else {
            if matches!(event.change, Change::TaskStarted { .. }) {
                report(Rule::EarlyStart, "starts before it was created".into());
            }
            return;
        };
        match &event.change {
            Change::TaskStarted { attempt, agent, approval, job } => {
                check_readiness(state, task, *attempt, &mut report);
                check_approval(task, approval.as_ref(), job, &mut report);
                self.check_agent_and_scope(state, task, agent.as_ref(), &mut report);
                let unended = self.jobs.insert(id.clone(), job.id.clone());
                if unended.is_some() || task.phase == Phase::Running {
                    report(Rule::DoubleAttempt, "starts while its last attempt is still under way".into());
                }
                self.work_approved.remove(id);
            }
            Change::JobStarted { job } => {
                let unended = self.jobs.insert(id.clone(), job.id.clone());
                if unended.is_some() {
                    report(Rule::DoubleAttempt, "starts a job while its last one is still under way".into());
                }
            }
            Change::JobEnded { job, .. } if self.jobs.get(id) == Some(job) => {
                self.jobs.remove(id);
            }
            Change::Approved { .. } if event.actor != Actor::Human => {
                report(Rule::UnapprovedStep, "is approved, but not by a person".into());
            }
            Change::Approved { gate: Gate::After, .. } => {
                self.work_approved.insert(id.clone());
            }
            Change::TaskCompleted { .. } | Change::DoneInPlan => {
                let needs_approval = task.spec.has_gate(Gate::After) || matches!(task.phase, Phase::NeedsReview { .. });
                // Completing the task uses its approval up.
                if needs_approval && !self.work_approved.remove(id) {
                    report(Rule::UnapprovedStep, "is completed with no approval of its work".into());
                }
            }
            _ => {}
        }
    }

    /// Checks a starting task against the others that are running: its agent must be free, and its scope must not
    /// overlap theirs.
    fn check_agent_and_scope(
        &mut self,
        state: &State,
        task: &Task,
        agent: Option<&AgentId>,
        report: &mut impl FnMut(Rule, String),
    ) {
        if let Some(agent) = agent
            && let Some(other) = state.agents.get(agent).and_then(|agent| agent.current_task.as_ref())
            && other != task.id()
        {
            let (agent, other) = (quoted(agent.as_str()), quoted(other.as_str()));
            report(Rule::BusyAgent, format!("starts with the agent {agent}, which still has {other}"));
        }
        self.scopes.remove(task.id());
        if task.spec.scope.is_empty() {
            return;
        }
        let is_running = |id: &TaskId| state.tasks.get(id).is_some_and(|task| task.phase == Phase::Running);
        self.scopes.retain(|id, _| self.jobs.contains_key(id) || is_running(id));
        if let Some((other, _)) = self.scopes.iter().find(|(_, scope)| scope.may_overlap(&task.spec.scope)) {
            report(
                Rule::ScopeOverlap,
                format!("starts beside {}, whose scope overlaps its own", quoted(other.as_str())),
            );
        }
        self.scopes.insert(task.id().clone(), task.spec.scope.clone());
    }
}

/// Checks that a starting task's dependencies are done, and that its attempt number is allowed.
fn check_readiness(state: &State, task: &Task, attempt: u32, report: &mut impl FnMut(Rule, String)) {
    if let Some(dependency) = task.spec.depends_on.iter().find(|dependency| !state.is_done(dependency)) {
        report(Rule::EarlyStart, format!("starts before {} is done", quoted(dependency.as_str())));
    }
    let (used, max) = (task.attempts_used, task.spec.max_attempts);
    if attempt > max {
        report(Rule::ExtraAttempt, format!("starts attempt {attempt}, but `max_attempts` is {max}"));
    } else if attempt <= used {
        report(Rule::ExtraAttempt, format!("starts attempt {attempt} again, though it was not handed back"));
    }
}

/// Checks that a gated task starts with an approval. An attempt that only runs checks needs none.
fn check_approval(task: &Task, approval: Option<&Digest>, job: &Job, report: &mut impl FnMut(Rule, String)) {
    if !task.spec.has_gate(Gate::Before) || !job.step().is_work() {
        return;
    }
    match &task.phase {
        Phase::Ready { grant: Some(grant) } if approval == Some(&grant.hash) => {}
        Phase::Ready { grant: Some(_) } => {
            report(Rule::UnapprovedStep, "starts with a hash that was not approved".into())
        }
        _ => report(Rule::UnapprovedStep, "is gated, and starts with no approval".into()),
    }
}
