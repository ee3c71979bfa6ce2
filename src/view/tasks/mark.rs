//! A task's status as one symbol and a word or two.

use serde::Serialize;

use crate::model::{Phase, State, Task};

/// The marks are ordered from the most urgent to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    NeedsApproval,
    NeedsAnswer,
    Failed,
    Running,
    Retrying,
    Ready,
    Waiting,
    Unverified,
    Verified,
    Proven,
    Cancelled,
}

impl Mark {
    pub fn of(state: &State, task: &Task) -> Self {
        match task.phase {
            Phase::Done { .. } if task.is_proven() => Self::Proven,
            Phase::Done { verified: true } => Self::Verified,
            Phase::Done { verified: false } => Self::Unverified,
            Phase::Cancelled { .. } => Self::Cancelled,
            Phase::Failed { retry_at: None } => Self::Failed,
            Phase::Running => Self::Running,
            _ if state.has_ended() => Self::Waiting,
            Phase::Failed { retry_at: Some(_) } => Self::Retrying,
            Phase::NeedsReview { .. } => Self::NeedsApproval,
            Phase::Ready { .. } if task.awaits_approval_to_start() => Self::NeedsApproval,
            Phase::Ready { .. } => Self::Ready,
            Phase::Pending if crate::engine::attempt::questions::open_question(state, task).is_some() => {
                Self::NeedsAnswer
            }
            Phase::Pending => Self::Waiting,
        }
    }

    pub fn symbol(self) -> &'static str {
        self.symbol_and_words().0
    }

    pub fn words(self) -> &'static str {
        self.symbol_and_words().1
    }

    fn symbol_and_words(self) -> (&'static str, &'static str) {
        match self {
            Self::NeedsApproval => ("◆", "needs approval"),
            Self::NeedsAnswer => ("?", "needs an answer"),
            Self::Failed => ("✗", "failed"),
            Self::Running => ("▸", "running"),
            Self::Retrying => ("↻", "to be retried"),
            Self::Ready => ("○", "ready"),
            Self::Waiting => ("·", "waiting"),
            Self::Unverified => ("≈", "unverified"),
            Self::Verified => ("✓", "verified"),
            Self::Proven => ("★", "proven"),
            Self::Cancelled => ("⊘", "cancelled"),
        }
    }
}
