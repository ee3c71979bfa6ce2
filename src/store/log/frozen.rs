//! Checks that every field of a released format is still read. Serde would silently skip one that had been renamed.

use std::process::Command;

use serde_json::Value;

use super::line::{Line, decode};
use crate::model::to_json;

/// Whether `now` contains everything in `then`. A later version may add fields.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| keeps(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn each_event_of_format_1_is_read_without_loss() {
    let folder = tempfile::tempdir().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/format-1.tar.gz");
    assert!(Command::new("tar").args(["-xzof", archive]).current_dir(&folder).status().unwrap().success());
    let files = walkdir::WalkDir::new(&folder).into_iter().flatten();
    let logs: Vec<_> = files.filter(|file| file.file_name() == "events.ndjson").collect();
    assert_eq!(logs.len(), 3);

    for log in logs {
        for text in std::fs::read_to_string(log.path()).unwrap().lines() {
            let Ok(Line::Ours { event, .. }) = decode(text.as_bytes(), /* chain_has_begun */ true) else {
                panic!("cannot read {text}")
            };
            let (read, written) = (to_json(&event.change), serde_json::from_str::<Value>(text).unwrap());
            assert!(keeps(&read, &written["data"]), "{text}\nis read as\n{read}");
            assert_eq!(event.aos1_type(), written["type"], "{text}");
        }
    }
}
