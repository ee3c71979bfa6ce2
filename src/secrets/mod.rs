//! Finds secrets in text, and masks them. All that a job prints or says passes through here before it is kept or shown.

mod search;
mod shapes;
mod stream;
#[cfg(test)]
mod tests;
mod values;

use std::cell::OnceCell;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::search::Found;
use self::search::Searcher;
pub use self::stream::StreamMasker;
pub use self::values::ENV_FILE_VARIABLE;
use crate::model::{State, to_json};
use crate::store::Root;

const MASK: &str = "[masked]";
/// In JSON, these fields say what a record is and not what a job wrote. A password that happens to match one must not spoil it.
const STRUCTURAL_FIELDS: [&str; 10] =
    ["type", "subtype", "status", "role", "model", "session_id", "sessionID", "thread_id", "how", "cause"];

/// The secrets of one project. Its files are read only once there is text to search, since most checks print nothing.
pub struct Secrets {
    folders: Vec<PathBuf>,
    copied: Vec<String>,
    searcher: OnceCell<Searcher>,
}

impl Secrets {
    /// `folders` are searched for env files, and for the files in `copied`.
    pub fn in_folders(folders: Vec<PathBuf>, copied: &[String]) -> Self {
        Self { folders, copied: copied.to_vec(), searcher: OnceCell::new() }
    }

    pub fn of(root: &Root, state: &State) -> Self {
        Self::in_folders(vec![root.workdir().to_owned()], &state.config.isolation.copy)
    }

    fn searcher(&self) -> &Searcher {
        self.searcher.get_or_init(|| Searcher::new(values::collect(&self.folders, &self.copied)))
    }

    /// The secrets in a whole text, in order.
    pub fn find(&self, text: &[u8]) -> Vec<Found<'_>> {
        if text.is_empty() {
            return Vec::new();
        }
        self.searcher().search(text, 0, true).found
    }

    pub fn mask_bytes(&self, text: &[u8]) -> Vec<u8> {
        replace(text, 0, &self.find(text))
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes())).into_owned()
    }

    /// Masks the strings in a line of JSON, so that it stays the same record. Any other line is masked as text.
    pub fn mask_json_line(&self, line: &[u8]) -> Vec<u8> {
        let found = self.find(line);
        if found.is_empty() {
            return line.to_vec();
        }
        let Ok(mut record @ Value::Object(_)) = serde_json::from_slice(line) else { return replace(line, 0, &found) };
        self.mask_json(&mut record);
        format!("{record}\n").into_bytes()
    }

    /// Masks every string in a value of ours.
    pub fn mask_in<T: Serialize + DeserializeOwned>(&self, value: &mut T) {
        let mut json = to_json(value);
        self.mask_json(&mut json);
        if let Ok(masked) = serde_json::from_value(json) {
            *value = masked;
        }
    }

    fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    if !(field.is_string() && STRUCTURAL_FIELDS.contains(&name.as_str())) {
                        self.mask_json(field);
                    }
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

/// `text` from `start` on, with each of `found` masked.
fn replace(text: &[u8], mut start: usize, found: &[Found]) -> Vec<u8> {
    let mut masked = Vec::with_capacity(text.len());
    for secret in found {
        masked.extend_from_slice(&text[start..secret.range.start]);
        masked.extend_from_slice(MASK.as_bytes());
        start = secret.range.end;
    }
    masked.extend_from_slice(&text[start..]);
    masked
}
