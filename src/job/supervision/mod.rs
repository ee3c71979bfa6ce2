//! What runs inside a supervisor: one job, from its claim to its outcome.

pub mod approved;
pub mod artifacts;
pub mod checkout;
pub mod checkout_watch;
pub mod executor;
pub mod lease;
pub mod limits;
pub mod shell;
pub mod starved;
pub mod supervisor;
pub mod tree;
pub mod watchdog;
