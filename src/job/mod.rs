//! Supervised commands. Each job runs under its own detached supervisor, and all else goes through the job's files.

mod ancestry;
pub mod cluster;
pub mod environment;
mod files;
mod launch;
mod launch_kind;
mod local_runner;
pub mod logging;
mod messages;
mod once;
mod pool;
pub mod printed;
pub mod process;
pub mod program;
mod report;
pub mod sandbox;
pub mod supervision;

pub use ancestry::{EnclosingJob, enclosing_job, refuse_inside_job};
pub use files::{ClaimStatus, JobFiles};
pub use local_runner::{Jobs, ask_every_job_to_stop, end_marked_processes, stop_every_job};
pub use messages::{Message, checked};
pub use once::run_once;
pub use pool::own_binary;
pub use printed::log_file::read_tail;
pub use report::{Permission, Report, report};
pub use sandbox::probe as probe_sandbox;
pub use supervision::approved::{hash_inputs, record_own_output_files};
pub use supervision::lease::start_claim;

pub use supervision::supervisor::{SUPERVISE, supervise};

use anyhow::Result;

use crate::engine::Observed;
use crate::model::{FileHashes, State, Task};

/// Where jobs run. The jobs that should be alive follow from the state, and a runner makes the world match.
pub trait Runner {
    /// Looks at each job on record. Needs the write lock.
    fn observe(&mut self, state: &State) -> Result<Observed>;

    /// Passes on stops and new terms. Needs the write lock. Returns whether it ended a job that had not begun.
    fn steer(&mut self, state: &State, seen: &Observed) -> Result<bool>;

    /// Starts each job that has not begun. Only the heartbeat calls it.
    /// Starting one twice is harmless, since only one start can claim the job.
    fn start(&mut self, state: &State, seen: &Observed) -> Result<()>;

    /// The commit that a job would run on if it started now.
    fn commit(&self) -> Option<String>;

    /// The files that an approval of `task` covers, as they are now.
    fn input_files(&self, state: &State, task: &Task) -> FileHashes;
}
