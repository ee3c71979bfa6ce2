//! Merges a saved definition into the current one, keeping what has changed since the editor opened the file.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::{Object, to_json};

/// Criteria merge one by one, by id. Every other list is a single value.
const KEYED_LIST: &str = "success_criteria";

/// `versions` lists the versions from the one that the editor opened to the current one.
///
/// A field takes its saved value, unless it has had that value in one of `versions`. In that case the save is an old
/// buffer, and the field keeps its current value.
pub fn merge<'a, T>(saved: &T, versions: impl IntoIterator<Item = &'a T>) -> T
where
    T: Clone + PartialEq + Serialize + DeserializeOwned + 'a,
{
    let versions: Vec<&T> = versions.into_iter().collect();
    match versions[..] {
        [] | [_] => saved.clone(),
        [opened, .., current] if opened == saved => current.clone(),
        [.., current] => {
            let versions: Vec<Value> = versions.into_iter().map(|version| keyed(to_json(version))).collect();
            let merged = merge_values(Some(&keyed(to_json(saved))), &versions.iter().map(Some).collect::<Vec<_>>());
            // Each field comes whole from a valid definition, so the result is one too.
            serde_json::from_value(unkeyed(merged.unwrap_or_default())).unwrap_or_else(|_| current.clone())
        }
    }
}

fn merge_values(saved: Option<&Value>, versions: &[Option<&Value>]) -> Option<Value> {
    let current = versions.last().copied().flatten();
    if versions.contains(&saved) {
        return current.cloned();
    }
    let (Some(Value::Object(saved_fields)), Some(Value::Object(current_fields))) = (saved, current) else {
        return saved.cloned();
    };
    let keys = saved_fields.keys().chain(current_fields.keys().filter(|key| !saved_fields.contains_key(*key)));
    let merged = keys.filter_map(|key| {
        let versions: Vec<Option<&Value>> = versions.iter().map(|version| version.and_then(|v| v.get(key))).collect();
        Some((key.clone(), merge_values(saved_fields.get(key), &versions)?))
    });
    Some(Value::Object(merged.collect()))
}

/// Adds the empty maps that serializing leaves out, so that they too merge key by key.
fn add_empty_maps(definition: &mut Value) {
    let Value::Object(fields) = definition else { return };
    for map in ["inputs", "extra"] {
        fields.entry(map).or_insert_with(|| Object::new().into());
    }
    if let Some(budget) = fields.get_mut("budget") {
        add_empty_maps(budget);
    }
    if let Some(Value::Array(criteria)) = fields.get_mut(KEYED_LIST) {
        criteria.iter_mut().for_each(add_empty_maps);
    }
}

/// Turns the list of criteria into a map by id. `unkeyed` turns it back.
fn keyed(mut definition: Value) -> Value {
    add_empty_maps(&mut definition);
    if let Some(list) = definition.get_mut(KEYED_LIST) {
        let items = list.as_array().into_iter().flatten();
        *list = Value::Object(items.map(|item| (item["id"].to_string(), item.clone())).collect::<Object>());
    }
    definition
}

fn unkeyed(mut definition: Value) -> Value {
    if let Some(list) = definition.get_mut(KEYED_LIST) {
        *list = list.as_object().into_iter().flat_map(Object::values).cloned().collect();
    }
    definition
}

#[cfg(test)]
mod properties;
