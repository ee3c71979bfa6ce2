//! The commands that agents and their CLIs call.

pub mod claim;
pub mod hook;
pub mod hook_policy;
pub mod mcp;
pub mod memory;
pub mod progress;
