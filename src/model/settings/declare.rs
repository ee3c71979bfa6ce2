//! Declares each setting once. Its field, default, reader, JSON Schema and approval rule all follow from that.
//!
//! ```text
//! /// The most tasks that run at once.
//! max_parallel: u32 = 2 => one(whole(1)).harmless_if(is_lower),
//! ```
//!
//! The doc comment is the description that users see in the schema. After `=` comes the default, and after `=>` a
//! [`Setting`], which says how the key is read. Without `harmless_if`, an edit that an agent could have made waits for
//! a person's approval.
//!
//! Serde only writes these structs to the log and reads them back. It cannot read a person's file, because it stops
//! at the first fault. For the same reason the schema is put together here and not derived from the serde form.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use serde_json::{Value, json};

use super::value_type::{ValueType, seconds};
use crate::model::fields::Fields;
use crate::model::{flattened, to_json};

/// Defines a struct with one field for each setting, and implements `Default` and [`Section`] for it.
macro_rules! declare_settings {
    (
        $(#[$attribute:meta])*
        pub struct $section:ident {
            $(
                $(#[doc = $doc:literal])*
                $(#[serde $serde:tt])?
                $key:ident: $type:ty = $default:expr => $setting:expr,
            )*
        }
    ) => {
        $(#[$attribute])*
        pub struct $section {
            $($(#[doc = $doc])* $(#[serde $serde])? pub $key: $type,)*
        }

        impl Default for $section {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }

        const _: () = {
            use $crate::model::settings::declare;

            impl declare::Section for $section {
                fn read_keys(fields: &mut $crate::model::fields::Fields) -> Self {
                    Self {
                        $($key: declare::Setting::<$type>::read($setting, fields, stringify!($key), $default),)*
                    }
                }

                fn schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                    let mut section = schemars::json_schema!({"type": "object", "additionalProperties": false});
                    $(
                        let (key, doc) = (stringify!($key), concat!($($doc),*));
                        let setting: declare::Setting<$type> = $setting;
                        setting.add_to_schema(&mut section, generator, key, doc, $default);
                    )*
                    section
                }

                fn changed_keys(old: &Self, new: &Self) -> Vec<declare::ChangedKey> {
                    [$(declare::Setting::<$type>::changed_keys($setting, stringify!($key), &old.$key, &new.$key)),*]
                        .concat()
                }
            }
        };
    };
}
pub(crate) use declare_settings;

/// A JSON object whose keys are settings: the config itself, or a part of it.
pub trait Section: Sized + 'static {
    /// Takes the declared keys out of `fields`. A key that is missing or faulty gets its default.
    fn read_keys(fields: &mut Fields) -> Self;
    fn schema(generator: &mut SchemaGenerator) -> Schema;
    fn changed_keys(old: &Self, new: &Self) -> Vec<ChangedKey>;
}

#[derive(Clone, Copy)]
pub struct ChangedKey {
    pub key: &'static str,
    /// Whether the change may take effect without approval.
    pub is_harmless: bool,
}

type Reader<T> = Box<dyn Fn(&mut Fields, &'static str) -> Option<T>>;
type Comparer<T> = Box<dyn Fn(&'static str, &T, &T) -> Vec<ChangedKey>>;

/// How one key is read, what the schema says of it, and which edits to it are harmless.
pub struct Setting<T> {
    reader: Reader<T>,
    schema: Box<dyn Fn(&mut SchemaGenerator) -> Schema>,
    comparer: Comparer<T>,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    Required,
    /// `null` means the same as leaving the key out.
    Nullable,
    /// The default depends on other keys, so the schema states none.
    VaryingDefault,
    /// The key ends in `_s`, and may also be written without that ending.
    Time,
    /// The field has no key. Its own keys stand beside those of the section that it is in.
    Inline,
}

/// A single value.
pub fn one<T: 'static>(ValueType { parse, schema }: ValueType<T>) -> Setting<T> {
    Setting::new(move |fields, key| fields.take(key, &parse), move |_| schema.clone())
}

/// A single value that must be there.
pub fn required<T: 'static>(ValueType { parse, schema }: ValueType<T>) -> Setting<T> {
    let setting = Setting::new(move |fields, key| fields.require(key, &parse), move |_| schema.clone());
    Setting { form: Form::Required, ..setting }
}

/// A list of strings. A single one may be written without the brackets.
pub fn list<T: 'static>(ValueType { parse, schema }: ValueType<T>) -> Setting<Vec<T>> {
    Setting::new(
        move |fields, key| fields.list(key, &parse),
        move |_| json_schema!({"type": ["array", "string"], "items": schema}),
    )
}

/// A time of at least one second, which is written as `"lease_s": 1800` or as `"lease": "30m"`.
pub fn time() -> Setting<f64> {
    let setting = Setting::new(|fields, key| fields.time(key, without_unit(key)), |_| seconds().schema);
    Setting { form: Form::Time, ..setting }
}

fn without_unit(key: &str) -> &str {
    key.strip_suffix("_s").expect("the key of a time ends in _s")
}

/// A nested object, which refuses unknown keys. An edit is harmless if the edit to each of its keys is.
pub fn section<S: Section>(read: fn(&mut Fields) -> S) -> Setting<S> {
    let read_nested = move |parent: &mut Fields, key: &'static str| {
        let (value, path) = (parent.raw(key)?, parent.path.key(key));
        let mut fields = Fields::open(&format!("`{key}`"), value, path, parent.problems);
        let section = read(&mut fields);
        fields.refuse_rest();
        Some(section)
    };
    Setting::new(read_nested, S::schema)
        .harmless_if(|old, new| S::changed_keys(old, new).iter().all(|change| change.is_harmless))
}

/// A group of settings that is a struct of its own only in Rust. Its field needs `#[serde(flatten)]`.
pub fn inline<S: Section>() -> Setting<S> {
    Setting {
        reader: Box::new(|fields, _| Some(S::read_keys(fields))),
        schema: Box::new(S::schema),
        comparer: Box::new(|_, old, new| S::changed_keys(old, new)),
        form: Form::Inline,
    }
}

/// A field that no key stands for.
pub fn no_key<T: 'static>() -> Setting<T> {
    Setting { form: Form::Inline, ..Setting::new(|_, _| None, |_| Schema::default()) }
}

impl<T: 'static> Setting<T> {
    /// `reader` returns `None` if the key is missing or faulty.
    pub fn new(
        reader: impl Fn(&mut Fields, &'static str) -> Option<T> + 'static,
        schema: impl Fn(&mut SchemaGenerator) -> Schema + 'static,
    ) -> Self {
        let comparer = Box::new(|key, _: &T, _: &T| vec![ChangedKey { key, is_harmless: false }]);
        Self { reader: Box::new(reader), schema: Box::new(schema), comparer, form: Form::Plain }
    }

    /// Converts the value that was read. Call it before `harmless_if`, whose rule it drops.
    pub fn map<U: 'static>(self, convert: fn(T) -> U) -> Setting<U> {
        let Self { reader, schema, form, .. } = self;
        Setting { form, ..Setting::new(move |fields, key| reader(fields, key).map(convert), schema) }
    }

    pub fn nullable(self) -> Self {
        Self { form: Form::Nullable, ..self }
    }

    pub fn with_varying_default(self) -> Self {
        Self { form: Form::VaryingDefault, ..self }
    }

    /// `rule` is given the old and the new value, and only when they differ.
    pub fn harmless_if(self, rule: fn(&T, &T) -> bool) -> Self {
        Self { comparer: Box::new(move |key, old, new| vec![ChangedKey { key, is_harmless: rule(old, new) }]), ..self }
    }
}

