//! The config's settings for keeping jobs apart: worktrees, the test guard and the sandbox.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::documents::fields::{self, Fields, Parsed};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Isolation {
    pub workspace: Workspace,
    /// Runs in each worktree before anything else does.
    pub setup: Option<String>,
    /// Files of the user's that git does not carry into a worktree.
    pub copy: Vec<String>,
    /// Folders that are handed on from a finished worktree to a new one.
    pub cache: Vec<String>,
    pub worktree_folder: Option<String>,
    pub test_guard: TestGuard,
    pub sandbox: Option<Sandbox>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workspace {
    #[default]
    Shared,
    Worktree,
}

/// The laxest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestGuard {
    Off,
    #[default]
    On,
    /// A changed assertion waits for a person too.
    Strict,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sandbox {
    pub network: bool,
    pub writable: Vec<String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { network: true, writable: Vec::new() }
    }
}

impl Isolation {
    pub fn read(fields: &mut Fields) -> Self {
        Self {
            workspace: fields.take("workspace", fields::choice).unwrap_or_default(),
            setup: fields.take("setup", fields::command_or_blank).flatten(),
            copy: fields.list("copy", path_in_project).unwrap_or_default(),
            cache: fields.list("cache", path_in_project).unwrap_or_default(),
            worktree_folder: fields.take("worktree_folder", whole_path),
            test_guard: fields.take("test_guard", fields::choice).unwrap_or_default(),
            sandbox: Sandbox::read(fields),
        }
    }
}

impl Sandbox {
    fn read(config: &mut Fields) -> Option<Self> {
        let (value, path) = (config.raw("sandbox")?, config.path.key("sandbox"));
        if let Value::Bool(is_on) = value {
            return is_on.then(Self::default);
        }
        let mut fields = Fields::open("`sandbox`, unless it is true or false,", value, path, config.problems);
        let sandbox = Self {
            network: fields.take("network", fields::flag).unwrap_or(true),
            writable: fields.list("writable", whole_path).unwrap_or_default(),
        };
        fields.refuse_rest();
        Some(sandbox)
    }
}

fn path_in_project(value: &Value) -> Parsed<String> {
    let path: String = fields::id(value)?;
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty() && *part != ".").collect();
    let leaves = path.starts_with(['/', '~']) || parts.iter().any(|part| ["..", ".git"].contains(part));
    if leaves || parts.is_empty() || path.contains(['*', '?']) {
        return Err("the name of a file or folder inside the project, such as \".env\", and no glob".into());
    }
    Ok(parts.join("/"))
}

fn whole_path(value: &Value) -> Parsed<String> {
    let path = fields::argument(value)?;
    let is_whole = path.starts_with('/') || path.starts_with("~/");
    if is_whole { Ok(path) } else { Err("a path that starts with / or ~/".into()) }
}
