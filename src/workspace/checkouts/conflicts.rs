//! Puts a task's earlier work on a tip that has moved. Conflict markers would break `setup`, so a file that conflicts
//! gets the tip's version, and the task's changes to it are set aside for its agent to make again.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::short_commit;
use crate::workspace::changes::{self, Changes};
use crate::workspace::repository::{Repository, displaced_name};

/// The task's changes to one file that conflicts with the tip.
#[derive(Serialize, Deserialize)]
pub struct ConflictingChange {
    pub file: String,
    pub patch: String,
    /// Every name that the file has had, on either side of the merge.
    names: Vec<OsString>,
    tip: String,
}

impl ConflictingChange {
    /// A conflict that `commit` has in the file itself, so that there is no patch to make again.
    pub fn in_place(repository: &Repository, path: PathBuf, commit: &str) -> Self {
        Self { file: repository.shown(&path), patch: String::new(), names: vec![path.into()], tip: commit.to_owned() }
    }

    /// Whether the commit `work` still has the tip's version of the file, so that the changes have not been made again.
    pub fn is_unchanged_in(&self, repository: &Repository, work: &str) -> Result<bool> {
        let comparison = ["diff-tree", "-r", "--quiet", &self.tip, work, "--"].map(OsString::from);
        repository.git().succeeds(&[&comparison, &self.names[..]].concat())
    }
}

/// Returns the tree of `work` on top of `tip`, and the changes that had to be left out of it.
pub fn merge_onto_tip(repository: &Repository, tip: &str, work: &str) -> Result<(String, Vec<ConflictingChange>)> {
    let (tree, conflicts) = repository.merge(tip, work)?;
    if conflicts.is_empty() {
        return Ok((tree, Vec::new()));
    }
    let merge_base = repository.merge_base(tip, work)?.unwrap_or_else(|| tip.to_owned());
    let renames = [renames(repository, &merge_base, tip)?, renames(repository, &merge_base, work)?].concat();
    let mut conflicting_changes = Vec::new();
    let mut restored = BTreeSet::new();
    for path in &conflicts {
        if restored.contains(path) {
            continue;
        }
        let names = names_of(path.clone(), &renames);
        let mut patch = String::from_utf8_lossy(&changes::patch(repository, &merge_base, work, &names)?).into_owned();
        if patch.lines().any(|line| line.starts_with("Binary files ")) {
            patch += &format!("Your own version is in commit {}.\n", short_commit(work));
        }
        restored.extend(names.iter().cloned().chain([tip, work].map(|side| displaced_name(path, side))));
        conflicting_changes.push(ConflictingChange {
            file: repository.shown(path),
            patch,
            names: names.into_iter().map(OsString::from).collect(),
            tip: tip.to_owned(),
        });
    }
    Ok((repository.restore(&tree, &Vec::from_iter(restored), tip)?, conflicting_changes))
}

fn renames(repository: &Repository, before: &str, after: &str) -> Result<Vec<[PathBuf; 2]>> {
    let files = Changes::between(repository, before, after)?.files.into_iter();
    Ok(files.filter_map(|file| Some([file.before?.path, file.after?.path])).filter(|[old, new]| old != new).collect())
}

/// All names of the file at `path`. Git reports a conflict under the file's final name, which only one side may know.
fn names_of(path: PathBuf, renames: &[[PathBuf; 2]]) -> Vec<PathBuf> {
    let mut names = BTreeSet::from([path]);
    // Two passes lead from one side's new name to the old name, and from that to the other side's new name.
    for ends in renames.iter().chain(renames) {
        if ends.iter().any(|end| names.contains(end)) {
            names.extend(ends.iter().cloned());
        }
    }
    Vec::from_iter(names)
}
