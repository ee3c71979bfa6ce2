//! Joins the store, the engine and the jobs: as a loop for the heartbeat, and one turn at a time for commands.

pub mod agent_requests;
mod cleaning;
mod drafting;
mod exporter;
mod leftovers;
mod lock_owner;
mod main_loop;
mod notifier;
mod session;
#[cfg(test)]
mod simulation;
mod step;
mod stopping;
mod wake;
mod write_back;

pub use cleaning::Cleaning;
pub use drafting::draft;
pub use exporter::{EXPORT, export, export_trouble};
pub use lock_owner::running_heartbeat;
pub use main_loop::{ExitWhen, Heartbeat, Progress};
pub use notifier::{DELIVER, deliver};
pub use session::{Repaired, Session, preview_plan, repair, stop};
