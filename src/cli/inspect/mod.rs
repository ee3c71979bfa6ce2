//! The commands that only show a root or the sessions.

pub mod diff;
pub mod events;
pub mod graph;
pub mod logs;
pub mod report;
pub mod serve;
pub mod sessions;
pub mod show;
pub mod status;
pub mod top;
pub mod validate;
