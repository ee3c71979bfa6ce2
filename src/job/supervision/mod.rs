//! The code that runs inside a supervisor process, from claiming a job to recording its outcome.

pub mod approved;
pub mod artifacts;
pub mod checkout;
pub mod checkout_watch;
pub mod executor;
mod job_messages;
pub mod lease;
pub mod limits;
pub mod shell;
pub mod starved;
pub mod supervisor;
pub mod tree;
pub mod watchdog;
