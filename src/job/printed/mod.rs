//! What becomes of the output of a job.

pub mod listener;
pub mod log_file;
pub mod masking;
