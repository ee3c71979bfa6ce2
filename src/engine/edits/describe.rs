//! Shows a person what an edit changes.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::records::flattened;
use crate::model::{Edit, EditTarget, StatusEdit};

/// One line for each field that the edit changes, with both values in full.
pub fn differences(edit: &Edit) -> Vec<String> {
    let mut lines = Vec::new();
    let [before, after] = [&edit.before, &edit.after].map(|version| {
        let mut version = version.clone();
        // A config's `layers` only repeat its settings.
        if let (EditTarget::Config, Value::Object(config)) = (&edit.record, &mut version) {
            config.shift_remove("layers");
        }
        version
    });
    compare(&format!("{}:", edit.record), &before, &after, &mut lines);
    lines.extend(edit.status.map(|status| match status {
        StatusEdit::MarkDone => format!("{}: marked done, with no checks run", edit.record),
        StatusEdit::Cancel => format!("{}: cancelled", edit.record),
        StatusEdit::Retry => format!("{}: tried again", edit.record),
    }));
    lines
}

fn compare(name: &str, before: &Value, after: &Value, lines: &mut Vec<String>) {
    let shown = |value: &Value| if value.is_null() { "nothing".to_owned() } else { value.to_string() };
    match (flattened(before.clone()), flattened(after.clone())) {
        (before, after) if before == after => {}
        (Value::Object(before), Value::Object(after)) => {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let [was, is] = [&before, &after].map(|fields| fields.get(key).unwrap_or(&Value::Null));
                compare(&format!("{name} {key}"), was, is, lines);
            }
        }
        (before, after) => lines.push(format!("{name} {} -> {}", shown(&before), shown(&after))),
    }
}
