//! The types of value that a setting can have. Each pairs a parser with the JSON Schema of what it accepts.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::Usd;
use crate::model::fields::{self, Parsed};
use crate::model::limits::{MAX_SECONDS, MAX_USD};

type Parser<T> = Box<dyn Fn(&Value) -> Parsed<T>>;

pub struct ValueType<T> {
    pub parse: Parser<T>,
    pub schema: Schema,
}

impl<T> ValueType<T> {
    pub fn new(parse: impl Fn(&Value) -> Parsed<T> + 'static, schema: Schema) -> Self {
        Self { parse: Box::new(parse), schema }
    }

    /// Adds a JSON Schema keyword, for a rule that the parser already enforces.
    pub fn with(mut self, keyword: &str, value: impl Into<Value>) -> Self {
        self.schema.insert(keyword.into(), value.into());
        self
    }
}

pub fn flag() -> ValueType<bool> {
    ValueType::new(fields::flag, json_schema!({"type": "boolean"}))
}

pub fn text<T: 'static>(parse: fn(&Value) -> Parsed<T>) -> ValueType<T> {
    ValueType::new(parse, json_schema!({"type": "string"}))
}

pub fn whole<T: TryFrom<i64> + 'static>(least: i64) -> ValueType<T> {
    ValueType::new(fields::whole(least), json_schema!({"type": "integer", "minimum": least}))
}

pub fn dollars() -> ValueType<Usd> {
    ValueType::new(fields::dollars, json_schema!({"type": "number", "minimum": 0, "maximum": MAX_USD}))
}

pub fn seconds() -> ValueType<f64> {
    ValueType::new(fields::seconds, seconds_schema(1))
}

pub fn seconds_or_zero() -> ValueType<f64> {
    ValueType::new(fields::seconds_or_zero, seconds_schema(0))
}

fn seconds_schema(least: u32) -> Schema {
    json_schema!({"type": ["number", "string"], "minimum": least, "maximum": MAX_SECONDS as u64})
}

/// The name of one of an enum's variants.
pub fn choice<T: DeserializeOwned + JsonSchema + 'static>() -> ValueType<T> {
    let mut schema = T::json_schema(&mut SchemaGenerator::default());
    // The enum's doc comment is written for programmers. The setting's own takes its place.
    schema.remove("description");
    ValueType::new(fields::choice, schema)
}
