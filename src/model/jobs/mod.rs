//! Jobs, how they end, and what they cost.

pub mod answer;
pub mod branch;
pub mod checkout;
pub mod cluster_fault;
pub mod exit_reason;
pub mod job;
pub mod kind;
pub mod outcome;
pub mod price;
pub mod provider_error;
pub mod spend;
pub mod step;
mod stored;
pub mod suspicion;
pub mod test_changes;
pub mod test_names;
pub mod test_results;
pub mod usage;
