//! The path by which an agent CLI runs aos, and how to recognise it in the CLI's settings.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::store::hinted;

/// The name of the program, of the MCP server and of the plugin.
pub const NAME: &str = "aos";

/// What to do in a CLI's settings.
#[derive(Clone, Copy, PartialEq)]
pub enum Action<'a> {
    /// Register the aos at this path, or update the path if aos is registered already.
    Add(&'a str),
    Remove,
}

/// The path of aos to write into the settings. It is absolute, since an editor's PATH is often not the shell's. A link
/// on PATH is preferred to its target, which an upgrade may move.
pub fn own_path() -> Result<String> {
    let own = std::env::current_exe()?.canonicalize()?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut on_path = std::env::split_paths(&path).filter(|dir| dir.is_absolute()).map(|dir| dir.join(NAME));
    let program = on_path.find(|found| found.canonicalize().is_ok_and(|target| target == own)).unwrap_or(own);
    let program =
        program.to_str().ok_or_else(|| hinted("the path of aos is not UTF-8", "install it somewhere else"))?;
    ensure!(
        !program.contains('$'),
        hinted(format!("{program} contains a `$`, which the client would expand"), "install aos elsewhere")
    );
    Ok(program.into())
}

/// Whether `command` is a program named `aos`, or is the path that is being added.
pub fn is_aos(command: &str, action: Action) -> bool {
    Path::new(command).ends_with(NAME) || action == Action::Add(command)
}

/// Whether the server that is registered under our name is aos. Any other is an error only when adding ours.
pub fn is_our_server(command: Option<&str>, action: Action) -> Result<bool> {
    let is_ours = command.is_some_and(|command| is_aos(command, action));
    ensure!(
        is_ours || action == Action::Remove,
        hinted("it has an MCP server named `aos` that is not ours", "rename that one")
    );
    Ok(is_ours)
}
