//! What the results of checks show about the work.

pub mod baseline;
