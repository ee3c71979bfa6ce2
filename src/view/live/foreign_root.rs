//! Shows a root that another AOS-1 tool is running. Adopting such a root counts its running attempts as lost, so while
//! aos only looks at it, the statuses in its files are shown instead.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use crate::model::{InputFile, TaskStatus};
use crate::store::source::Source;
use crate::store::{Root, Snapshot};

/// The records in the other tool's files, by id.
pub struct ForeignRecords {
    tasks: HashMap<String, Value>,
    agents: HashMap<String, Value>,
}

impl ForeignRecords {
    /// Reads the other tool's records. Returns `None` once aos has written to the log, since the root is then ours.
    pub fn of(root: &Root, snapshot: &Snapshot) -> Option<Self> {
        let records = |file: InputFile| {
            let document = Source::read(&root.input(file), file.name()).and_then(|source| source.json());
            let list = if let Ok(Value::Array(list)) = document { list } else { Vec::new() };
            list.into_iter().filter_map(|record| Some((record["id"].as_str()?.to_owned(), record))).collect()
        };
        let has_our_events = snapshot.replay.position().head.is_some();
        if has_our_events {
            return None;
        }
        Some(Self { tasks: records(InputFile::Tasks), agents: records(InputFile::Agents) })
    }

    /// The task's status in the file, if the other tool has queued or started it.
    pub fn active_status(&self, task: &str) -> Option<TaskStatus> {
        let status = TaskStatus::deserialize(&self.tasks.get(task)?["status"]).ok()?;
        matches!(status, TaskStatus::Ready | TaskStatus::Running | TaskStatus::Stalled).then_some(status)
    }

    /// Replaces the status in our `record` of a task with the active status that the other tool wrote.
    pub fn restore_task(&self, record: &mut Value) {
        if let Some(status) = record["id"].as_str().and_then(|id| self.active_status(id)) {
            record["status"] = status.to_string().into();
        }
    }

    /// Replaces the live fields in our `record` of an agent with those that the other tool wrote.
    pub fn restore_agent(&self, record: &mut Value) {
        let Some(foreign) = record["id"].as_str().and_then(|id| self.agents.get(id)) else { return };
        for field in ["status", "current_task", "last_event_at"].into_iter().filter(|name| foreign[name].is_string()) {
            record[field] = foreign[field].clone();
        }
    }
}
