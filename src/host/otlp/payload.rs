//! Spans in OTLP's JSON, where ids are hex, enums are numbers and 64-bit integers are strings.

use serde_json::{Map, Value, json};

use crate::model::{Digest, Timestamp};

const TRACE_ID_DIGITS: usize = 32;
const SPAN_ID_DIGITS: usize = 16;
const KIND_INTERNAL: u8 = 1;
const STATUS_ERROR: u8 = 2;

/// One span. The trace, span and parent ids that are sent are the first digits of these hashes.
pub struct Span {
    pub trace: Digest,
    pub id: Digest,
    pub parent: Option<Digest>,
    pub name: String,
    pub start: Timestamp,
    pub end: Timestamp,
    /// An attribute whose value is null is not sent.
    pub attributes: Vec<(&'static str, Value)>,
    /// The kind of failure, if the span ended in one.
    pub error: Option<String>,
}

/// Returns the body of an export request.
pub fn request(resource: &Map<String, Value>, spans: &[Span]) -> Value {
    let resource = attributes(resource.iter().map(|(key, value)| (key.as_str(), value)));
    let scope = json!({"name": "aos", "version": env!("CARGO_PKG_VERSION")});
    let spans: Value = spans.iter().map(span).collect();
    json!({"resourceSpans": [{"resource": {"attributes": resource}, "scopeSpans": [{"scope": scope, "spans": spans}]}]})
}

fn span(span: &Span) -> Value {
    let nanoseconds = |time: Timestamp| format!("{}", i128::from(time.millis().max(0)) * 1_000_000);
    let error = json!(span.error);
    let pairs = span.attributes.iter().map(|(key, value)| (*key, value));
    json!({
        "traceId": &span.trace.as_str()[..TRACE_ID_DIGITS],
        "spanId": &span.id.as_str()[..SPAN_ID_DIGITS],
        "parentSpanId": span.parent.as_ref().map_or("", |parent| &parent.as_str()[..SPAN_ID_DIGITS]),
        "name": span.name,
        "kind": KIND_INTERNAL,
        "startTimeUnixNano": nanoseconds(span.start),
        // The end may lie before the start if the clock was set back in between.
        "endTimeUnixNano": nanoseconds(span.end.max(span.start)),
        "attributes": attributes(pairs.chain([("error.type", &error)])),
        "status": if error.is_null() { json!({}) } else { json!({"code": STATUS_ERROR, "message": error}) },
    })
}

fn attributes<'a>(pairs: impl Iterator<Item = (&'a str, &'a Value)>) -> Value {
    let typed = |value: &Value| match value {
        Value::String(_) => Some(json!({"stringValue": value})),
        Value::Bool(_) => Some(json!({"boolValue": value})),
        Value::Number(number) if number.is_f64() => Some(json!({"doubleValue": value})),
        Value::Number(number) => Some(json!({"intValue": number.as_i64().unwrap_or(i64::MAX).to_string()})),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    };
    pairs.filter_map(|(key, value)| Some(json!({"key": key, "value": typed(value)?}))).collect()
}
