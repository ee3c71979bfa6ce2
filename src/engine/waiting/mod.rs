//! Why work waits, and how a person is told about it.

pub mod cooldown;
pub mod explain;
pub mod held_tasks;
pub mod needs;
pub mod notify;
pub mod wait;
