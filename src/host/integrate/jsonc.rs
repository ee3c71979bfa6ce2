//! Edits a settings file in place, so that its comments, order and layout stay.

use anyhow::Result;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstObject, CstObjectProp, CstRootNode};

use crate::store::hinted;

/// `None` if `edit` says that it changed nothing.
pub fn edit(text: &str, edit: impl FnOnce(&CstObject) -> Result<bool>) -> Result<Option<String>> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &options).map_err(|error| hinted(error.to_string(), "mend it first"))?;
    let top = root.object_value_or_create().ok_or_else(|| hinted("it holds no object", "mend it first"))?;
    let is_changed = edit(&top)?;
    if is_changed && is_bare(&top) {
        top.replace_with(jsonc_parser::json!({}));
    }
    Ok(is_changed.then(|| root.to_string()))
}

pub fn command_of(entry: &CstObjectProp) -> Option<String> {
    entry.object_value()?.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
}

pub fn set_command(entry: &CstObjectProp, command: &str) {
    entry.object_value().and_then(|entry| entry.get("command")).inspect(|old| old.set_value(command.into()));
}

/// Whether it holds nothing, not even a comment.
pub fn is_bare(object: &CstObject) -> bool {
    object.properties().is_empty() && !object.children().iter().any(|child| child.is_comment())
}
