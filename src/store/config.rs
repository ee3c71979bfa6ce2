//! Reads a root's config, also before the root has a goal.

use anyhow::Result;

use super::source::{BadInput, Source};
use super::{Root, Snapshot};
use crate::model::{Config, InputFile};

/// The config that the log records as in force. A root with no goal has no log, so there the file is read.
pub fn current_config(root: &Root) -> Result<Config> {
    let state = Snapshot::load(root)?.replay.state;
    if state.has_goal() || !root.input(InputFile::Config).exists() {
        return Ok(state.config);
    }
    Ok(read_config_file(root)?)
}

pub fn read_config_file(root: &Root) -> Result<Config, BadInput> {
    let path = root.input(InputFile::Config);
    let source = Source::read(&path, &root.shown(&path))?;
    let mut problems = Vec::new();
    let config = Config::read(source.json()?, &mut problems);
    if problems.is_empty() { Ok(config) } else { Err(source.report_json(problems)) }
}
