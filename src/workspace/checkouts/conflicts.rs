//! Puts a task's earlier work on a tip that has moved. Conflict markers would break `setup`, so a file that conflicts
//! is given the tip's version, and what the task had done to it is set aside for its agent to do again.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::short_commit;
use crate::workspace::changes::{self, Changes};
use crate::workspace::repository::{Repository, Stranded};

#[derive(Serialize, Deserialize)]
pub struct SetAside {
    pub file: String,
    pub patch: String,
    /// Each that the file has had, on either side.
    names: Vec<OsString>,
    tip: String,
}

impl SetAside {
    /// Whether `work` still has it as the tip had it.
    pub fn is_left_in(&self, repository: &Repository, work: &str) -> Result<bool> {
        let comparison = ["diff-tree", "-r", "--quiet", &self.tip, work, "--"].map(OsString::from);
        repository.git().succeeds(&[&comparison, &self.names[..]].concat())
    }
}

/// The tree of `work` on top of `tip`, and what had to be left out of it.
pub fn put_on(repository: &Repository, tip: &str, work: &str) -> Result<(String, Vec<SetAside>)> {
    let (tree, conflicts) = repository.merge(tip, work)?;
    if conflicts.is_empty() {
        return Ok((tree, Vec::new()));
    }
    let began_on = repository.merge_base(tip, work)?.unwrap_or_else(|| tip.to_owned());
    let renames = [renames(repository, &began_on, tip)?, renames(repository, &began_on, work)?].concat();
    let (mut set_aside, mut restored) = (Vec::new(), BTreeSet::new());
    for path in &conflicts {
        if restored.contains(path) {
            continue;
        }
        let names = names_of(path.clone(), &renames);
        let mut patch = String::from_utf8_lossy(&changes::patch(repository, &began_on, work, &names)?).into_owned();
        if patch.lines().any(|line| line.starts_with("Binary files ")) {
            patch += &format!("Your own version is in commit {}.\n", short_commit(work));
        }
        restored.extend(names.iter().cloned().chain([tip, work].map(|side| Stranded(side).name_for(path))));
        set_aside.push(SetAside {
            file: repository.seen_from_workdir(path).display().to_string(),
            patch,
            names: names.into_iter().map(OsString::from).collect(),
            tip: tip.to_owned(),
        });
    }
    Ok((repository.restore(&tree, &Vec::from_iter(restored), tip)?, set_aside))
}

fn renames(repository: &Repository, before: &str, after: &str) -> Result<Vec<[PathBuf; 2]>> {
    let files = Changes::between(repository, before, after)?.files.into_iter();
    Ok(files.filter_map(|file| Some([file.before?.path, file.after?.path])).filter(|[old, new]| old != new).collect())
}

/// Git names a conflict by where the file ended up, which may be a name that only the other side gave it.
fn names_of(path: PathBuf, renames: &[[PathBuf; 2]]) -> Vec<PathBuf> {
    let mut names = BTreeSet::from([path]);
    // From a new name to the old one, and from that to the other side's new one.
    for ends in renames.iter().chain(renames) {
        if ends.iter().any(|end| names.contains(end)) {
            names.extend(ends.iter().cloned());
        }
    }
    Vec::from_iter(names)
}
