//! One transaction in the making.

use std::fmt;

use crate::model::text::{excerpt, nearest};
use crate::model::{Actor, Change, Digest, Event, FieldPath, JobId, Now, Problem, State, Task, TaskId};

/// Each event is applied as it is emitted, so that later decisions see it and one sync serves them all.
/// Whoever holds the turn must write its events before acting on the state, or else throw the state away.
pub struct Turn<'a> {
    state: &'a mut State,
    pub now: Now,
    events: &'a mut Vec<Event>,
}

impl<'a> Turn<'a> {
    pub fn new(state: &'a mut State, events: &'a mut Vec<Event>, now: Now) -> Self {
        state.refresh();
        Self { state, now, events }
    }

    pub fn state(&self) -> &State {
        self.state
    }

    pub(super) fn emit(&mut self, change: Change) {
        self.emit_as(Actor::Orchestrator, None, change);
    }

    pub(super) fn emit_for(&mut self, task: &TaskId, change: Change) {
        self.emit_as(Actor::Orchestrator, Some(task), change);
    }

    pub(super) fn emit_as(&mut self, actor: Actor, task: Option<&TaskId>, change: Change) {
        let event = Event { ts: self.now.wall, seq: self.state.seq + 1, actor, task_id: task.cloned(), change };
        self.state.apply(&event);
        self.events.push(event);
    }

    /// Tells the person about something that needs no decision.
    pub fn notice(&mut self, text: String) {
        self.emit(Change::Notice { text });
    }

    /// Follows a run of changes to the graph.
    pub(super) fn refresh(&mut self) {
        self.state.refresh();
    }

    /// For the job that the next event starts. The suffix tells it from any job of another log.
    pub(super) fn next_job_id(&self) -> JobId {
        let origin = Digest::of(format!("{} {} {}", self.state.goal.id, self.now.wall, self.now.awake.awake_ms));
        format!("{}-{}", self.state.seq + 1, &origin.short()[..6]).into()
    }
}

/// Why a request changed nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal(pub Vec<Problem>);

impl Refusal {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self(vec![Problem::new(FieldPath::default(), message, hint)])
    }

    pub(super) fn unless_empty(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }

    /// The task, or a refusal that suggests the near name.
    pub fn unless_known<'a>(state: &'a State, id: &TaskId) -> Result<&'a Task, Self> {
        state.tasks.get(id).ok_or_else(|| {
            let meant = nearest(id.as_str(), state.tasks.keys().map(TaskId::as_str));
            let hint =
                meant.map_or("`aos status --all` lists the tasks".into(), |id| format!("did you mean \"{id}\"?"));
            Self::new(format!("there is no task \"{}\"", excerpt(id.as_str(), 80)), hint)
        })
    }

    pub(super) fn if_ended(state: &State) -> Result<(), Self> {
        if state.has_ended() {
            let hint = "`aos apply FILE` starts a new goal, in which finished tasks stay done";
            return Err(Self::new(format!("the goal has ended: it is {}", state.goal.status), hint));
        }
        Ok(())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problems: Vec<String> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&problems.join("\n\nerror: "))
    }
}

impl std::error::Error for Refusal {}
