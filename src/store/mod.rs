//! Everything that aos keeps on disk: the log with its locks and checkpoint, the JSON files that show the state (its
//! views), and people's edits to those files.

pub mod applied_plan;
mod archive;
mod beat;
mod checkpoint;
mod clashes;
pub mod clock;
mod command_log;
mod config;
mod disk;
pub mod drafts;
mod error;
#[cfg(test)]
pub mod fake;
pub mod files;
pub mod goals;
mod history;
mod inputs;
pub mod json;
pub mod lock;
pub mod log;
mod project;
pub mod project_file;
mod project_log;
pub mod registry;
mod repair;
mod replay;
mod root;
pub mod schedule_tables;
mod seen;
pub mod shortage;
pub mod source;
pub mod spending;
pub mod toml_document;
pub mod trust;
mod views;
mod writer;

pub use archive::archived_states;
pub use beat::{read_beat, update_beat};
pub use command_log::log_command;
pub use config::{current_config, has_config, last_good_config, project_config, read_config_file};
pub use disk::sync;
pub use error::{AlreadyRunning, ErrorReport, NewerFormat, hinted, no_goal};
pub use history::{LogHistory, PastState};
pub use inputs::ScanMode;
pub use project::{LockedProject, set_damaged_log_aside};
pub use project_log::ProjectLog;
pub use repair::start_over_from_views;
pub use replay::{Replay, Snapshot};
pub use root::Root;
pub use writer::{Locked, Store};
