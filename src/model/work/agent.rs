//! An agent: a named seat that holds one task at a time.

use serde::{Deserialize, Serialize};

use crate::model::{AgentId, History, Object, RuntimeSettings, TaskId, Timestamp, is_default};

/// The part of an agent that people write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentSpec {
    pub id: AgentId,
    pub role: String,
    #[serde(skip_serializing_if = "is_default")]
    pub capabilities: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub can_delegate: bool,
    /// Takes the place of the config's agent.
    #[serde(skip_serializing_if = "is_default")]
    pub command: Option<String>,
    #[serde(flatten)]
    pub runtime_settings: RuntimeSettings,
    /// A session that a person drives. It claims its tasks, and is never started by us.
    #[serde(skip_serializing_if = "is_default")]
    pub guest: bool,
    /// Added by us because there was no roster, or for a claim.
    #[serde(skip_serializing_if = "is_default")]
    pub auto: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Object,
}

impl AgentSpec {
    pub fn worker(id: AgentId) -> Self {
        Self { id, role: "worker".into(), ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentStatus {
    #[default]
    Idle,
    Running,
    /// These two say how its last attempt ended. It can take work all the same.
    Errored,
    Stalled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub spec: History<AgentSpec>,
    pub status: AgentStatus,
    pub current_task: Option<TaskId>,
    pub last_event_at: Option<String>,
    pub created_seq: u64,
    /// The same for all that one transaction added.
    pub created_at: Timestamp,
    pub rev: u64,
}
