//! The three-way merge: carries what changed between two versions of a definition over to a third.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::{Object, to_json};

/// Criteria merge one by one, by id. Every other list is a single value.
const KEYED_LIST: &str = "success_criteria";

/// `versions` runs from the one that the editor opened to the current one.
///
/// A field that the editor changed takes their value, unless it has had that value since they opened it:
/// then this is an old buffer saved again, and the field has moved on.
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
    let (Some(Value::Object(theirs)), Some(Value::Object(ours))) = (saved, current) else { return saved.cloned() };
    let keys = theirs.keys().chain(ours.keys().filter(|key| !theirs.contains_key(*key)));
    let merged = keys.filter_map(|key| {
        let versions: Vec<Option<&Value>> = versions.iter().map(|version| version.and_then(|v| v.get(key))).collect();
        Some((key.clone(), merge_values(theirs.get(key), &versions)?))
    });
    Some(Value::Object(merged.collect()))
}

/// An empty map is left out of a definition, but must still merge key by key.
fn spell_out_maps(definition: &mut Value) {
    let Value::Object(fields) = definition else { return };
    for map in ["inputs", "extra"] {
        fields.entry(map).or_insert_with(|| Object::new().into());
    }
    fields.get_mut("budget").map(spell_out_maps);
    fields.get_mut(KEYED_LIST).and_then(Value::as_array_mut).into_iter().flatten().for_each(spell_out_maps);
}

fn keyed(mut definition: Value) -> Value {
    spell_out_maps(&mut definition);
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