/// The methods that `declare_settings!` calls.
impl<T: PartialEq + Serialize> Setting<T> {
    pub fn read(self, fields: &mut Fields, key: &'static str, default: T) -> T {
        if self.form == Form::Nullable {
            fields.remove_if_null(key);
        }
        (self.reader)(fields, key).unwrap_or(default)
    }

    pub fn changed_keys(self, key: &'static str, old: &T, new: &T) -> Vec<ChangedKey> {
        if old == new { Vec::new() } else { (self.comparer)(key, old, new) }
    }

    pub fn add_to_schema(
        self,
        section: &mut Schema,
        generator: &mut SchemaGenerator,
        key: &str,
        doc: &str,
        default: T,
    ) {
        let mut schema = (self.schema)(generator).to_value();
        if self.form == Form::Inline {
            for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                add_property(section, key, property.clone());
            }
            for key in schema["required"].as_array().into_iter().flatten() {
                require_property(section, key.clone());
            }
            return;
        }
        if self.form == Form::Nullable {
            schema = or_null(schema);
        }
        schema["description"] = doc.trim().into();
        let default = to_json(&default);
        let mut with_default = schema.clone();
        if self.states_default(&default) {
            with_default["default"] = default;
        }
        add_property(section, key, flattened(with_default));
        if self.form == Form::Required {
            require_property(section, key.into());
        }
        if self.form == Form::Time {
            schema["description"] = format!("`{key}` with a unit, such as \"30m\".").into();
            add_property(section, without_unit(key), schema);
        }
    }

    fn states_default(&self, default: &Value) -> bool {
        match self.form {
            Form::Required | Form::VaryingDefault | Form::Inline => false,
            Form::Plain | Form::Time => !default.is_null(),
            Form::Nullable => true,
        }
    }
}

