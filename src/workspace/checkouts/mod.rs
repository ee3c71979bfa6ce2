//! A goal's worktrees: making them, saving their work and removing them.

pub mod case_renames;
pub mod check_out;
pub mod cleanup;
pub mod conflicts;
pub mod merge_worktree;
pub mod misplaced;
pub mod prepare;
pub mod provision;
pub mod save;
pub mod submodules;
pub mod uncommitted;
pub mod unmerged;
pub mod worktree;
pub mod worktrees;
