//! The commands that agents and their CLIs call.

pub mod ask;
pub mod brief;
pub mod claim;
pub mod flags;
pub mod hook;
pub mod mcp;
pub mod progress;
pub mod statusline;
pub mod submit;
