//! The JSON that AOS-1 defines for `GET /api/state`, with our overview added.

use anyhow::Result;
use serde_json::{Value, json};

use super::Overview;
use super::live::foreign_root;
use crate::model::{records, to_json};
use crate::store::{Root, Snapshot};

/// How many of the latest events the response has. AOS-1 sets this number.
const RECENT_EVENTS: usize = 200;

pub fn api_state(root: &Root, snapshot: &Snapshot, overview: &Overview) -> Result<Value> {
    let state = snapshot.state();
    let mut heartbeat = snapshot.beat.as_ref().map_or_else(|| json!({}), |beat| records::flattened(to_json(beat)));
    for (key, value) in to_json(&overview.heartbeat).as_object().into_iter().flatten() {
        heartbeat[key] = value.clone();
    }
    let events = snapshot.replay.recent(RECENT_EVENTS, |_| true)?;
    let mut tasks: Vec<Value> = state.tasks.values().map(|task| records::task(state, task)).collect();
    let mut agents: Vec<Value> = state.agents.values().map(records::agent).collect();
    if let Some(foreign) = foreign_root::ForeignRecords::of(root, snapshot) {
        for task in &mut tasks {
            foreign.restore_task(task);
        }
        for agent in &mut agents {
            foreign.restore_agent(agent);
        }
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
