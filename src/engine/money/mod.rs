//! The goal's limits on dollars, tokens and time, and each job's share of them.

pub mod allowance;
pub mod budget;
pub mod clock;
pub mod task_budget;
pub mod usage;
