//! The goal's branch, and the queue in which work is merged onto it.

pub mod branch;
pub mod branch_jobs;
pub mod candidate;
pub mod check_worktrees;
pub mod conflicts;
pub mod merge_queue;
pub mod reuse;
pub mod sync;
