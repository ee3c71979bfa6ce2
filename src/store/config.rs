//! Reads a root's config, also before the root has a goal.

use anyhow::Result;

use super::source::{BadInput, Source};
use super::{ProjectLog, Root, Snapshot, files};
use crate::model::{Config, InputFile};

/// The config that the log records as in force. A root with no goal has no log, so there the file is read.
pub fn current_config(root: &Root) -> Result<Config> {
    let project = ProjectLog::open(root)?;
    let (project, path) = (project.state(), root.input(InputFile::Config));
    let state = Snapshot::in_project(root, project)?.replay.state;
    // An agent may have saved the file, and then it counts only once a person has approved it in some goal.
    let is_doubtful =
        || files::changed_at(&path).is_none_or(|time| project.another_goal_was_busy(&state.goal.id, time));
    if let Some(config) = project.config.as_ref().filter(|_| !state.has_goal() && is_doubtful()) {
        return Ok(config.clone());
    }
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
