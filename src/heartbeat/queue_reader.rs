//! Keeps the project's list of goals in step with the folders under `goals/` that the heartbeat does not have open.

use anyhow::Result;

use crate::model::{InputFile, ProjectState, Timestamp};
use crate::store::{LockedProject, Root, ScanMode, Store, files, goals};

/// A file's time may be this much earlier than the moment at which it was saved.
const FILE_TIME_MARGIN_MS: i64 = 2000;

/// The folders that the project does not know, and the queued goals whose files may have changed `since`.
pub fn unread_goals(root: &Root, project: &ProjectState, since: Option<Timestamp>) -> Vec<Root> {
    let has_changed = |goal: &Root| {
        let paths = InputFile::VIEWS.into_iter().map(|file| goal.input(file)).chain([goal.log()]);
        paths.map(|path| files::changed_at(&path)).any(|time| match (time, since) {
            (Some(time), Some(since)) => time.millis() + FILE_TIME_MARGIN_MS >= since.millis(),
            _ => true,
        })
    };
    let is_queued_by_folder: std::collections::HashMap<String, bool> =
        project.goals_with_folders().map(|goal| (goal.id.file_name(), goal.is_queued())).collect();
    let is_unread = |goal: &Root| match goal.folder_name().and_then(|name| is_queued_by_folder.get(name)) {
        Some(is_queued) => *is_queued && has_changed(goal),
        None => true,
    };
    goals::in_goals_folder(root).into_iter().filter(is_unread).collect()
}

/// Applies a goal's hand edits and the config, reports the goal to the project, and writes its JSON files.
pub fn read_files(root: &Root) -> Result<()> {
    let mut store = Store::open(root)?;
    let mut locked = store.lock()?;
    locked.transact(ScanMode::Everything, |_| ())?;
    locked.publish(|_| ())
}

/// Takes the goals whose folders are gone off the list. A person may have removed one, or a heartbeat was killed just
/// after it had moved one to the archive. The folder of a goal that `is_open` is written again by its next step.
pub fn forget_removed_goals(root: &Root, project: &ProjectState, is_open: impl Fn(&Root) -> bool) -> Result<()> {
    for goal in project.goals_with_folders() {
        let folder = goals::root_in_goals_folder(root, &goal.id);
        if !folder.state().exists() && !is_open(&folder) {
            LockedProject::open(root)?.archive(&folder, &goal.id)?;
        }
    }
    Ok(())
}
