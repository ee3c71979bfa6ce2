//! Edits a JSON settings file that may have comments, and keeps its comments, order and layout.

use anyhow::Result;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstObject, CstObjectProp, CstRootNode};

use crate::store::hinted;

/// Returns the new text, or `None` if `edit` returns false to say that it changed nothing.
pub fn edit(text: &str, edit: impl FnOnce(&CstObject) -> Result<bool>) -> Result<Option<String>> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &options).map_err(|error| hinted(error.to_string(), "fix it first"))?;
    let object = root.object_value_or_create().ok_or_else(|| hinted("it contains no object", "fix it first"))?;
    let is_changed = edit(&object)?;
    if is_changed && is_empty(&object) {
        object.replace_with(jsonc_parser::json!({}));
    }
    Ok(is_changed.then(|| root.to_string()))
}

/// The `command` field of the object that is `entry`'s value.
pub fn command_of(entry: &CstObjectProp) -> Option<String> {
    entry.object_value()?.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
}

pub fn set_command(entry: &CstObjectProp, command: &str) {
    if let Some(old) = entry.object_value().and_then(|entry| entry.get("command")) {
        old.set_value(command.into());
    }
}

/// Whether the object has nothing in it, not even a comment.
pub fn is_empty(object: &CstObject) -> bool {
    object.properties().is_empty() && !object.children().iter().any(|child| child.is_comment())
}
