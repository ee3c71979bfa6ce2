//! What happens next. The engine is handed all that it knows, the time included, and answers with events.
//! It touches no file, process or clock.

pub mod adopt;
mod allowance;
pub mod branch;
pub mod budget;
pub mod claims;
mod clock;
mod criteria;
mod define;
mod dispatch;
pub mod edits;
pub mod gate;
pub mod held;
pub mod holds;
pub mod merging;
mod needs;
pub mod notes;
mod notify;
mod observed;
pub mod plan;
pub mod planner;
pub mod proposals;
pub mod questions;
mod reap;
mod refusal;
pub mod requests;
pub mod review;
mod rework;
mod rules;
mod seats;
mod task_budget;
#[cfg(test)]
mod tests;
mod three_way;
mod tick;
mod turn;
mod verify;
mod wait;

pub use clock::budget_time;
pub use needs::{Need, needs};
pub use notify::{Tidings, has_work, notify};
pub use observed::{Observed, Sighting};
pub use refusal::Refusal;
pub use seats::{cast, drivers_for, hold_on, is_only_in_pods};
pub use tick::{advance, collect, error_backoff, leave, next_deadline, report_absence, settle, skip, tick};
pub use turn::Turn;
pub use wait::{Wait, wait};
