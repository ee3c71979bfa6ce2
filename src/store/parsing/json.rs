//! Parses JSON that people and other tools wrote: it finds repeated keys, accepts broken surrogate pairs and explains
//! common mistakes.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Error, Value};

use crate::model::Object;
use crate::model::text::excerpt;

pub struct Parsed {
    pub value: Value,
    /// The error for the first key that appears twice in an object. `value` has the later of the two.
    pub repeated: Option<Error>,
}

pub fn parse(text: &str) -> Result<Parsed, Error> {
    let text = without_lone_surrogates(text);
    match serde_json::from_str(&text) {
        Ok(UniqueKeys(value)) => Ok(Parsed { value, repeated: None }),
        Err(error) if error.is_data() => Ok(Parsed { value: serde_json::from_str(&text)?, repeated: Some(error) }),
        Err(error) => Err(error),
    }
}

/// An error's message, without its place.
pub fn cause(error: &Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause).to_owned()
}

/// Returns the cause of an error in `text` and a hint. Common mistakes are named.
pub fn explain(text: &str, error: &Error) -> (String, &'static str) {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    let is_at = |words: &[&str]| words.iter().any(|word| rest.starts_with(word));
    let cause = cause(error);
    let (cause, hint) = match cause.as_str() {
        cause if error.is_data() => (cause, "keep the one that you mean"),
        _ if text.trim().is_empty() => ("the file is empty", "write JSON in it, or delete it"),
        "trailing comma" => ("trailing comma", "remove the comma before this bracket"),
        "recursion limit exceeded" => ("the JSON is nested too deeply", "keep it within 64 levels"),
        _ if is_at(&["<<<<<<<", "=======", ">>>>>>>"]) => ("a merge left its conflict markers", "keep one side"),
        _ if is_at(&["```"]) => ("a Markdown fence stands around the JSON", "remove the lines with ```"),
        _ if is_at(&["//", "/*", "#"]) => ("JSON has no comments", "remove the comment"),
        _ if is_at(&["NaN", "Infinity"]) => ("JSON has no NaN or Infinity", "write a number, or leave the field out"),
        _ if is_at(&["'", "“", "”"]) => ("JSON text goes in straight double quotes", "write \" here"),
        cause => (cause, "fix the JSON here, or just before"),
    };
    (cause.to_owned(), hint)
}

/// Replaces each lone surrogate escape with U+FFFD. JavaScript writes one, such as `\ud83d`, when it cuts a string
/// inside an emoji.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    const ESCAPE_BYTES: usize = r"\u0000".len();
    let code_unit = |at: usize| u16::from_str_radix(text.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok();
    let (mut fixed, mut from) = (Cow::Borrowed(text), 0);
    while let Some(at) = text.as_bytes().get(from..).and_then(|rest| memchr::memchr(b'\\', rest)).map(|n| from + n) {
        from = at + 2;
        // A high surrogate (D800 to DBFF) is valid only before a low one (DC00 to DFFF).
        match (code_unit(at), code_unit(at + ESCAPE_BYTES)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => from = at + 2 * ESCAPE_BYTES,
            (Some(0xd800..0xe000), _) => fixed.to_mut().replace_range(at..at + ESCAPE_BYTES, r"\ufffd"),
            _ => {}
        }
    }
    fixed
}

/// A value in which no object repeats a key.
struct UniqueKeys(Value);

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UniqueKeysVisitor).map(Self)
    }
}

struct UniqueKeysVisitor;

macro_rules! visit_scalars {
    ($($method:ident $scalar:ty),*) => {
        $(fn $method<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for UniqueKeysVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(UniqueKeys(item)) = list.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Object::new();
        while let Some(key) = map.next_key::<String>()? {
            match fields.entry(key) {
                serde_json::map::Entry::Vacant(field) => drop(field.insert(map.next_value::<UniqueKeys>()?.0)),
                serde_json::map::Entry::Occupied(field) => {
                    return Err(A::Error::custom(format!("the key `{}` appears twice", excerpt(field.key(), 60))));
                }
            }
        }
        Ok(Value::Object(fields))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_repeated_key_is_found_at_any_depth() {
        let Parsed { value, repeated } = parse("[{\"a\": {\"b\": 1,\n\"b\": 2}}]").unwrap();
        assert_eq!(value, json!([{"a": {"b": 2}}]));
        assert_eq!(repeated.map(|error| (error.line(), cause(&error))), Some((2, "the key `b` appears twice".into())));
        assert!(parse(r#"[{"a": 1}, {"a": {"a": null}}]"#).unwrap().repeated.is_none());
    }

    #[test]
    fn a_common_mistake_is_named() {
        for (text, word) in [
            ("```json\n{}\n```", "fence"),
            ("{\"é\": 1, // why\n}", "comments"),
            ("{\r\n\"a\": NaN}", "NaN"),
            ("[-Infinity]", "Infinity"),
            ("{“a”: 1}", "quotes"),
            ("[\n<<<<<<< HEAD\n]", "conflict"),
            ("[1 2]", "expected `,`"),
        ] {
            let (cause, _) = explain(text, &parse(text).err().unwrap());
            assert!(cause.contains(word), "{text}: {cause}");
        }
    }

    #[test]
    fn half_a_character_reads_as_the_replacement_character() {
        let value = parse(r#"["\ud83d", "\ud83d\ude00", "\ude00é", "\\ud83d"]"#).unwrap().value;
        assert_eq!(value, json!(["\u{fffd}", "😀", "\u{fffd}é", "\\ud83d"]));
    }
}
