//! Takes the user's checkout and active environment out of a job's variables. With them, `setup` would install into
//! the user's environment, and checks would import the checkout's code and not the worktree's.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::variables::{Variables, search_path};
use crate::store::Root;

/// Each names an active environment's folder. A `*` stands for any ending.
const ENVIRONMENT_FOLDERS: [&str; 5] =
    ["VIRTUAL_ENV", "PYENV_VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CONDA_PREFIX*", "NODE_VIRTUAL_ENV"];
/// Each tells a tool that an environment is active, or that it runs inside a package's script.
const MARKERS: [&str; 23] = [
    "VIRTUAL_ENV",
    "VIRTUAL_ENV_PROMPT",
    "_OLD_VIRTUAL_*",
    "POETRY_ACTIVE",
    "PIPENV_ACTIVE",
    "HATCH_ENV_ACTIVE",
    "PYENV_VIRTUAL_ENV",
    "PYENV_ACTIVATE_SHELL",
    "CONDA_PREFIX*",
    "CONDA_DEFAULT_ENV",
    "CONDA_SHLVL",
    "CONDA_PROMPT_MODIFIER",
    "CONDA_STACKED_*",
    "PIXI_PROJECT_*",
    "PIXI_ENVIRONMENT_*",
    "PIXI_IN_SHELL",
    "NODE_VIRTUAL_ENV",
    "npm_package_*",
    "npm_lifecycle_*",
    "DIRENV_DIR",
    "DIRENV_FILE",
    "DIRENV_DIFF",
    "DIRENV_WATCHES",
];
/// Our own variables, and git's numbered settings: git refuses to run if one of those is missing.
const ALWAYS_KEPT: [&str; 3] = ["AOS_*", "GIT_CONFIG_KEY_*", "GIT_CONFIG_VALUE_*"];
/// These never count as the user's, although container images may name them as the active environment.
const SYSTEM_FOLDERS: [&str; 3] = ["/", "/usr", "/usr/local"];
/// What stands between the paths in a list, and around a path in a command line.
const SEPARATORS: &[u8] = b":;,\"'";
const MAX_PATH_BYTES: usize = 4096;

/// Tells which paths belong to the user's checkout or active environment. The nearest listed folder at or above a path
/// decides, so an `allowed` folder can lie inside a `user_owned` one.
pub struct UserFolders {
    user_owned: Vec<PathBuf>,
    allowed: Vec<PathBuf>,
}

impl UserFolders {
    pub fn find(checkout: &Path, root: &Root, variables: &Variables) -> Self {
        let mut environments = Vec::new();
        for (name, value) in variables {
            if is_listed(&name.to_string_lossy(), &ENVIRONMENT_FOLDERS) {
                environments.push(PathBuf::from(value));
            }
        }
        // A service is given a PATH and none of the variables above.
        for entry in env::split_paths(&search_path(variables)) {
            let entry = entry.canonicalize().unwrap_or(entry);
            let Some(above) = entry.parent() else { continue };
            if above.join("pyvenv.cfg").is_file() || above.join("conda-meta").is_dir() {
                environments.push(above.to_owned());
            }
        }
        // Conda's base is the installation itself, which most shells activate at their start.
        environments.retain(|folder| folder.is_absolute() && !folder.join("condabin").is_dir());

        let mut folders = Self { user_owned: Vec::new(), allowed: SYSTEM_FOLDERS.map(PathBuf::from).into() };
        for folder in environments.into_iter().chain([checkout.to_owned(), root.workdir().to_owned()]) {
            folders.user_owned.extend(folder.canonicalize());
            folders.user_owned.push(folder);
        }
        folders.allow(&root.run(""));
        // The home folder may itself be a checkout, or lie in one.
        if let Some(home) = variables.get(OsStr::new("HOME")) {
            folders.allow(Path::new(home));
        }
        folders
    }

    pub fn allow(&mut self, folder: &Path) {
        self.allowed.extend(folder.canonicalize());
        self.allowed.push(folder.to_owned());
    }

    /// Whether `path` leads into or through one of the user's folders. It need not exist.
    pub fn contains(&self, path: &Path) -> bool {
        if !path.is_absolute() || path.as_os_str().len() > MAX_PATH_BYTES {
            return false;
        }
        // Links are resolved one at a time, since one may lead into the checkout and the next out of it again.
        for above in path.ancestors() {
            let rest = path.strip_prefix(above).unwrap_or(path);
            if rest.components().any(|part| part == Component::ParentDir) {
                break;
            }
            if above.canonicalize().is_ok_and(|real| self.contains_literally(&real.join(rest))) {
                return true;
            }
        }
        false
    }

    fn contains_literally(&self, path: &Path) -> bool {
        for above in path.ancestors() {
            if self.allowed.iter().any(|folder| folder == above) {
                return false;
            }
            if self.user_owned.iter().any(|folder| folder == above) {
                return true;
            }
        }
        false
    }

    /// Removes the user's paths. A list loses only those entries, and any other variable that names such a path is
    /// removed whole.
    pub fn remove_from(&self, variables: &mut Variables, is_needed: impl Fn(&str) -> bool) {
        // `pyenv activate` selects its environment as a version.
        if variables.contains_key(OsStr::new("PYENV_VIRTUAL_ENV")) {
            variables.remove(OsStr::new("PYENV_VERSION"));
        }
        variables.retain(|name, value| {
            let name = name.to_string_lossy();
            if is_listed(&name, &ALWAYS_KEPT) || is_needed(&name) {
                return true;
            }
            if is_listed(&name, &MARKERS) {
                return false;
            }
            if !self.is_mentioned_in(value.as_bytes()) {
                return true;
            }
            *value = if is_a_list(&name, value) { self.other_entries(value) } else { OsString::new() };
            !value.is_empty()
        });
    }

