//! Jobs, how they end, and what they cost.

pub mod answer;
pub mod branch;
pub mod job;
pub mod price;
pub mod provider_error;
pub mod spend;
pub mod suspicion;
pub mod usage;
