//! The config's `schedules`: goals that are started again and again, at the times of a cron line.

use std::collections::BTreeMap;

use schemars::json_schema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::declare::{Section, Setting, declare_settings, list, one, required, time};
use super::value_type::{dollars, text, whole};
use crate::model::fields::{self, Fields, Parsed};
use crate::model::text::excerpt;
use crate::model::{Cron, FieldPath, Problem, Usd, is_default};

const MAX_NAME_BYTES: usize = 64;
const MAX_SCHEDULES: usize = 200;

/// The schedules by name.
pub type Schedules = BTreeMap<String, Schedule>;

declare_settings! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(default)]
    pub struct Schedule {
        /// When it runs, in local time: minute, hour, day, month and weekday, such as "0 3 * * 1-5".
        cron: Cron = Cron::default() => required(text(|value| Cron::parse(value.as_str().unwrap_or_default()))),
        /// What the agent is to do in each run.
        #[serde(skip_serializing_if = "is_default")]
        goal: Option<String> = None => one(text(fields::filled_text)).map(Some),
        /// In place of `goal`: a plan or another tool's list, relative to the project. Each run reads it again.
        #[serde(skip_serializing_if = "is_default")]
        file: Option<String> = None => one(text(fields::argument)).map(Some),
        /// Shell commands that must pass, in place of those under `defaults`.
        #[serde(skip_serializing_if = "is_default")]
        checks: Vec<String> = Vec::new() => list(text(fields::command)).with_varying_default(),
        /// The most dollars for one run, in place of those under `defaults`.
        #[serde(skip_serializing_if = "is_default")]
        max_usd: Option<Usd> = None => one(dollars()).map(Some),
        /// The most seconds for one run, in place of those under `defaults`.
        #[serde(skip_serializing_if = "is_default")]
        max_wall_clock_s: Option<f64> = None => time().map(Some),
        /// The branch that each run starts from. Without it, that is the commit that you have checked out.
        #[serde(skip_serializing_if = "is_default")]
        base: Option<String> = None => one(text(fields::id)).map(Some),
        /// Goals with a higher priority get slots first.
        #[serde(skip_serializing_if = "is_default")]
        priority: i32 = 0 => one(whole(i32::MIN.into())),
    }
}

impl Schedule {
    /// A name becomes part of a goal's id, and so of a folder's and a branch's name.
    pub fn parse_name(name: &str) -> Parsed<String> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        if is_plain && name.len() <= MAX_NAME_BYTES && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return Ok(name.to_owned());
        }
        Err(format!("at most {MAX_NAME_BYTES} letters, digits, `-` and `_`, and begin with a letter or a digit"))
    }

    /// The setting that has a table for each schedule.
    pub fn tables_setting() -> Setting<Schedules> {
        Setting::new(
            Self::read_tables,
            |generator| json_schema!({"type": "object", "additionalProperties": Self::schema(generator)}),
        )
    }

    fn read_tables(config: &mut Fields, key: &'static str) -> Option<Schedules> {
        let tables = config.take(key, fields::object)?;
        if tables.len() > MAX_SCHEDULES {
            config.complain(key, format!("there are more than {MAX_SCHEDULES} schedules"), "remove some");
            return None;
        }
        let mut schedules = Schedules::new();
        for (name, table) in tables {
            let path = config.path.key(key).key(&name);
            if let Err(wanted) = Self::parse_name(&name) {
                let message = format!("a schedule cannot be named \"{}\"", excerpt(&name, 80));
                config.problems.push(Problem::new(path, message, format!("its name must be {wanted}")));
                continue;
            }
            let schedule = Self::read(table, &format!("`{key}.{name}`"), path, config.problems);
            schedules.insert(name, schedule);
        }
        Some(schedules)
    }

    fn read(table: Value, what: &str, path: FieldPath, problems: &mut Vec<Problem>) -> Self {
        let mut fields = Fields::open(what, table, path, problems);
        if fields.has("goal") == fields.has("file") {
            fields.complain("file", format!("{what} needs either `goal` or `file`"), "set exactly one of them");
        }
        let schedule = Self::read_keys(&mut fields);
        fields.refuse_rest();
        schedule
    }
}
