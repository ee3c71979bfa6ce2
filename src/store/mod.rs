//! The files: the log, its locks and checkpoint, the JSON views, and hand edits to them.

pub mod applied_plan;
mod archive;
mod beat;
mod checkpoint;
mod clashes;
pub mod clock;
mod disk;
pub mod drafts;
#[cfg(test)]
pub mod fake;
pub mod files;
mod inputs;
pub mod json;
pub mod lock;
pub mod log;
mod past;
pub mod registry;
mod repair;
mod replay;
mod root;
mod seen;
pub mod shortage;
pub mod source;
mod views;
mod writer;

pub use archive::{archived_goals, archived_states};
pub use beat::{note_in_beat, read_beat};
pub use disk::sync;
pub use past::{Past, PastState};
pub use repair::start_over_from_views;
pub use replay::{Replay, Snapshot};
pub use root::Root;
pub use writer::{Locked, Look, Store};
