//! What the project allows one goal in one transaction. It is all that the goal's engine knows of other goals.

use super::queue::{self, QueueWait};
use super::wallet::WalletShare;
use crate::model::{ProjectState, State, Timestamp};

/// The slots that the heartbeat gives a goal for one step. The default is for a goal that has the project to itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Turn {
    /// The most slots that the goal's jobs may take, including those that they have. `None` leaves it to `max_parallel`.
    pub slots: Option<usize>,
    /// The goal may finish the attempts that it has begun, but must then leave the user's folder to a more urgent goal.
    pub only_finishes: bool,
}

impl Turn {
    /// For a step that only records what has happened.
    pub const NO_SLOTS: Self = Self { slots: Some(0), only_finishes: false };
}

#[derive(Clone, Debug, Default)]
pub struct Share {
    pub turn: Turn,
    /// `None` if no limit of the wallet applies.
    pub wallet: Option<WalletShare>,
    pub others_have_jobs: bool,
    /// Another goal has work under way in the user's own folder.
    pub folder_is_taken: bool,
    /// Set while the goal is queued.
    pub queue_wait: Option<QueueWait>,
}

impl Share {
    pub fn of(project: &ProjectState, state: &State, turn: Turn, now: Timestamp) -> Self {
        let others = || project.goals.values().filter(|other| other.id != state.goal.id);
        let queued = project.goals.get(&state.goal.id).filter(|_| state.is_queued());
        Self {
            turn,
            wallet: WalletShare::of(project, state, now),
            others_have_jobs: others().any(|other| other.has_jobs),
            folder_is_taken: others().any(|other| other.occupies_folder),
            queue_wait: queued.map(|goal| queue::wait(project, goal, now)),
        }
    }

    /// Whether the project lets the goal have one more job.
    pub fn has_free_slot(&self, state: &State) -> bool {
        self.turn.slots.is_none_or(|slots| state.slots_used() < slots)
    }

    /// Whether the wallet has nothing left for the goal.
    pub fn wallet_is_empty(&self, state: &State) -> bool {
        self.wallet.is_some_and(|wallet| wallet.left(state, /* live */ 0) == 0)
    }

    /// Whether the goal has no job, and that may be because of the project. Such time does not count toward its budget.
    pub fn is_waiting_for_project(&self, state: &State) -> bool {
        state.jobs.is_empty() && (self.turn.slots.is_some() || self.others_have_jobs || self.wallet_is_empty(state))
    }
}
