//! Connects the store, the engine and the jobs: in a loop for the heartbeat, and one transaction at a time for
//! commands.

mod agent_requests;
mod background;
mod cleaning;
mod drafting;
mod explain;
mod exporter;
pub mod hook;
mod leftovers;
mod lock_owner;
mod main_loop;
mod notifier;
mod request;
mod session;
#[cfg(test)]
mod simulation;
mod step;
mod stopping;
mod syncing;
mod wake;
mod write_back;

pub use agent_requests::{ASKED, Claim, Lease, SubmitResult};
pub use background::EXPORT;
pub use cleaning::Cleaning;
pub use drafting::draft;
pub use exporter::{export, export_trouble};
pub use lock_owner::running_heartbeat;
pub use main_loop::{ExitWhen, Heartbeat, Progress};
pub use notifier::{DELIVER, deliver};
pub use request::{Reply, Request};
pub use session::{Repaired, Session, preview_plan, repair, stop};
pub use syncing::{Synced, TakenUp};
