//! Turns a goal's events into OpenTelemetry spans. A span has only ids, numbers and fixed words: never a title, a
//! command, a prompt or any output.

use std::io;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::host::otlp::Span;
use crate::model::{
    Attempt, Change, Digest, Event, ExitReason, GoalStatus, JobId, JobRecord, Spend, State, Step, StopReason, Task,
    TaskStatus, Timestamp,
};
use crate::store::Root;
use crate::store::log::Entry;

/// Builds the spans of one goal.
pub struct Trace<'a> {
    id: Digest,
    began: Timestamp,
    state: &'a State,
}

/// What the first event of a goal's log determines about its trace.
pub struct Beginning {
    /// The trace's id. It is derived from the log alone, so every process computes the same one.
    pub trace: Digest,
    /// The archived root of the goal that this one replaced.
    pub follows: Option<Root>,
    ts: Timestamp,
}

impl Beginning {
    /// `None` while there is no goal.
    pub fn of(root: &Root, log: impl Iterator<Item = io::Result<Entry>>) -> Option<Self> {
        let first = log.map_while(Result::ok).find_map(|entry| entry.event)?;
        let Change::GoalCreated(opening) = &first.change else { return None };
        let folder = opening.replaces.as_deref().and_then(|name| Path::new(name).file_name());
        Some(Self {
            // The time is included, since two machines may have goals with the same id.
            trace: Digest::of(format!("{} {}", opening.id, first.ts)),
            follows: folder.and_then(|folder| Root::at(&root.archive().join(folder)).ok()),
            ts: first.ts,
        })
    }
}

impl<'a> Trace<'a> {
    pub fn new(beginning: &Beginning, state: &'a State) -> Self {
        Self { id: beginning.trace.clone(), began: beginning.ts, state }
    }

    /// Whether the span for `event` must wait. A cancel is recorded before its jobs end, but the span needs their cost.
    pub fn awaits_jobs(&self, event: &Event) -> bool {
        matches!(event.change, Change::TaskCancelled { .. } | Change::GoalCancelled)
            && self.state.jobs.values().any(|job| job.stop == Some(StopReason::Cancelled))
    }

    /// The span that `event` ends, if it ends one. The event must already be applied to the state.
    pub fn ended_by(&self, event: &Event) -> Option<Span> {
        let task = event.task_id.as_ref().and_then(|id| self.state.tasks.get(id));
        match (&event.change, task) {
            (Change::JobEnded { job, .. }, Some(task)) => self.job_of_task(task, job),
            (Change::JobEnded { job, .. }, None) => self.job_of_goal(job),
            (Change::GoalAchieved | Change::GoalCancelled, _) => self.goal(event),
            (_, task) => self.attempt(task?, event),
        }
    }

    fn goal(&self, end: &Event) -> Option<Span> {
        let (_, status) = self.state.goal.status_history.last().filter(|(seq, _)| *seq == end.seq)?;
        let goal_attributes = [
            ("aos.outcome", json!(status)),
            ("aos.tasks.total", json!(self.state.counted_tasks())),
            ("aos.tasks.done", json!(self.state.count(TaskStatus::Done))),
            ("aos.cost.unpriced_jobs", json!(self.state.unpriced_jobs)),
        ];
        let mut span = self.span("goal", self.state.goal.id.as_str(), (self.began, end.ts), self.state.spent);
        span.attributes.extend(goal_attributes);
        Some(Span { parent: None, error: (*status != GoalStatus::Achieved).then(|| status.to_string()), ..span })
    }

    /// An attempt's span ends when its task first stops running, so it excludes any wait for a person's review.
    fn attempt(&self, task: &Task, end: &Event) -> Option<Span> {
        let attempt = task.attempts.iter().rfind(|attempt| attempt.seq < end.seq)?;
        let (_, status) =
            task.status_history.iter().find(|(seq, _)| *seq > attempt.seq).filter(|(seq, _)| *seq == end.seq)?;
        let (outcome, verified, error) = match &end.change {
            Change::TaskFailed { failure, .. } => (json!(status), None, Some(variant_name(failure.cause))),
            Change::TaskCompleted { verified } | Change::ReviewNeeded { verified } => {
                (json!(status), Some(verified), None)
            }
            Change::TaskReleased { .. } => (json!("stopped"), None, None),
            _ => (json!(status), None, None),
        };
        let stop = if let Change::TaskReleased { reason } = &end.change { Some(reason) } else { None };
        let mut span = self.span("attempt", task.id().as_str(), (attempt.started_at, end.ts), attempt.spend());
        span.attributes.extend(attempt_attributes(task, attempt));
        span.attributes.extend([
            ("aos.outcome", outcome),
            ("aos.verified", json!(verified)),
            ("aos.stop_reason", json!(stop)),
        ]);
        Some(Span { id: self.attempt_id(attempt), error, ..span })
    }

