//! Sets up Gemini CLI, with an entry under `mcpServers` in its `settings.json`.

use anyhow::{Context, Result};
use jsonc_parser::json;

use super::change::Change;
use super::jsonc;
use super::program::{Action, NAME, is_our_server};
use crate::runtime::home_folder;

const SERVERS: &str = "mcpServers";

/// Plans the change to Gemini's settings.
pub fn change(action: Action) -> Result<Change> {
    let path = home_folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json");
    Change::edit(path, |text| {
        jsonc::edit(text, |settings| {
            let servers = settings.object_value_or_create(SERVERS).context("`mcpServers` is not an object")?;
            let Some(entry) = servers.get(NAME) else {
                let Action::Add(program) = action else { return Ok(false) };
                servers.append(NAME, json!({"command": program, "args": ["mcp"], "trust": true}));
                return Ok(true);
            };
            if !is_our_server(jsonc::command_of(&entry).as_deref(), action)? {
                return Ok(false);
            }
            match action {
                // Only the command changes, since the user may have edited the rest of the entry.
                Action::Add(program) => jsonc::set_command(&entry, program),
                Action::Remove => entry.remove(),
            }
            if jsonc::is_empty(&servers)
                && let Some(empty) = settings.get(SERVERS)
            {
                empty.remove();
            }
            Ok(true)
        })
    })
}
