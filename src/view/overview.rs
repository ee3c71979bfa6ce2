//! The whole goal at a glance: progress, spend, liveness, what runs, why the rest waits, and what needs a person.

use std::time::Duration;

use serde::Serialize;

use super::{BranchView, Meter, Running, WindowView};
use crate::engine::{self, Need, Observed, Wait};
use crate::model::text::{excerpt, grouped, listed, span};
use crate::model::{
    AgentId, Beat, BeatStatus, GoalStatus, Liveness, Notice, Now, ProviderError, Question, Remedy, Runtime, Spend,
    State, Task, TaskId, TaskStatus, Timestamp,
};
use crate::store::{Root, drafts};

#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    pub as_of: Timestamp,
    pub title: String,
    pub status: GoalStatus,
    pub paused: bool,
    /// Cancelled tasks do not count.
    pub tasks: usize,
    pub done: usize,
    pub unverified: Vec<TaskId>,
    pub cancelled: usize,
    pub criteria: Vec<CriterionView>,
    pub budget: Vec<Meter>,
    pub usage_windows: Vec<WindowView>,
    pub heartbeat: HeartbeatView,
    pub branch: Option<BranchView>,
    pub needs: Vec<Need>,
    /// In full. Each is among the needs too.
    pub questions: Vec<Asked>,
    pub holds: Vec<Held>,
    pub running: Vec<Running>,
    pub waiting: Vec<Waiting>,
    pub setbacks: Vec<Setback>,
    pub notices: Vec<Notice>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CriterionView {
    pub text: String,
    pub met: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Asked {
    pub task: TaskId,
    #[serde(flatten)]
    pub question: Question,
}

/// A runtime that gets no work for now.
#[derive(Clone, Debug, Serialize)]
pub struct Held {
    pub runtime: Runtime,
    #[serde(flatten)]
    pub obstacle: ProviderError,
    pub text: String,
    /// Those that it leaves with nothing to run.
    pub agents: Vec<AgentId>,
}

/// Something that went wrong, and is over.
#[derive(Clone, Debug, Serialize)]
pub struct Setback {
    /// A runtime, or a task.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct HeartbeatView {
    pub seq: u64,
    pub status: BeatStatus,
    pub liveness: Liveness,
    pub age_s: Option<f64>,
    pub pid: Option<u32>,
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    pub task: TaskId,
    pub status: TaskStatus,
    pub reason: String,
    #[serde(rename = "command")]
    pub remedy: Option<Remedy>,
}

impl Overview {
    pub fn of(root: &Root, state: &State, beat: Option<&Beat>, now: Now) -> Self {
        let mut overview = Self::given(root, state, &super::peek(root, state), beat, now);
        let uncharged = drafts::all(root).into_iter().filter(|draft| !state.drafts.contains_key(&draft.job));
        if let Some(spend) = uncharged.map(|draft| draft.spend).reduce(Spend::plus) {
            overview.warnings.push(format!("the next plan that is applied is charged for `aos plan` ({spend})"));
        }
        overview
    }

    pub(super) fn given(root: &Root, state: &State, seen: &Observed, beat: Option<&Beat>, now: Now) -> Self {
        let heartbeat = HeartbeatView::of(beat, seen.attended, now);
        let (cancelled, goal) = (state.count(TaskStatus::Cancelled), &state.goal);
        let unverified = state.tasks.values().filter(|task| task.is_done() && !task.is_verified());
        let held = |(runtime, obstacle): (&Runtime, &ProviderError)| {
            Held {
            runtime: *runtime,
            obstacle: obstacle.clone(),
            text: engine::describe_cooldown(*runtime, obstacle),
            agents: (state.agents.values().filter(|agent| agent.current_task.is_none()))
                .filter(|agent| matches!(engine::cooldown_of(state, &agent.spec), Some(Wait::Cooldown(held, _)) if held == *runtime))
                .map(|agent| agent.spec.id.clone())
                .collect(),
        }
        };
        let nearly_spent =
            state.warned.iter().filter(|(limit, _)| !state.has_ended() && !state.exceeded.contains(limit));
        let criteria = goal.spec.success_criteria.iter();
        let running = Running::all(root, state, seen);
        Self {
            as_of: now.wall,
            title: goal.spec.title.clone(),
            status: goal.status,
            paused: state.paused && !state.has_ended(),
            tasks: state.counted_tasks(),
            done: state.count(TaskStatus::Done),
            unverified: unverified.map(|task| task.id().clone()).collect(),
            cancelled,
            criteria: criteria.map(|c| CriterionView { text: c.text.clone(), met: goal.is_met(&c.id) }).collect(),
            budget: Meter::all(state, seen, now),
            usage_windows: WindowView::all(state, &running, now.wall),
            heartbeat,
            branch: BranchView::of(state),
            needs: engine::needs(state, engine::budget_time(state, seen, now)),
            questions: engine::attempt::questions::open(state)
                .map(|(task, question)| Asked { task: task.clone(), question })
                .collect(),
            holds: state.cooldowns.iter().filter(|_| !state.has_ended()).map(held).collect(),
            running,
            waiting: Waiting::all(state, seen, now),
            setbacks: Setback::all(state),
            notices: state.notices.iter().cloned().collect(),
            warnings: nearly_spent.map(|(_, warning)| warning.clone()).chain(state.config.warnings()).collect(),
        }
    }
}

impl Setback {
    fn all(state: &State) -> Vec<Self> {
        let holds = state.cooldown_totals.iter().filter(|(_, held)| held.times > 0).map(|(runtime, held)| {
            let often = if held.times == 1 { "once".into() } else { format!("{} times", held.times) };
            let (time, causes) =
                (span(Duration::from_millis(held.total_ms)), held.causes.iter().map(|cause| cause.noun()));
            Self { name: runtime.to_string(), text: format!("held {often}, for {time}, by {}", listed(causes)) }
        });
        let tasks = state.tasks.values().filter(|task| task.is_done()).filter_map(|task| {
            let reason = excerpt(&task.last_failure.as_ref()?.reason, 200);
            let text = match task.attempts_used {
                0 | 1 => format!("failed at first: {reason}"),
                attempts => format!("took {attempts} attempts: {reason}"),
            };
            Some(Self { name: task.id().to_string(), text })
        });
        holds.chain(tasks).collect()
    }
}

impl HeartbeatView {
    fn of(beat: Option<&Beat>, lock_is_held: bool, now: Now) -> Self {
        let status = beat.map_or(BeatStatus::Stopped, |beat| beat.status);
        let pid = beat.and_then(|beat| beat.pid);
        let by_age = beat.map_or(Liveness::Dead, |beat| beat.liveness_at(now.wall));
        Self {
            seq: beat.map_or(0, |beat| beat.seq),
            status,
            // A free lock proves a death long before the beat's age does.
            liveness: if pid.is_some() && !lock_is_held { Liveness::Dead } else { by_age },
            age_s: beat.map(|beat| beat.age_s(now.wall)),
            pid: pid.filter(|_| lock_is_held),
            last_error: beat.and_then(|beat| beat.last_error.clone()),
        }
    }
}

impl Waiting {
    pub fn of(state: &State, seen: &Observed, task: &Task, now: Now) -> Option<Self> {
        // The wait before a retry runs on while the goal's clock stands still.
        let now = if task.status() == TaskStatus::Failed { now } else { engine::budget_time(state, seen, now) };
        let (wait, id) = (engine::why_waiting(state, seen, task, now)?, task.id());
        Some(Self {
            task: id.clone(),
            status: task.status(),
            reason: wait.to_string(),
            remedy: wait.remedy(state, id, now),
        })
    }

    /// Those nearest to running come first.
    fn all(state: &State, seen: &Observed, now: Now) -> Vec<Self> {
        let mut waiting: Vec<Self> = state.tasks.values().filter_map(|task| Self::of(state, seen, task, now)).collect();
        waiting.sort_by_key(|task| task.status == TaskStatus::Pending);
        waiting
    }
}

/// Such as "3 of 4 done, 1 cancelled". A cancelled task is not among the four.
pub fn task_counts(state: &State) -> String {
    let [done, tasks] = [state.count(TaskStatus::Done), state.counted_tasks()].map(|count| grouped(count as u64));
    match state.count(TaskStatus::Cancelled) {
        0 => format!("{done} of {tasks} done"),
        cancelled => format!("{done} of {tasks} done, {} cancelled", grouped(cancelled as u64)),
    }
}
