//! What a goal remembers for its agents: notes, and what a person was asked and decided.

use serde::{Deserialize, Serialize};

use crate::model::{AgentId, TaskId, Timestamp, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// The `seq` that recorded it.
    pub id: u64,
    pub ts: Timestamp,
    pub task: Option<TaskId>,
    pub text: String,
    /// `None` if a person wrote the note.
    pub author: Option<AgentId>,
    /// A pinned note is also given to the agents of later goals.
    pub pinned: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub recommended: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub ts: Timestamp,
    pub task: TaskId,
    pub question: String,
    pub answer: String,
}
