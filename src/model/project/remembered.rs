//! Something from one goal that the agents of other goals are told.

use serde::{Deserialize, Serialize};

use crate::model::{GoalId, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    pub ts: Timestamp,
    /// The goal that it comes from, by the id that names that goal's branch.
    pub goal: GoalId,
    /// Whole sentences, which say who said or did what.
    pub text: String,
}
