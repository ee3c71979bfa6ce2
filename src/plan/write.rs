//! Writes tasks and plans as TOML.

use crate::model::{Object, TaskSpec, records, to_json};

/// A `[tasks.ID]` table for each task, without the keys that have their default value.
pub fn tasks_as_toml<'a>(tasks: impl IntoIterator<Item = &'a TaskSpec>) -> String {
    let table = |task: &TaskSpec| {
        let mut fields = records::flattened(to_json(task)).as_object().cloned().unwrap_or_default();
        let has_usual_attempts = task.max_attempts == TaskSpec::DEFAULT_MAX_ATTEMPTS;
        fields.retain(|key, _| match key.as_str() {
            "id" | "planned_for" => false,
            "max_attempts" => !has_usual_attempts,
            _ => true,
        });
        (task.id.to_string(), fields.into())
    };
    let tasks: Object = tasks.into_iter().map(table).collect();
    toml::to_string(&serde_json::json!({"tasks": tasks})).unwrap_or_default()
}

/// `text` as a TOML string.
pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

pub fn document_as_toml(document: &serde_json::Value) -> String {
    toml::to_string_pretty(document).unwrap_or_default()
}
