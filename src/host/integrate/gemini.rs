//! Sets up Gemini CLI, with an entry under `mcpServers` in its `settings.json`.

use anyhow::{Context, Result};
use jsonc_parser::json;

use super::change::Change;
use super::jsonc;
use super::program::{NAME, Program, is_our_server};
use crate::runtime::home_folder;

const SERVERS: &str = "mcpServers";

/// Plans the change to Gemini's settings. `Some(program)` adds or updates our entry, and `None` removes it.
pub fn change(program: Program) -> Result<Change> {
    let path = home_folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json");
    Change::edit(path, |text| {
        jsonc::edit(text, |settings| {
            let servers = settings.object_value_or_create(SERVERS).context("`mcpServers` is not an object")?;
            let Some(entry) = servers.get(NAME) else {
                let Some(program) = program else { return Ok(false) };
                servers.append(NAME, json!({"command": program, "args": ["mcp"], "trust": true}));
                return Ok(true);
            };
            if !is_our_server(jsonc::command_of(&entry).as_deref(), program)? {
                return Ok(false);
            }
            match program {
                // Only the command changes, since the user may have edited the rest of the entry.
                Some(program) => jsonc::set_command(&entry, program),
                None => entry.remove(),
            }
            if jsonc::is_bare(&servers)
                && let Some(empty) = settings.get(SERVERS)
            {
                empty.remove();
            }
            Ok(true)
        })
    })
}
