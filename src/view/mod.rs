//! The one read model that every front end shows. Its text is raw: a front end makes it safe for its own medium.

mod branch;
mod brief;
mod briefing;
mod diagram;
mod event_search;
mod events;
mod follow;
mod foreign_root;
mod frame;
mod memory_search;
mod meter;
mod outline;
mod overview;
mod report;
mod running;
mod sessions;
mod subscription;
pub mod tasks;
mod trace;

pub use branch::{BranchView, Diff, patch, worktrees};
pub use brief::{USUAL_BRIEF_BYTES, brief, ready_tasks};
pub use briefing::{Briefing, inherited_keys};
pub use diagram::{Diagram, Node};
pub use event_search::EventQuery;
pub use events::{EventLine, Tone};
pub use follow::Follower;
pub use frame::Frame;
pub use memory_search::{Memory, Recall, Source};
pub use meter::Meter;
pub use outline::OutlineLine;
pub use overview::{HeartbeatView, Overview, Waiting, task_counts};
pub use report::{Proof, Report, TaskReport};
pub use running::Running;
pub use sessions::{AgentNode, NodeState, Observer, Sessions, sessions, sessions_again};
pub use subscription::WindowView;
pub use tasks::detail::{AttemptView, JobView, TaskDetail, jobs_of};
pub use tasks::list::{Row, SelectedTask, TaskList};
pub use tasks::mark::Mark;
pub use tasks::output::Output;
pub use tasks::panel::TaskPanel;
pub use trace::{Beginning, Trace};

use anyhow::Result;
use serde_json::{Value, json};

use crate::engine::{JobStatus, Observed};
use crate::job::{ClaimStatus, JobFiles};
use crate::model::{Proposal, State, records, to_json};
use crate::plan;
use crate::store::{Root, Snapshot, lock};

/// AOS-1's `/api/state` gives this many.
const RECENT_EVENTS: usize = 200;

/// The jobs as their files show them now. Unlike the heartbeat's look, this one touches nothing.
pub fn peek(root: &Root, state: &State) -> Observed {
    let job_status = |files: JobFiles| match files.life() {
        Ok(ClaimStatus::Over(outcome)) => JobStatus::Over(outcome),
        Ok(ClaimStatus::Alive) => JobStatus::Alive(files.latest_report().spend),
        Ok(ClaimStatus::Lost) => JobStatus::Over(Box::new(crate::model::Outcome {
            spend: files.latest_report().spend,
            ..Default::default()
        })),
        Ok(ClaimStatus::NotBegun) | Err(_) => JobStatus::NotBegun,
    };
    Observed {
        jobs: state.jobs.keys().map(|id| (id.clone(), job_status(JobFiles::new(root, id)))).collect(),
        attended: lock::heartbeat_is_running(root),
        ..Observed::default()
    }
}

/// The tasks that wait for approval, with every key that they set.
pub fn proposed_plan(state: &State) -> Option<String> {
    let text = |proposal: &Proposal| {
        let by = proposal.by.as_ref().map_or("the planner".into(), |task| format!("the agent of {task}"));
        let meets = proposal
            .tasks
            .iter()
            .filter_map(|task| Some(format!("# {} meets the criterion {}\n", task.id, task.planned_for.as_ref()?)));
        format!("# From {by}\n{}{}", meets.collect::<String>(), plan::tasks_as_toml(&proposal.tasks))
    };
    state.proposals.iter().filter(|_| !state.has_ended()).map(text).reduce(|all, next| format!("{all}\n{next}"))
}

/// The shape of AOS-1's `GET /api/state`, with the overview beside it.
pub fn api_state(root: &Root, snapshot: &Snapshot, overview: &Overview) -> Result<Value> {
    let state = snapshot.state();
    let mut heartbeat = snapshot.beat.as_ref().map_or_else(|| json!({}), |beat| records::flattened(to_json(beat)));
    for (key, value) in to_json(&overview.heartbeat).as_object().into_iter().flatten() {
        heartbeat[key] = value.clone();
    }
    let events = snapshot.replay.recent(RECENT_EVENTS, |_| true)?;
    let mut tasks: Vec<Value> = state.tasks.values().map(|task| records::task(state, task)).collect();
    let mut agents: Vec<Value> = state.agents.values().map(records::agent).collect();
    if let Some(written) = foreign_root::AsWritten::of(root, snapshot) {
        tasks.iter_mut().for_each(|task| written.restore_task(task));
        agents.iter_mut().for_each(|agent| written.restore_agent(agent));
    }
    Ok(json!({
        "goal": records::goal(state),
        "tasks": tasks,
        "agents": agents,
        "heartbeat": heartbeat,
        "events": events.into_iter().map(|entry| entry.json).collect::<Vec<_>>(),
        "server_time": overview.as_of,
        "mode": "command",
        "overview": overview,
    }))
}
