//! Lists what a folder holds that its commit does not, and tells tools' by-products from people's files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::LISTING_TIMEOUT;
use super::git::{self, Git};

const BY_PRODUCT_NAMES: [&str; 18] = [
    ".git",
    ".DS_Store",
    ".cache",
    ".coverage",
    ".direnv",
    ".eslintcache",
    ".gradle",
    ".idea",
    ".mypy_cache",
    ".next",
    ".nox",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".turbo",
    "__pycache__",
    "node_modules",
    "nohup.out",
];
const BY_PRODUCT_ENDINGS: [&str; 7] = [".egg-info", ".log", ".pyc", ".swo", ".swp", ".tsbuildinfo", "~"];
/// A folder with one of these in it is a cache or a Python environment, whatever its name.
const BY_PRODUCT_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// Whether tools write `path` as a side effect: a cache, installed packages, a log or an editor's swap file.
pub fn is_by_product(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    BY_PRODUCT_NAMES.contains(&&*name)
        || BY_PRODUCT_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (path.is_dir() && BY_PRODUCT_MARKERS.iter().any(|marker| path.join(marker).exists()))
}

/// The changed, deleted, untracked and ignored paths in `folder`. A folder with no tracked file is one entry.
/// Where git cannot tell, every entry of `folder` counts.
pub fn uncommitted(folder: &Path) -> BTreeSet<PathBuf> {
    let git = |arguments: &[&str]| Git::at(folder).within(LISTING_TIMEOUT).bytes(arguments).ok();
    let changed = git(&["diff", "-z", "--name-only", "--no-renames", "--relative", "HEAD", "--"]);
    let untracked = git(&["ls-files", "-z", "--others", "--directory"]);
    match (changed, untracked) {
        (Some(changed), Some(untracked)) if untracked != b"./\0" => {
            let names = git::fields(&changed).chain(git::fields(&untracked));
            names.map(|name| folder.join(git::path(name)).components().collect()).collect()
        }
        _ => folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect(),
    }
}
