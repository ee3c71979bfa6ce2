//! Joins the store, the engine and the jobs: as a loop for the heartbeat, and one turn at a time for commands.

mod beating;
mod cleaning;
mod courier;
mod drafting;
mod exporter;
mod holder;
mod leftovers;
mod scribe;
mod session;
#[cfg(test)]
mod simulation;
mod step;
mod stopping;
pub mod verbs;
mod wake;

pub use beating::{ExitWhen, Heartbeat, Progress};
pub use cleaning::Cleaning;
pub use courier::{DELIVER, deliver};
pub use drafting::draft;
pub use exporter::{EXPORT, export, export_trouble};
pub use holder::running_heartbeat;
pub use session::{NO_GOAL, Repaired, Session, preview_plan, repair, stop};
pub use step::AlreadyRunning;
