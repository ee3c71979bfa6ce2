//! Parses TOML into a JSON value, so that TOML and JSON files share their readers, and finds a problem's line in it.

use serde_json::{Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::source::{BadInput, Source};
use crate::model::{FieldPath, Problem, Segment};

/// Later syntax errors are mostly caused by the first few.
const MAX_SYNTAX_ERRORS: usize = 5;

pub fn parse(source: &Source) -> Result<Value, BadInput> {
    let (table, errors) = DeTable::parse_recoverable(&source.text);
    let mut faults = BadInput::default();
    for error in errors.iter().take(MAX_SYNTAX_ERRORS) {
        let offset = error.span().map_or(0, |span| span.start);
        let fault = source.fault_at(offset, error.message(), "the file must be TOML; fix it here");
        let line = |faults: &BadInput| faults.shown.last().and_then(|fault| Some(fault.place?.0));
        // Only the first error of each line is reported.
        if line(&fault) != line(&faults) {
            faults.extend(fault);
        }
    }
    if faults.shown.is_empty() { Ok(to_json(DeValue::Table(table.into_inner()))) } else { Err(faults) }
}

/// The parser limits the depth of this recursion. A number that does not fit JSON becomes text, which numeric fields refuse.
fn to_json(value: DeValue) -> Value {
    match value {
        DeValue::String(text) => text.into_owned().into(),
        DeValue::Boolean(flag) => flag.into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix()).map_or_else(|_| number.as_str().into(), Value::from)
        }
        DeValue::Float(number) => number
            .as_str()
            .parse()
            .ok()
            .and_then(Number::from_f64)
            .map_or_else(|| number.as_str().into(), Value::Number),
        DeValue::Array(items) => items.into_iter().map(|item| to_json(item.into_inner())).collect(),
        DeValue::Table(fields) => {
            let fields =
                fields.into_iter().map(|(key, value)| (key.into_inner().into_owned(), to_json(value.into_inner())));
            Value::Object(fields.collect())
        }
    }
}

/// Gives each problem its line in the TOML file.
pub fn report(source: &Source, problems: Vec<Problem>) -> BadInput {
    let (table, _) = DeTable::parse_recoverable(&source.text);
    let document = DeValue::Table(table.into_inner());
    source.report(problems, |path| offset_of(&document, path))
}

/// Where the value at `path` is in the file. If it is missing, this is where its nearest existing parent is.
fn offset_of(document: &DeValue, path: &FieldPath) -> usize {
    let mut value = document;
    let mut offset = 0;
    for segment in &path.0 {
        let child: Option<(usize, &Spanned<DeValue>)> = match (segment, value) {
            (Segment::Key(key), DeValue::Table(fields)) => {
                fields.get_key_value(key.as_str()).map(|(key, child)| (key.span().start, child))
            }
            (Segment::Index(n), DeValue::Array(items)) => items.get(*n).map(|child| (child.span().start, child)),
            _ => None,
        };
        let Some((start, child)) = child else { break };
        value = child.get_ref();
        offset = start;
    }
    offset
}
