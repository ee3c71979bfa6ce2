//! What an agent is told, and what we understand of what it prints.

mod prompt;

pub use prompt::prompt;
use serde_json::Value;

/// Whether `line` is an agent's closing `{"type": "result"}` record, and if so whether that reports an error.
pub fn final_result_is_error(line: &str) -> Option<bool> {
    let record: Value = serde_json::from_str(line).ok()?;
    (record["type"] == "result").then(|| record["is_error"] == true || record["status"] == "error")
}
