//! Tells the files that tools write as a side effect from those that people and agents write.
//!
//! There are two predicates, since a wrong answer has a different cost in each. `is_by_product` exempts a file from an
//! approval, so it leaves out compiled code that a command may run. `is_build_output` keeps a file out of commits and
//! lets it be deleted with its worktree, so it leaves out logs and backups that a person may want.

use std::path::Path;

/// Both predicates accept these. `build`, `dist` and `coverage` are missing, since they may be source folders.
const CACHE_NAMES: &str = ".git .DS_Store .cache .coverage .eslintcache .gradle .mypy_cache .next .nox .pytest_cache \
    .ruff_cache .tox .turbo __pycache__ node_modules";
/// A folder with one of these in it is a cache or a Python environment, whatever its name.
const CACHE_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

fn is_cache(path: &Path, is_folder: bool) -> bool {
    has_name(path, CACHE_NAMES) || (is_folder && CACHE_MARKERS.iter().any(|marker| path.join(marker).exists()))
}

fn has_name(path: &Path, names: &str) -> bool {
    path.file_name().is_some_and(|name| names.split(' ').any(|known| name == known))
}

/// Whether `path` is a cache, installed packages, a log or an editor's file. A change to it does not void an approval.
pub fn is_by_product(path: &Path) -> bool {
    const ENDINGS: [&str; 7] = [".egg-info", ".log", ".pyc", ".swo", ".swp", ".tsbuildinfo", "~"];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_cache(path, path.is_dir())
        || has_name(path, ".direnv .idea nohup.out")
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a tool can make the file or folder at `path` again.
pub fn is_build_output(path: &Path, is_folder: bool) -> bool {
    const NAMES: &str = ".dart_tool .hypothesis .ipynb_checkpoints .nuxt .nyc_output .parcel-cache .pnpm-store \
        .svelte-kit .terraform .venv .zig-cache Thumbs.db";
    const EXTENSIONS: [&str; 6] = ["class", "egg-info", "o", "pyc", "pyo", "tsbuildinfo"];
    is_cache(path, is_folder)
        || has_name(path, NAMES)
        || path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
        || (is_folder && path.join("CMakeCache.txt").exists())
}

/// The outermost part of `file` that is build output, such as `web/node_modules`. `file` is relative to `top`.
pub fn build_output_in<'a>(top: &Path, file: &'a Path) -> Option<&'a Path> {
    // What looks like build output may be a test's input here.
    const FIXTURE_FOLDERS: &str = "__fixtures__ fixture fixtures resources test-data test_data testdata";
    const NEVER_FIXTURES: &str = "__pycache__ .DS_Store";
    let mut parts: Vec<&Path> = file.ancestors().filter(|part| !part.as_os_str().is_empty()).collect();
    parts.reverse();
    let mut is_in_fixtures = false;
    parts.into_iter().find(|part| {
        is_in_fixtures |= has_name(part, FIXTURE_FOLDERS);
        if is_in_fixtures { has_name(part, NEVER_FIXTURES) } else { is_build_output(&top.join(part), *part != file) }
    })
}
