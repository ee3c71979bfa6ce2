//! All that goes through git: what it can tell us about a shared folder, and a goal's worktrees and branch.

mod changes;
pub mod checkouts;
mod git;
mod guard;
mod merge;
mod opening;
mod project;
mod repository;
mod snapshot;
mod transit;
mod uncommitted;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::checkouts::cleanup::StaleWorktree;
pub use self::checkouts::left_out::LeftOut;
pub use self::checkouts::worktrees::{PreparedWorktree, Worktrees, expand_home};
use self::git::Git;
pub use self::git::{LOCATING_VARIABLES, cancel_git, take_git_timeout};
pub use self::merge::Rules;
pub use self::opening::{Past, check_git};
pub use self::project::{Preparation, test_command};
pub use self::repository::{Marks, Repository};
pub use self::snapshot::Snapshots;
pub use self::transit::{MAX_ARTIFACT_BYTES, Transit, object_format};
pub use self::uncommitted::{is_by_product, uncommitted};
use crate::model::{Digest, Hasher, Scope};

/// The heartbeat waits for this one, and it reads only a ref.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);
/// A larger file is judged by its size and time.
const MAX_HASHED_BYTES: u64 = 16 << 20;

/// `None` outside a repository, and before its first commit.
pub fn commit(folder: &Path) -> Option<String> {
    Git::at(folder).within(COMMIT_TIMEOUT).text(&["rev-parse", "--verify", "--quiet", "HEAD"]).ok()
}

/// A hash of the files that git does not ignore, within `scope` if there is one. `None` where git cannot tell.
pub fn fingerprint(folder: &Path, scope: &Scope, ours: &[PathBuf]) -> Option<Digest> {
    let git = |arguments: &[&str]| Git::at(folder).within(LISTING_TIMEOUT).bytes(arguments).ok();
    let staged = git(&["ls-files", "-z", "--stage"])?;
    if staged.is_empty() && Git::at(folder).within(LISTING_TIMEOUT).succeeds(&["check-ignore", "--quiet", "."]).ok()? {
        return None;
    }
    let unstaged = git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
    let matcher = scope.matcher();
    let counts = |name: &[u8]| {
        let name = Path::new(OsStr::from_bytes(name));
        (scope.is_empty() || matcher(name)) && !ours.iter().any(|own| folder.join(name).starts_with(own))
    };
    let mut hasher = Hasher::default();
    for entry in staged.split(|byte| *byte == 0) {
        if entry.splitn(2, |byte| *byte == b'\t').nth(1).is_some_and(counts) {
            hasher.update(entry);
        }
    }
    for name in unstaged.split(|byte| *byte == 0).filter(|name| !name.is_empty() && counts(name)) {
        hasher.update(name);
        // A file that cannot be read, a deleted one included, counts by its name alone.
        let _ = add_content(&mut hasher, &folder.join(OsStr::from_bytes(name)));
    }
    Some(hasher.digest())
}

fn add_content(hasher: &mut Hasher, path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    hasher.update(&metadata.mode().to_le_bytes());
    if metadata.is_file() && metadata.len() <= MAX_HASHED_BYTES {
        io::copy(&mut File::open(path)?, hasher)?;
    } else {
        hasher.update(format!("{} {:?}", metadata.len(), metadata.modified()?).as_bytes());
    }
    Ok(())
}
