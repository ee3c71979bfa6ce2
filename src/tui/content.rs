//! The data that one drawing of the screen shows. `aos top --json` prints it.

use serde::Serialize;

use super::cursor::Pane;
use crate::model::GoalId;
use crate::view::{Output, SelectedTask, Sessions, TaskList};

/// At least one of the two fields is set.
#[derive(Default, Serialize)]
pub struct Content {
    #[serde(flatten)]
    pub goal: Option<GoalContent>,
    /// Missing until a hook has reported.
    pub sessions: Option<Sessions>,
}

#[derive(Serialize)]
pub struct GoalContent {
    #[serde(flatten)]
    pub tasks: TaskList,
    /// The selected task's latest job.
    #[serde(rename = "spotlight")]
    pub selected_job: Option<SelectedTask>,
    pub output: Option<Output>,
    /// The log that the events came from, and how far it was read.
    #[serde(skip)]
    pub read_to: (GoalId, u64),
}

impl Content {
    /// The panes to show, from the top. With a goal, the sessions get a pane only while there are some.
    pub fn panes(&self) -> Vec<Pane> {
        let has_sessions = self.sessions.as_ref().is_some_and(|it| !it.projects.is_empty() || !it.problems.is_empty());
        match (&self.goal, has_sessions) {
            (None, _) => vec![Pane::Sessions],
            (Some(_), true) => vec![Pane::Tasks, Pane::Sessions, Pane::Output, Pane::Events],
            (Some(_), false) => vec![Pane::Tasks, Pane::Output, Pane::Events],
        }
    }
}
