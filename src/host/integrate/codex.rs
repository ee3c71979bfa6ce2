//! Sets up Codex, with a table under `mcp_servers` in its `config.toml`.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::change::Change;
use super::program::{NAME, Program, is_our_server};
use crate::runtime::home_folder;
use crate::store::hinted;

const SERVERS: &str = "mcp_servers";
/// Codex passes almost no environment to an MCP server. These tell aos which root, job and user folders to use.
const VARIABLES: [&str; 4] = ["AOS_ROOT", "AOS_JOB", "XDG_STATE_HOME", "XDG_CONFIG_HOME"];

pub fn change(program: Program) -> Result<Change> {
    Change::edit(home_folder("CODEX_HOME", ".codex").join("config.toml"), |text| edit(text, program))
}

fn edit(text: &str, program: Program) -> Result<Option<String>> {
    let mut config: DocumentMut =
        text.parse().map_err(|error: toml_edit::TomlError| hinted(error.to_string().trim_end(), "fix it first"))?;
    let mut unwritten = Table::new();
    unwritten.set_implicit(true);
    let servers = config.entry(SERVERS).or_insert(Item::Table(unwritten));
    let servers = servers.as_table_like_mut().context("`mcp_servers` is not a table")?;
    match (servers.get_mut(NAME), program) {
        (None, None) => return Ok(None),
        (None, Some(program)) => drop(servers.insert(NAME, new_entry(program))),
        (Some(entry), _) if !is_our_server(entry.get("command").and_then(Item::as_str), program)? => return Ok(None),
        (Some(entry), Some(program)) if entry["command"].as_str() == Some(program) => return Ok(None),
        // Only the command changes, since the user may have edited the rest of the entry.
        (Some(entry), Some(program)) => entry["command"] = value(program),
        (Some(_), None) => {
            let above =
                servers.remove(NAME).and_then(|entry| Some(entry.as_table()?.decor().prefix()?.as_str()?.to_owned()));
            // The parser treats the comments above a table as part of it, but they are the user's, so they are kept.
            let comments = above.filter(|above| above.contains('#')).unwrap_or_default();
            return Ok(Some(config.to_string() + &comments));
        }
    }
    Ok(Some(config.to_string()))
}

fn new_entry(program: &str) -> Item {
    Item::Table(Table::from_iter([
        ("command", value(program)),
        ("args", value(Array::from_iter(["mcp"]))),
        ("env_vars", value(Array::from_iter(VARIABLES))),
        // Without this, `codex exec` cancels each call, since it has nobody to ask.
        ("default_tools_approval_mode", value("approve")),
    ]))
}
