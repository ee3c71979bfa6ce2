//! Connects the store, the engine and the jobs: in a loop for the heartbeat, and one transaction at a time for
//! commands.

mod after_step;
mod agent_requests;
mod background;
mod cleaning;
mod continuing;
mod drafting;
mod exit_when;
mod explain;
mod exporter;
pub mod hook;
mod leftovers;
mod lock_owner;
mod main_loop;
mod notifier;
mod queue_reader;
mod queueing;
mod request;
pub mod schedule_requests;
mod scheduled_runs;
mod scheduler;
mod session;
#[cfg(test)]
mod simulation;
mod step;
mod stopping;
mod syncing;
mod wake;
mod write_back;

pub use after_step::Progress;
pub use agent_requests::{ASKED, Claim, Lease, SubmitResult};
pub use background::EXPORT;
pub use cleaning::{Cleaning, CleaningScope, MergedBranches};
pub use continuing::{Continued, MoreWork};
pub use drafting::{draft, planning_cap};
pub use exit_when::{ExitWhen, RunResult};
pub use exporter::{export, last_export_error};
pub use lock_owner::running_heartbeat;
pub use main_loop::Heartbeat;
pub use notifier::{DELIVER, deliver};
pub use queueing::{queue, queue_each};
pub use request::{Approval, Reply, Request};
pub use session::{Repaired, Session, preview_plan, repair};
pub use stopping::{stop, stop_goal};
pub use syncing::{SyncTask, Synced, TakenUp};
