//! Reads the four JSON files for `validate`, a record at a time, and checks each record against its schema.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;

use serde_json::Value;
use serde_json::value::RawValue;

use super::findings::{Fault, quoted};
use super::schema::{self, Schema};
use super::{Findings, Rule, StateFile};
use crate::model::FieldPath;
use crate::store::json;
use crate::store::source::{self, BadInput, JsonLocator, Source};

/// One task or agent in its file's list, or the whole of `goal.json` or `heartbeat.json`.
pub struct FileRecord {
    span: Range<usize>,
    pub id: Option<String>,
    /// The `seq` of the event that last changed the record, if the file says.
    pub rev: Option<u64>,
}

/// A file that is valid JSON. It keeps its text, which takes several times less memory than its parsed values. `Facts`
/// is what the rules need from each record.
pub struct Document<Facts> {
    pub file: StateFile,
    source: Source,
    pub records: Vec<(FileRecord, Facts)>,
    /// The first record with each id.
    pub positions: HashMap<String, usize>,
}

/// What the rules need from a task. A field of the wrong type has already been reported, and counts as missing here.
pub struct TaskFacts {
    pub goal_id: Option<String>,
    pub assignee: Option<String>,
    pub depends_on: Vec<Option<String>>,
    pub attempts: Option<f64>,
    pub max_attempts: Option<f64>,
    pub is_done: bool,
    pub is_gated: bool,
}

pub struct AgentFacts {
    pub current_task: Option<String>,
}

/// The JSON files. One that is missing or is not JSON has been reported, and is `None`.
#[derive(Default)]
pub struct Documents {
    pub goal: Option<Document<Value>>,
    pub tasks: Option<Document<TaskFacts>>,
    pub agents: Option<Document<AgentFacts>>,
    pub heartbeat: Option<Document<Value>>,
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

impl Documents {
    /// Reads the files in the reverse of the order in which aos writes them, so a file read later is never older.
    pub fn load(dir: &Path, findings: &mut Findings) -> Self {
        let files = [StateFile::Goal, StateFile::Tasks, StateFile::Agents, StateFile::Heartbeat];
        let [goal, tasks, agents, heartbeat] = files.map(|file| read(dir, file, findings));
        let task = |task: Value| TaskFacts {
            goal_id: text(&task["goal_id"]),
            assignee: text(&task["assignee"]),
            depends_on: task["depends_on"].as_array().into_iter().flatten().map(text).collect(),
            attempts: task["attempts"].as_f64(),
            max_attempts: task["max_attempts"].as_f64(),
            is_done: task["status"] == "done",
            is_gated: task["approval"] == "before" || task["approval"] == "both",
        };
        let agent = |agent: Value| AgentFacts { current_task: text(&agent["current_task"]) };
        Self {
            goal: goal.and_then(|found| found.check(schema::GOAL, findings, |goal| goal)),
            tasks: tasks.and_then(|found| found.check(schema::TASKS, findings, task)),
            agents: agents.and_then(|found| found.check(schema::AGENTS, findings, agent)),
            heartbeat: heartbeat.and_then(|found| found.check(schema::HEARTBEAT, findings, |beat| beat)),
        }
    }
}

/// Fails unless `path` is a regular file. Opening a pipe would block for ever.
pub fn ensure_file(path: &Path) -> io::Result<()> {
    if path.metadata()?.is_file() { Ok(()) } else { Err(io::Error::other("it is not a regular file")) }
}

pub fn unreadable(file: StateFile, error: &io::Error) -> Fault {
    match error.kind() {
        ErrorKind::NotFound => file.fault("the file is missing"),
        _ => file.fault(format!("cannot read the file: {error}")).hint("check its type, size and permissions"),
    }
}

fn syntax_fault(file: StateFile, input: BadInput) -> Fault {
    let Some(first) = input.shown.into_iter().next() else { return file.fault("it is not JSON") };
    let (line, column) = first.place.unwrap_or((1, 1));
    let column = if column > 1 { format!(", at column {column}") } else { String::new() };
    file.fault_at(line, format!("it is not JSON: {}{column}", first.message)).hint(first.hint)
}

/// Reads a file's text. Its records are still to be filled in, by `Document::check`.
fn read(dir: &Path, file: StateFile, findings: &mut Findings) -> Option<Document<()>> {
    let path = dir.join(file.name());
    let bytes = ensure_file(&path).and_then(|()| source::read_bounded(&path));
    let bytes = bytes.map_err(|error| findings.add(Rule::FileMissing, || unreadable(file, &error))).ok()?;
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
        let message = format!("the file starts with a {} byte order mark", encoding.name());
        findings.add(Rule::ByteOrderMark, || file.fault_at(1, message));
    }
    let source = Source::decode(file.name(), &bytes);
    let source = source.map_err(|error| findings.add(Rule::JsonSyntax, || syntax_fault(file, error))).ok()?;
    Some(Document { file, source, records: Vec::new(), positions: HashMap::new() })
}

