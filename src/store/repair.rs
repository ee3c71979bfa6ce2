//! Recovers a root whose log is damaged.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::inputs::Inputs;
use super::system::files;
use super::system::lock::Lock;
use super::{Root, archive, log};

/// Moves the log to the archive, so that the next command adopts the JSON files as they are. Returns the folder that
/// the log went to. If the files could not be adopted, it fails and moves nothing.
pub fn start_over_from_views(root: &Root) -> Result<PathBuf> {
    let _lock = Lock::for_writing(root)?;
    let found = Inputs::load(root).read_for_adoption()?.context("there is no goal.json to continue from")?;
    let folder = files::unused_path(
        &root.archive(),
        &format!("{}-damaged", found.goal.progress.id.unwrap_or_default().file_name()),
    );
    archive::move_into(root, &folder, &["state/heartbeat.json", log::NAME])?;
    Inputs::forget(root)?;
    Ok(folder)
}