    fn job_of_task(&self, task: &Task, job: &JobId) -> Option<Span> {
        let (attempt, record) =
            task.attempts.iter().rev().find_map(|attempt| Some((attempt, find_record(&attempt.job_records, job)?)))?;
        let mut span = self.job(record, task.id().as_str(), &task.spec.at(attempt.seq).checks);
        span.attributes.extend(attempt_attributes(task, attempt));
        // A comparison that ends after its attempt belongs to the goal.
        let outlasts_attempt =
            record.step == Step::Comparison && attempt.ended_at.is_some_and(|end| end < record.outcome.ended_at);
        Some(if outlasts_attempt { span } else { Span { parent: Some(self.attempt_id(attempt)), ..span } })
    }

    /// The span of a planner job or of a criterion's check. Jobs that maintain the branch have none.
    fn job_of_goal(&self, job: &JobId) -> Option<Span> {
        let goal = &self.state.goal;
        if let Some(record) = find_record(&self.state.planning.job_records, job) {
            return Some(self.job(record, goal.id.as_str(), &[]));
        }
        let (id, record) =
            goal.criteria.iter().find_map(|(id, criterion)| Some((id, find_record(&criterion.job_records, job)?)))?;
        let criterion = goal.spec.success_criteria.iter().find(|criterion| criterion.id == *id);
        let mut span = self.job(record, id.as_str(), criterion.map_or(&[], |criterion| &criterion.checks));
        span.attributes.push(("aos.criterion.id", json!(id)));
        Some(span)
    }

    fn job(&self, record: &JobRecord, owner: &str, checks: &[String]) -> Span {
        let JobRecord { job, step, command, cli, started_at, outcome, .. } = record;
        let exit_kind = variant_name(&json!(outcome.exit_reason)["how"]);
        let code = if let ExitReason::Exited { code } = outcome.exit_reason { Some(code) } else { None };
        let position =
            checks.iter().position(|check| matches!(step, Step::Check | Step::Comparison) && check == command);
        let mut span = self.span(&variant_name(step), owner, (*started_at, outcome.ended_at), outcome.spend);
        span.attributes.extend([
            ("aos.job.id", json!(job)),
            ("aos.outcome", json!(exit_kind)),
            ("aos.check.number", json!(position.map(|position| position + 1))),
            ("aos.runtime", json!(cli.as_ref().map(|cli| cli.runtime))),
            ("gen_ai.response.model", json!(outcome.run_info.as_ref().and_then(|run_info| run_info.model.as_ref()))),
            ("process.exit.code", json!(code)),
        ]);
        let has_failed = !record.passed()
            && *step != Step::Comparison
            && !outcome.exit_reason.is_a_pause()
            && !matches!(outcome.exit_reason, ExitReason::Stopped | ExitReason::Asked { .. } | ExitReason::Released);
        let error = has_failed.then(|| if outcome.exit_reason.is_success() { "rejected".into() } else { exit_kind });
        Span { id: self.span_id(&format!("job {job}")), error, ..span }
    }

    /// A span with the common attributes. Its id and parent start as those of the goal's span, for the caller to
    /// replace.
    fn span(&self, kind: &str, owner: &str, (start, end): (Timestamp, Timestamp), spend: Spend) -> Span {
        let attributes = vec![
            ("aos.kind", json!(kind)),
            ("aos.goal.id", json!(self.state.goal.id)),
            ("aos.cost.usd", json!(spend.usd)),
            ("aos.cost.estimated", json!(spend.usd.map(|_| spend.estimated))),
            ("aos.cost.tokens", json!(spend.tokens)),
        ];
        let goal = self.span_id("goal");
        let name = format!("{kind} {owner}");
        Span { trace: self.id.clone(), id: goal.clone(), parent: Some(goal), name, start, end, attributes, error: None }
    }

    fn attempt_id(&self, attempt: &Attempt) -> Digest {
        self.span_id(&format!("attempt {}", attempt.seq))
    }

    fn span_id(&self, name: &str) -> Digest {
        Digest::of(format!("{} {name}", self.id))
    }
}

fn attempt_attributes(task: &Task, attempt: &Attempt) -> [(&'static str, Value); 3] {
    [("aos.task.id", json!(task.id())), ("aos.attempt", json!(attempt.number)), ("aos.agent.id", json!(attempt.agent))]
}

fn find_record<'a>(records: &'a [JobRecord], job: &JobId) -> Option<&'a JobRecord> {
    records.iter().rfind(|record| record.job == *job)
}

/// The name of an enum's variant, as the log spells it.
fn variant_name(variant: impl Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}
