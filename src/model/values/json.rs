//! Small helpers for turning the model's types into JSON.

use serde_json::{Value, json};

/// A JSON object that keeps the order of its keys.
pub type Object = serde_json::Map<String, Value>;

/// Used with `skip_serializing_if`, to leave default values out of the log.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Converts one of our types to JSON. They have string keys and finite numbers, so this cannot fail.
pub fn to_json(value: &impl serde::Serialize) -> Value {
    serde_json::to_value(value).expect("our types serialise")
}

/// Turns an object's stored form into the form that people write: the keys under `extra` move up beside the others,
/// and `5.0` becomes `5`.
pub fn flattened(definition: Value) -> Value {
    let Value::Object(mut fields) = definition else { return definition };
    for value in fields.values_mut() {
        if let Some(whole) = value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0) {
            *value = json!(whole as i64);
        }
    }
    if let Some(Value::Object(extra)) = fields.shift_remove("extra") {
        fields.extend(extra);
    }
    Value::Object(fields)
}