pub fn add_property(section: &mut Schema, key: &str, property: Value) {
    section.ensure_object().entry("properties").or_insert(json!({}))[key] = property;
}

fn require_property(section: &mut Schema, key: Value) {
    if let Value::Array(keys) = section.ensure_object().entry("required").or_insert(json!([])) {
        keys.push(key);
    }
}

fn or_null(mut schema: Value) -> Value {
    match schema.get_mut("type") {
        Some(Value::Array(types)) => types.push("null".into()),
        Some(only) => *only = json!([only, "null"]),
        None => return json!({"anyOf": [schema, {"type": "null"}]}),
    }
    schema
}

// Common rules for `harmless_if`.

pub fn always<T>(_old: &T, _new: &T) -> bool {
    true
}

pub fn is_lower<T: PartialOrd>(old: &T, new: &T) -> bool {
    new < old
}

pub fn is_higher<T: PartialOrd>(old: &T, new: &T) -> bool {
    new > old
}

pub fn is_turned_on(_old: &bool, new: &bool) -> bool {
    *new
}

#[cfg(test)]
mod tests {
    use super::super::value_type::{flag, whole};
    use super::*;
    use crate::model::FieldPath;

    declare_settings! {
        #[derive(Debug, PartialEq, Serialize)]
        pub struct Example {
            /// The most workers.
            workers: u32 = 2 => one(whole(1)).harmless_if(is_lower),
            /// Whether to be
            /// careful.
            careful: bool = true => one(flag()),
        }
    }

    #[test]
    fn one_declaration_gives_the_default_the_reader_and_the_schema() {
        let read = |document| {
            let mut problems = Vec::new();
            let example = Example::read_keys(&mut Fields::open("it", document, FieldPath::default(), &mut problems));
            (example, problems.len())
        };
        assert_eq!(read(json!({"workers": 5})), (Example { workers: 5, careful: true }, 0));
        assert_eq!(read(json!({"workers": 0, "careful": null})), (Example::default(), 2));
        let expected = json!({
            "workers": {"description": "The most workers.", "type": "integer", "minimum": 1, "default": 2},
            "careful": {"description": "Whether to be careful.", "type": "boolean", "default": true},
        });
        assert_eq!(Example::schema(&mut SchemaGenerator::default()).get("properties"), Some(&expected));
    }

    #[test]
    fn an_edit_is_harmless_only_if_a_rule_says_so() {
        let changes = |workers, careful| -> Vec<(&str, bool)> {
            let changes = Example::changed_keys(&Example::default(), &Example { workers, careful });
            changes.iter().map(|change| (change.key, change.is_harmless)).collect()
        };
        assert_eq!(changes(1, false), [("workers", true), ("careful", false)]);
        assert_eq!(changes(3, true), [("workers", false)]);
    }
}
