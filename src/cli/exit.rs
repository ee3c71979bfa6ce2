//! Exit codes.

use std::process::ExitCode;

use crate::heartbeat::ExitWhen;
use crate::model::{GoalStatus, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Error = 1,
    /// Wrong usage, as clap also reports it. `validate` gives this for a missing folder, as AOS-1's validator does.
    Usage = 2,
    NeedsPerson = 3,
    FailedOrCancelled = 4,
}

impl Exit {
    pub fn for_goal(state: &State) -> Self {
        match state.goal.status {
            GoalStatus::Achieved => Self::Success,
            GoalStatus::Failed | GoalStatus::Cancelled => Self::FailedOrCancelled,
            GoalStatus::Blocked => Self::NeedsPerson,
            GoalStatus::Draft | GoalStatus::Active if state.paused => Self::NeedsPerson,
            GoalStatus::Draft | GoalStatus::Active => Self::Success,
        }
    }

    /// The exit code of `aos run`. A run that was stopped early must not look successful to `aos run && ./release`. A
    /// service always exits with 0, since its manager would restart it after any other code.
    pub fn after_run(state: &State, exit_when: ExitWhen) -> Self {
        match Self::for_goal(state) {
            _ if exit_when == ExitWhen::Never => Self::Success,
            Self::Success if !state.has_ended() => Self::NeedsPerson,
            exit => exit,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
