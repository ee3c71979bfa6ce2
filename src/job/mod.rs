//! Supervised commands. Each job runs under its own detached supervisor, and all else goes through the job's files.

mod artifacts;
mod files;
mod launch;
mod limits;
mod local;
mod output;
pub mod process;
mod report;
mod supervisor;
mod tree;

pub use files::{JobFiles, Life};
pub use launch::enclosing_job;
pub use local::{Jobs, own_binary, stop_every_job};
pub use report::{Report, Standing, report};
pub use supervisor::{SUPERVISE, supervise};
