//! Registers aos with an agent CLI, in the user's own settings for it. Every change is worked out first, to be shown.

mod change;
mod claude;
mod codex;
mod gemini;
mod jsonc;

use std::path::Path;

use anyhow::{Result, ensure};

use crate::store::hinted;
pub use change::Change;

/// The name of the MCP server, and of the plugin.
const NAME: &str = "aos";

#[derive(Clone, Copy)]
pub enum Client {
    Claude,
    Codex,
    Gemini,
}

#[derive(Default)]
pub struct Integration {
    /// In the order in which to make them. A file that is as it should be has none.
    pub changes: Vec<Change>,
    /// What of the user's own was left in our way.
    pub notes: Vec<String>,
}

/// `None` takes aos out. Otherwise it is the path by which the client is to run aos.
type Program<'a> = Option<&'a str>;

impl Client {
    pub fn add(self) -> Result<Integration> {
        self.integration(Some(&program()?))
    }

    pub fn remove(self) -> Result<Integration> {
        self.integration(None)
    }

    fn integration(self, program: Program) -> Result<Integration> {
        let mut integration = match self {
            Self::Claude => claude::integration(program)?,
            Self::Codex => Integration { changes: vec![codex::change(program)?], notes: Vec::new() },
            Self::Gemini => Integration { changes: vec![gemini::change(program)?], notes: Vec::new() },
        };
        integration.changes.retain(|change| change.before != change.after);
        Ok(integration)
    }

    pub fn gains(self) -> &'static str {
        match self {
            Self::Claude => {
                "the MCP server, the hooks that feed `aos sessions`, a status line, and the skills /aos:plan, /aos:work \
                 and /aos:review"
            }
            Self::Codex | Self::Gemini => "the MCP server, whose tools it may then call without asking",
        }
    }

    /// What aos cannot enforce in it.
    pub fn limits(self) -> Vec<&'static str> {
        const OWN_SESSION: &str = "In a session that you start, aos cannot hold the agent to a budget or stop it. \
            Its work is checked when it is submitted.";
        const NO_HOOKS: &str = "aos has no hooks in it: its sessions are not in the monitor, no write is denied \
            beforehand, and no loop is stopped.";
        match self {
            Self::Claude => vec![
                OWN_SESSION,
                "Writes are denied and loops are stopped only in attempts that aos starts, and a write by a shell \
                 command is found only afterwards.",
                "`--bare` and `disableAllHooks` turn the hooks off.",
            ],
            Self::Codex => vec![OWN_SESSION, NO_HOOKS],
            Self::Gemini => vec![OWN_SESSION, NO_HOOKS, "It starts MCP servers only in folders that you have trusted."],
        }
    }
}

/// A path in full, since an editor's PATH is often not the shell's. A link on PATH is better than the file that it
/// leads to, which an upgrade may move.
fn program() -> Result<String> {
    let own = std::env::current_exe()?.canonicalize()?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut on_path = std::env::split_paths(&path).filter(|dir| dir.is_absolute()).map(|dir| dir.join(NAME));
    let program = on_path.find(|found| found.canonicalize().is_ok_and(|target| target == own)).unwrap_or(own);
    let program =
        program.to_str().ok_or_else(|| hinted("the path of aos is not UTF-8", "install it somewhere else"))?;
    ensure!(
        !program.contains('$'),
        hinted(format!("{program} holds a `$`, which the client would expand"), "install aos elsewhere")
    );
    Ok(program.into())
}

fn is_aos(command: &str, program: Program) -> bool {
    Path::new(command).ends_with(NAME) || Some(command) == program
}

/// Whether the server that is registered under our name may be changed. Another's is in the way only of adding ours.
fn is_our_server(command: Option<&str>, program: Program) -> Result<bool> {
    let is_ours = command.is_some_and(|command| is_aos(command, program));
    ensure!(
        is_ours || program.is_none(),
        hinted("it has an MCP server named `aos` that is not ours", "rename that one")
    );
    Ok(is_ours)
}
