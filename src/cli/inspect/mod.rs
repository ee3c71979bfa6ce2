//! The commands that show a root or the agent sessions, and change nothing.

pub mod cost;
pub mod diff;
pub mod events;
pub mod goals;
pub mod graph;
pub mod logs;
pub mod project;
pub mod report;
pub mod schedules;
pub mod search;
pub mod serve;
pub mod sessions;
pub mod show;
pub mod status;
pub mod top;
pub mod validate;
