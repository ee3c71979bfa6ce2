//! Lists what a task left in its artifact folder.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::model::{Hasher, TaskId};
use crate::store::Root;

/// Any more are covered together, by one entry with one hash.
const MAX_LISTED: usize = 200;

/// Each file with its hash, by name. An empty folder is removed.
pub fn list(root: &Root, task: &TaskId) -> Vec<Value> {
    let folder = root.artifacts_of(task);
    if fs::remove_dir(&folder).is_ok() {
        return Vec::new();
    }
    let name = |path: &Path| path.strip_prefix(root.dir()).unwrap_or(path).display().to_string();
    let files = WalkDir::new(&folder).follow_root_links(false).sort_by_file_name().into_iter().flatten();
    let mut entries = files.filter(|entry| !entry.file_type().is_dir()).map(|entry| {
        let (path, mut hasher) = (entry.path(), Hasher::default());
        if let Ok(target) = fs::read_link(path) {
            return json!({"path": name(path), "link": target.to_string_lossy()});
        }
        // Opening a pipe or a device could wait for ever.
        let copied = entry.file_type().is_file().then(|| io::copy(&mut File::open(path)?, &mut hasher));
        match copied {
            Some(Ok(bytes)) => json!({"path": name(path), "sha256": hasher.digest(), "bytes": bytes}),
            _ => json!({"path": name(path)}),
        }
    });
    let mut listed: Vec<Value> = entries.by_ref().take(MAX_LISTED).collect();
    let mut rest = Hasher::default();
    let more_files = entries.map(|entry| rest.update(entry.to_string().as_bytes())).count();
    if more_files > 0 {
        listed.push(json!({"path": name(&folder), "more_files": more_files, "sha256": rest.digest()}));
    }
    listed
}