    /// A list such as PATH, without the entries that mention the user's paths.
    pub fn other_entries(&self, list: &OsStr) -> OsString {
        let others = env::split_paths(list).filter(|entry| !self.is_mentioned_in(entry.as_os_str().as_bytes()));
        env::join_paths(others).unwrap_or_default()
    }

    /// Whether `text` has one of the user's paths, as in `/a`, `--require /a`, `-I/a`, `-Wl,-rpath,/a` or
    /// `sqlite:////a`.
    fn is_mentioned_in(&self, text: &[u8]) -> bool {
        for start in memchr::memchr_iter(b'/', text) {
            if !begins_a_path(&text[..start]) {
                continue;
            }
            let rest = &text[start..text.len().min(start + MAX_PATH_BYTES)];
            let entry = rest.split(|byte| SEPARATORS.contains(byte)).next().unwrap_or(rest);
            let word = entry.split(u8::is_ascii_whitespace).next().unwrap_or(entry);
            // A path may itself contain a space or a separator.
            let mut candidates = vec![word, entry, rest];
            candidates.dedup();
            if candidates.iter().any(|path| self.contains(Path::new(OsStr::from_bytes(path)))) {
                return true;
            }
        }
        false
    }
}

/// Whether a slash that follows `before` is the start of an absolute path.
fn begins_a_path(before: &[u8]) -> bool {
    let ends_a_word = |byte: &u8| SEPARATORS.contains(byte) || byte.is_ascii_whitespace() || *byte == b'=';
    let mut word = before.iter().rev().take_while(|byte| !ends_a_word(byte));
    // Nothing, a flag such as `-I`, or the `@` of a file of arguments.
    matches!((word.next(), word.next(), word.next()), (None | Some(b'@'), None, _) | (Some(_), Some(b'-'), None))
}

fn is_a_list(name: &str, value: &OsStr) -> bool {
    let is_a_path = |entry: PathBuf| entry.is_absolute() || entry.as_os_str().is_empty();
    name.ends_with("PATH") || env::split_paths(value).all(is_a_path)
}

fn is_listed(name: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == *pattern,
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// What is left of `given`. Its `@` stands for a folder that holds the checkout, `my shop`, and some environments.
    fn left_of(given: &[&str]) -> Vec<String> {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for folder in ["my shop/.aos", "venv/bin", "conda/condabin", "conda/conda-meta", "conda/envs/x/conda-meta"] {
            fs::create_dir_all(top.join(folder)).unwrap();
        }
        fs::write(top.join("venv/pyvenv.cfg"), "").unwrap();
        symlink("my shop", top.join("link")).unwrap();
        symlink("/usr", top.join("my shop/out")).unwrap();
        let (checkout, top) = (top.join("my shop"), top.to_str().unwrap());
        let pairs = given.iter().map(|pair| pair.split_once('=').unwrap());
        let mut variables: Variables =
            pairs.map(|(name, value)| (name.into(), value.replace('@', top).into())).collect();
        UserFolders::find(&checkout, &Root::at(&checkout).unwrap(), &variables).remove_from(&mut variables, |_| false);
        variables
            .iter()
            .map(|(name, value)| format!("{}={}", name.display(), value.display()).replace(top, "@"))
            .collect()
    }

    #[test]
    fn a_path_into_the_checkout_is_found_however_it_is_written() {
        for value in [
            "@/my shop",
            "@/my shop/not/there",
            "@/link/src",
            "@/link/out/bin",
            "@/venv/../my shop/src",
            "--trace --require @/my shop/.pnp.cjs",
            "-O2 -I@/link -g",
            "-Wl,-rpath,@/link/lib",
            "--config='@/my shop'",
            "sqlite:///@/link/db",
            "./?.lua;@/link/?.lua",
        ] {
            assert_eq!(left_of(&[&format!("X={value}")]), [""; 0], "{value}");
        }
    }

    #[test]
    fn other_values_stay() {
        for value in ["", "@", "@/my shop 2", "@/my shop/../other", "src", "https://example.com@/link", "/srv@/link"] {
            let pair = format!("X={value}");
            assert_eq!(left_of(&[&pair]), [pair]);
        }
    }

    #[test]
    fn a_list_keeps_its_other_entries() {
        assert_eq!(
            left_of(&["PYTHONPATH=src:@/link/src", "PERL5LIB=/a:@/my shop/lib:/b", "NODE_PATH=@/link/node_modules"]),
            ["PERL5LIB=/a:/b", "PYTHONPATH=src"]
        );
    }

    #[test]
    fn an_environment_is_known_by_its_variable_or_by_its_files() {
        assert_eq!(left_of(&["VIRTUAL_ENV=@/gone", "POETRY_ACTIVE=1", "PATH=@/gone/bin:/bin"]), ["PATH=/bin"]);
        assert_eq!(left_of(&["PATH=@/venv/bin:@/conda/envs/x/bin:/bin", "X=@/venv/lib"]), ["PATH=/bin"]);
    }

    #[test]
    fn the_systems_own_python_and_condas_base_stay_on_the_path() {
        assert_eq!(left_of(&["VIRTUAL_ENV=/usr", "PATH=/usr/bin"]), ["PATH=/usr/bin"]);
        assert_eq!(left_of(&["CONDA_PREFIX=@/conda", "CONDA_SHLVL=1", "PATH=@/conda/bin"]), ["PATH=@/conda/bin"]);
    }

    #[test]
    fn a_home_folder_that_is_the_checkout_stays() {
        let given = ["HOME=@/my shop", "PATH=@/my shop/.cargo/bin"];
        assert_eq!(left_of(&given), given);
    }
}
