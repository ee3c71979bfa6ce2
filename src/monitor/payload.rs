//! What Claude Code hands a hook. Much of it is private, and `record` alone decides what is kept.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The events that tell us something. Any other is passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    PermissionRequest,
    Notification,
    SubagentStart,
    SubagentStop,
    Stop,
    StopFailure,
    Interrupt,
}

/// Values stay unparsed until they are asked for, so that a huge or odd one costs little and spoils no other.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

pub struct Payload<'a> {
    pub event: Event,
    fields: Fields<'a>,
    input: Fields<'a>,
}

fn parsed<'a, T: Deserialize<'a>>(fields: &Fields<'a>, key: &str) -> Option<T> {
    serde_json::from_str(fields.get(key)?.get()).ok()
}

impl<'a> Payload<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        let fields: Fields = serde_json::from_str(json.trim_start_matches('\u{feff}')).ok()?;
        let input = parsed(&fields, "tool_input").unwrap_or_default();
        Some(Self { event: parsed(&fields, "hook_event_name")?, fields, input })
    }

    pub fn text(&self, key: &str) -> Option<String> {
        parsed(&self.fields, key)
    }

    /// The person cut the tool short, so its failure says nothing.
    pub fn is_interrupt(&self) -> bool {
        parsed(&self.fields, "is_interrupt") == Some(true)
    }

    /// The command line, if the tool is the shell.
    pub fn command(&self) -> Option<String> {
        (self.text("tool_name")? == "Bash").then(|| parsed(&self.input, "command"))?
    }

    /// The file, if the tool is one that writes a file.
    pub fn written_file(&self) -> Option<String> {
        match self.text("tool_name")?.as_str() {
            "Write" | "Edit" | "MultiEdit" => parsed(&self.input, "file_path"),
            "NotebookEdit" => parsed(&self.input, "notebook_path"),
            _ => None,
        }
    }

    /// The tool's whole input, as JSON.
    pub fn input(&self) -> &str {
        self.fields.get("tool_input").map_or("", |input| input.get())
    }
}
