//! The settings that say which agent CLI or shell command does a piece of work, and how.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::declare::{Section, Setting, declare_settings, inline, list, one};
use super::value_type::{choice, flag, text};
use crate::model::fields::{self, Fields};
use crate::model::text::excerpt;
use crate::model::{FieldPath, Problem, is_default};

/// An agent CLI that aos knows how to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl Runtime {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode];
}

/// This is also the name of the runtime's program.
impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What an agent CLI may do. Each level includes the levels before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Edit,
    #[default]
    Full,
}

declare_settings! {
    /// The keys that choose a runtime and its options, in the config, a role or an agent.
    /// What a role or an agent leaves out comes from the config.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(default)]
    pub struct RuntimeSettings {
        /// The agent CLI to run, in place of a shell command.
        #[serde(skip_serializing_if = "is_default")]
        runtime: Option<Runtime> = None => one(choice()).map(Some),
        /// The model, as that CLI names it.
        #[serde(skip_serializing_if = "is_default")]
        model: Option<String> = None => one(text(fields::model)).map(Some),
        /// The models after `model`: one step up for each failed attempt.
        #[serde(skip_serializing_if = "is_default")]
        escalation: Vec<String> = Vec::new() => list(text(fields::model)).with_varying_default(),
        /// Further arguments for the CLI.
        #[serde(skip_serializing_if = "is_default")]
        args: Vec<String> = Vec::new() => list(text(fields::argument)).with_varying_default(),
        /// What the CLI may do: read files, edit them too, or also run commands (the default).
        #[serde(skip_serializing_if = "is_default")]
        access: Option<Access> = None => one(choice()).map(Some),
        /// Whether the CLI's tools may use the network, as they may by default.
        #[serde(skip_serializing_if = "is_default")]
        network: Option<bool> = None => one(flag()).map(Some),
    }
}

impl RuntimeSettings {
    /// Reports a runtime that is set beside a shell command, whose key is `command_key`.
    pub fn check_against_command(&self, fields: &mut Fields, command_key: &str, has_command: bool) {
        if has_command && self.runtime.is_some() {
            fields.complain("runtime", format!("both `runtime` and `{command_key}` are set"), "keep one of them");
        }
    }
}

declare_settings! {
    /// Who acts as the fallback, a reviewer or the planner. These are not among the goal's agents.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(default)]
    pub struct Role {
        /// A shell command.
        #[serde(skip_serializing_if = "is_default")]
        command: Option<String> = None => one(text(fields::command)).map(Some),
        #[serde(flatten)]
        runtime_settings: RuntimeSettings = RuntimeSettings::default() => inline(),
    }
}

impl Role {
    /// A setting that names at most one role.
    pub fn one_setting() -> Setting<Option<Self>> {
        let read = |fields: &mut Fields, key| Self::read(key, fields.raw(key)?, fields.path.key(key), fields.problems);
        Setting::new(read, SchemaGenerator::subschema_for::<Self>).map(Some)
    }

    /// A setting that names one role or a list of them.
    pub fn list_setting() -> Setting<Vec<Self>> {
        let read = |fields: &mut Fields, key| {
            let items = fields.items(key)?.into_iter();
            Some(items.filter_map(|(path, value)| Self::read(key, value, path, fields.problems)).collect())
        };
        Setting::new(
            read,
            |generator| json_schema!({"anyOf": [generator.subschema_for::<Self>(), generator.subschema_for::<Vec<Self>>()]}),
        )
    }

    /// Reads a role. `true` is the config's own agent, `false` is nobody, and a string is the name of a runtime.
    fn read(key: &'static str, value: Value, path: FieldPath, problems: &mut Vec<Problem>) -> Option<Self> {
        let value = match value {
            Value::Bool(is_on) => return is_on.then(Self::default),
            Value::String(name) if fields::choice::<Runtime>(&name.as_str().into()).is_err() => {
                let message = format!("`{key}` names \"{}\", which is no runtime", excerpt(&name, 60));
                let hint = r#"it must be "claude", "codex", "gemini" or "opencode", or else {"command": "…"}"#;
                problems.push(Problem::new(path, message, hint));
                return None;
            }
            Value::String(name) => serde_json::json!({"runtime": name}),
            other => other,
        };
        let mut fields = Fields::open(&format!("`{key}`"), value, path, problems);
        let role = Self::read_keys(&mut fields);
        role.runtime_settings.check_against_command(&mut fields, "command", role.command.is_some());
        fields.refuse_rest();
        Some(role)
    }
}

impl JsonSchema for Role {
    fn schema_name() -> Cow<'static, str> {
        "role".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "true for the config's own agent, the name of a runtime, or an agent in full.",
            "anyOf": [{"type": ["boolean", "null"]}, choice::<Runtime>().schema, Self::schema(generator)],
        })
    }
}
