//! What happens next. The engine is handed all that it knows, the time included, and answers with events.
//! It touches no file, process or clock.

pub mod adopt;
pub mod budget;
mod clock;
mod criteria;
mod define;
mod dispatch;
pub mod edits;
pub mod gate;
mod merge;
mod needs;
mod notify;
mod observed;
pub mod plan;
mod reap;
pub mod requests;
mod rules;
#[cfg(test)]
mod tests;
mod tick;
mod turn;
mod verify;
mod wait;

pub use clock::budget_time;
pub use dispatch::commands_for;
pub use needs::{Need, needs};
pub use notify::{Tidings, has_work, notify};
pub use observed::{Observed, Sighting};
pub use tick::{advance, collect, error_backoff, leave, next_deadline, report_gap, settle, skip, tick};
pub use turn::{Refusal, Turn};
pub use wait::{Wait, wait};
