//! Checks the behaviour in another tool's log, from AOS-1's event types alone.
//!
//! Such a log does not record a task's definition when it ran, so the present `tasks.json` is used. That is a guess,
//! which is why these rules only warn by default.

use crate::conformance::documents::{Document, Documents, TaskFacts};
use crate::conformance::findings::quoted;
use crate::conformance::{Findings, Rule, Severity, StateFile};

/// What the log has shown of one task so far.
#[derive(Clone, Default)]
struct Progress {
    starts: u32,
    is_running: bool,
    is_done: bool,
    is_approved: bool,
    /// The line and task of the first start that needed this task before the log showed any work on it. Such a start
    /// was too early only if work on this task follows, since it may have been done before the log began.
    first_needed_by: Option<(usize, usize)>,
}

/// Follows each task through the log. Tasks are named by their position in `tasks.json`.
pub struct ForeignBehaviour<'a> {
    file: StateFile,
    severity: Severity,
    tasks: Option<&'a Document<TaskFacts>>,
    progress: Vec<Progress>,
    /// "achieved" or "cancelled", once the log has said so.
    ended_as: Option<&'static str>,
}

impl<'a> ForeignBehaviour<'a> {
    pub fn new(file: StateFile, documents: &'a Documents, strict: bool) -> Self {
        let tasks = documents.tasks.as_ref();
        let progress = vec![Progress::default(); tasks.map_or(0, |tasks| tasks.records.len())];
        let severity = if strict { Severity::Failure } else { Severity::Warning };
        Self { file, severity, tasks, progress, ended_as: None }
    }

    /// Checks an event about the goal. Lines that aos wrote are tracked but not reported, since they have exact rules
    /// of their own.
    pub fn check_goal_event(&mut self, line: usize, aos1_type: &str, is_chained: bool, findings: &mut Findings) {
        // A new goal starts afresh, and `goal.blocked` changes nothing here.
        let ended_as = match aos1_type {
            "goal.achieved" => Some("achieved"),
            "goal.cancelled" => Some("cancelled"),
            "goal.created" => None,
            "goal.blocked" => self.ended_as,
            _ => return,
        };
        let changes_status = aos1_type == "goal.blocked" || ended_as.is_some_and(|now| Some(now) != self.ended_as);
        if let Some(before) = self.ended_as
            && changes_status
            && !is_chained
        {
            let message = || format!("the goal's status changes, though the goal is {before}");
            findings.add_as(self.severity, Rule::WorkAfterEnd, || self.file.fault_at(line, message()));
        }
        self.ended_as = ended_as;
    }

    /// Checks an event about a task. `task` is a position in `tasks.json`.
    pub fn check_task_event(
        &mut self,
        line: usize,
        aos1_type: &str,
        task: usize,
        is_chained: bool,
        findings: &mut Findings,
    ) {
        if matches!(aos1_type, "task.started" | "task.completed")
            && let Some((line, waiting)) = self.progress[task].first_needed_by.take()
        {
            self.report_early(line, waiting, task, findings);
        }
        if aos1_type == "task.started" && !is_chained {
            self.check_start(line, task, findings);
        }
        let progress = &mut self.progress[task];
        match aos1_type {
            "task.started" => {
                progress.starts = progress.starts.saturating_add(1);
                progress.is_running = true;
                progress.is_done = false;
                progress.is_approved = false;
            }
            "task.completed" => {
                progress.is_running = false;
                progress.is_done = true;
            }
            "task.failed" | "task.stalled" | "task.retried" => progress.is_running = false,
            // The task was put back without a failure, so the attempt is not counted toward `max_attempts`.
            "task.ready" if progress.is_running => {
                progress.is_running = false;
                progress.starts -= 1;
            }
            _ if aos1_type.starts_with("human.") => progress.is_approved = true,
            _ => self.check_goal_event(line, aos1_type, is_chained, findings),
        }
    }

    fn check_start(&mut self, line: usize, task: usize, findings: &mut Findings) {
        let Some(tasks) = self.tasks else { return };
        let (facts, progress) = (&tasks.records[task].1, &self.progress[task]);
        if let Some(status) = self.ended_as {
            self.report(Rule::WorkAfterEnd, line, task, findings, || format!("starts, though the goal is {status}"));
        }
        if progress.is_running {
            let what = || "starts while its last attempt is still under way".into();
            self.report(Rule::DoubleAttempt, line, task, findings, what);
        }
        if let Some(max) = facts.max_attempts.filter(|max| f64::from(progress.starts) >= *max) {
            let what = || format!("starts attempt {}, but `max_attempts` is {max}", u64::from(progress.starts) + 1);
            self.report(Rule::ExtraAttempt, line, task, findings, what);
        }
        if facts.is_gated && !progress.is_approved {
            let what = || "is gated, and starts with no `human.*` event for it".into();
            self.report(Rule::UnapprovedStep, line, task, findings, what);
        }
        for dependency in facts.depends_on.iter().flatten().filter_map(|id| tasks.positions.get(id).copied()) {
            let progress = &mut self.progress[dependency];
            if progress.is_done {
                continue;
            }
            if progress.starts > 0 || !tasks.records[dependency].1.is_done {
                return self.report_early(line, task, dependency, findings);
            }
            progress.first_needed_by.get_or_insert((line, task));
        }
    }

    fn id(&self, task: usize) -> String {
        quoted(self.tasks.and_then(|tasks| tasks.records[task].0.id.as_deref()).unwrap_or_default())
    }

    fn report_early(&self, line: usize, task: usize, dependency: usize, findings: &mut Findings) {
        self.report(Rule::EarlyStart, line, task, findings, || {
            format!("starts before {} is done", self.id(dependency))
        });
    }

    fn report(&self, rule: Rule, line: usize, task: usize, findings: &mut Findings, what: impl FnOnce() -> String) {
        findings.add_as(self.severity, rule, || self.file.fault_at(line, format!("task {} {}", self.id(task), what())));
    }
}
