//! Reads a service's secrets file of `NAME=value` lines, which keeps secrets out of the service's definition.

use std::path::Path;

use crate::store::source::{BadInput, Source};

/// Reads the variables. A missing file counts as empty. An error never quotes a line, since it may contain a key.
pub fn read(path: &Path) -> Result<Vec<(String, String)>, BadInput> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let source = Source::read(path, &path.to_string_lossy())?;
    let mut variables = Vec::new();
    for (index, line) in source.text.lines().enumerate() {
        let words = shlex::split(line);
        if words.as_ref().is_some_and(Vec::is_empty) {
            continue;
        }
        variables.push(words.as_deref().and_then(assignment).ok_or_else(|| {
            let hint = "write NAME=value, with the value in quotes if it has a space or a quote in it";
            BadInput::one(&source.name, Some((index + 1, 1)), "this line does not set one variable", hint)
        })?);
    }
    Ok(variables)
}

fn assignment(words: &[String]) -> Option<(String, String)> {
    let [word] = words.strip_prefix(&["export".to_owned()]).unwrap_or(words) else { return None };
    let (name, value) = word.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (is_name && !value.contains('\0')).then(|| (name.into(), value.into()))
}
