//! Why work waits, and what a person is told about that.

pub mod cooldown;
pub mod explain;
pub mod held_tasks;
pub mod needs;
pub mod notify;
pub mod wait;
