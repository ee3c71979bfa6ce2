//! Masks what a job prints, and writes it to the job's log.

pub mod listener;
pub mod log_file;
pub mod masking;