impl Document<()> {
    /// Splits the file into records, checks each against `schema`, and keeps what `facts` extracts from it.
    fn check<Facts>(
        self,
        schema: &str,
        findings: &mut Findings,
        facts: impl Fn(Value) -> Facts,
    ) -> Option<Document<Facts>> {
        let schema = Schema::of_record(schema);
        let (mut records, mut positions) = (Vec::new(), HashMap::new());
        for span in self.spans(findings)? {
            let value = self.parse(&span, findings)?;
            let record = FileRecord { span, id: text(&value["id"]), rev: value["rev"].as_u64() };
            let position = records.len();
            let name = || self.name_of(&record, position);
            for error in schema.validator.iter_errors(&value) {
                findings.add(Rule::Schema, || {
                    let problem = schema.explain(&error);
                    let message = format!("{}: {}", name(), problem.message);
                    self.fault_in(&record, &problem.path, message).hint(problem.hint.to_string())
                });
            }
            if let Some(id) = &record.id {
                let first_position = *positions.entry(id.clone()).or_insert(position);
                if first_position != position {
                    findings.add(Rule::UniqueId, || self.fault(&record, "id", format!("{} is listed again", name())));
                }
            }
            records.push((record, facts(value)));
        }
        Some(Document { file: self.file, source: self.source, records, positions })
    }

    /// The byte range of each record in the text.
    fn spans(&self, findings: &mut Findings) -> Option<Vec<Range<usize>>> {
        let text = &self.source.text;
        let span = |item: &RawValue| {
            let start = item.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + item.get().len()
        };
        let is_list = matches!(self.file, StateFile::Tasks | StateFile::Agents);
        let items =
            if is_list { serde_json::from_str(text) } else { serde_json::from_str(text).map(|only| vec![only]) };
        if let Ok(items) = items {
            return Some(items.into_iter().map(span).collect());
        }
        // `Source::json` explains a syntax error better.
        match self.source.json() {
            Err(error) => findings.add(Rule::JsonSyntax, || syntax_fault(self.file, error)),
            Ok(_) => findings.add(Rule::Schema, || {
                self.file.fault_at(1, "it is not a list").hint("put the records between [ and ]")
            }),
        }
        None
    }

    fn parse(&self, span: &Range<usize>, findings: &mut Findings) -> Option<Value> {
        let line = |line_in_span: usize| self.source.place(span.start).0 + line_in_span.saturating_sub(1);
        match json::parse(&self.source.text[span.clone()]) {
            Ok(json::Parsed { value, repeated }) => {
                if let Some(repeated) = repeated {
                    findings
                        .add(Rule::DuplicateKey, || self.file.fault_at(line(repeated.line()), json::cause(&repeated)));
                }
                Some(value)
            }
            Err(error) => {
                let message = format!("it is not JSON: {}", json::cause(&error));
                findings.add(Rule::JsonSyntax, || self.file.fault_at(line(error.line()), message));
                None
            }
        }
    }
}

impl<Facts> Document<Facts> {
    /// Parses the record again, since only its text is kept.
    pub fn value_of(&self, record: &FileRecord) -> Value {
        json::parse(&self.source.text[record.span.clone()]).map(|parsed| parsed.value).unwrap_or_default()
    }

    /// How a message names a record.
    pub fn name_of(&self, record: &FileRecord, position: usize) -> String {
        let noun = match self.file {
            StateFile::Tasks => "task",
            StateFile::Agents => "agent",
            StateFile::Goal => return "the goal".into(),
            StateFile::Heartbeat | StateFile::Log | StateFile::NextLog => return "the beat".into(),
        };
        record
            .id
            .as_ref()
            .map_or_else(|| format!("{noun} number {}", position + 1), |id| format!("{noun} {}", quoted(id)))
    }

    /// A fault on the line of the record's field `key`.
    pub fn fault(&self, record: &FileRecord, key: &str, message: String) -> Fault {
        self.fault_in(record, &FieldPath::default().key(key), message)
    }

    pub fn fault_in(&self, record: &FileRecord, path: &FieldPath, message: String) -> Fault {
        let offset = record.span.start + JsonLocator::new(&self.source.text[record.span.clone()]).offset_of(path);
        self.file.fault_at(self.source.place(offset).0, message)
    }
}
