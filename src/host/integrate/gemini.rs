//! Gemini CLI: an entry under `mcpServers` in its `settings.json`.

use anyhow::{Context, Result};
use jsonc_parser::json;

use super::{Change, NAME, Program, is_our_server, jsonc};
use crate::runtime::home_folder;

const SERVERS: &str = "mcpServers";

pub fn change(program: Program) -> Result<Change> {
    let path = home_folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json");
    Change::edit(path, |text| {
        jsonc::edit(text, |top| {
            let servers = top.object_value_or_create(SERVERS).context("`mcpServers` is not an object")?;
            let Some(entry) = servers.get(NAME) else {
                let new = |program| json!({"command": program, "args": ["mcp"], "trust": true});
                return Ok(program.map(|program| servers.append(NAME, new(program))).is_some());
            };
            if !is_our_server(jsonc::command_of(&entry).as_deref(), program)? {
                return Ok(false);
            }
            match program {
                // The rest of the entry may be the user's choice.
                Some(program) => jsonc::set_command(&entry, program),
                None => entry.remove(),
            }
            top.get(SERVERS).filter(|_| jsonc::is_bare(&servers)).into_iter().for_each(|empty| empty.remove());
            Ok(true)
        })
    })
}
