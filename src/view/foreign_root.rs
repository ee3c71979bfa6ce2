//! Adopting another tool's root counts its running attempts as lost. While we only look, they stand as written.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use crate::model::{InputFile, TaskStatus};
use crate::store::source::Source;
use crate::store::{Root, Snapshot};

/// The records in the files, by id.
pub struct AsWritten {
    tasks: HashMap<String, Value>,
    agents: HashMap<String, Value>,
}

impl AsWritten {
    /// `None` once the log is ours.
    pub fn of(root: &Root, snapshot: &Snapshot) -> Option<Self> {
        let records = |file: InputFile| {
            let document = Source::read(&root.input(file), file.name()).and_then(|source| source.json());
            let list = if let Ok(Value::Array(list)) = document { list } else { Vec::new() };
            list.into_iter().filter_map(|record| Some((record["id"].as_str()?.to_owned(), record))).collect()
        };
        let is_theirs = snapshot.replay.position().head.is_none();
        is_theirs.then(|| Self { tasks: records(InputFile::Tasks), agents: records(InputFile::Agents) })
    }

    /// The task's status, if the other tool has it in hand.
    pub fn in_hand(&self, task: &str) -> Option<TaskStatus> {
        let status = TaskStatus::deserialize(&self.tasks.get(task)?["status"]).ok()?;
        matches!(status, TaskStatus::Ready | TaskStatus::Running | TaskStatus::Stalled).then_some(status)
    }

    pub fn restore_task(&self, record: &mut Value) {
        if let Some(status) = record["id"].as_str().and_then(|id| self.in_hand(id)) {
            record["status"] = status.to_string().into();
        }
    }

    pub fn restore_agent(&self, record: &mut Value) {
        let Some(written) = record["id"].as_str().and_then(|id| self.agents.get(id)) else { return };
        for field in ["status", "current_task", "last_event_at"].into_iter().filter(|name| written[name].is_string()) {
            record[field] = written[field].clone();
        }
    }
}
