//! The settings in `heartbeat/config.json`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::{self, Fields};
use super::text::nearest;
use super::{FieldPath, Object, Problem, is_default, to_json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub interval_s: f64,
    pub max_parallel: u32,
    pub stall_after_s: f64,
    pub dispatch_timeout_s: f64,
    pub dispatch_command: Option<String>,
    pub retry_delay_s: f64,
    pub unchecked: Unchecked,
    /// Holds the machine back from idle sleep while there is work.
    pub keep_awake: bool,
    pub notify_desktop: bool,
    pub notify_command: Option<String>,
    /// Keys that mean nothing to us.
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Object,
}

/// What becomes of an agent's work when nothing shows that it was done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unchecked {
    #[default]
    Accept,
    Review,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            interval_s: 60.0,
            max_parallel: 2,
            stall_after_s: 900.0,
            dispatch_timeout_s: 3600.0,
            dispatch_command: None,
            retry_delay_s: 5.0,
            unchecked: Unchecked::Accept,
            keep_awake: true,
            notify_desktop: true,
            notify_command: None,
            extra: Object::new(),
        }
    }
}

impl Config {
    /// The Node implementation's simulation settings, and an editor's pointer to the schema.
    const IGNORED_KEYS: [&str; 3] = ["sim_ticks_to_done", "sim_cost_usd", "$schema"];

    pub fn read(value: Value, problems: &mut Vec<Problem>) -> Self {
        let mut fields = Fields::open("the config", value, FieldPath::default(), problems);
        fields.ignore(&Self::IGNORED_KEYS);
        let usual = Self::default();
        let command_or_blank = |value: &Value| if value == "" { Ok(None) } else { fields::command(value).map(Some) };
        Self {
            interval_s: fields.time("interval_s", "interval").unwrap_or(usual.interval_s),
            max_parallel: fields.take("max_parallel", fields::whole(1)).unwrap_or(usual.max_parallel),
            stall_after_s: fields.time("stall_after_s", "stall_after").unwrap_or(usual.stall_after_s),
            dispatch_timeout_s: fields
                .time("dispatch_timeout_s", "dispatch_timeout")
                .unwrap_or(usual.dispatch_timeout_s),
            dispatch_command: fields.take("dispatch_command", command_or_blank).flatten(),
            retry_delay_s: fields.take("retry_delay_s", fields::seconds_or_zero).unwrap_or(usual.retry_delay_s),
            unchecked: fields.take("unchecked", fields::choice).unwrap_or(usual.unchecked),
            keep_awake: fields.take("keep_awake", fields::flag).unwrap_or(usual.keep_awake),
            notify_desktop: fields.take("notify_desktop", fields::flag).unwrap_or(usual.notify_desktop),
            notify_command: fields.take("notify_command", command_or_blank).flatten(),
            extra: fields.keep_rest(),
        }
    }

    /// The file that would be read as this config.
    pub fn to_document(&self) -> Value {
        super::records::flattened(to_json(self))
    }

    pub fn interval(&self) -> Duration {
        Duration::from_secs_f64(self.interval_s)
    }

    pub fn warnings(&self) -> Vec<String> {
        let known = to_json(&Self::default());
        let known = || known.as_object().into_iter().flat_map(|keys| keys.keys().map(String::as_str));
        let warning = |key: &String| {
            let meant = nearest(key, known()).map(|meant| format!("; did you mean `{meant}`?"));
            format!("heartbeat/config.json has an unknown key `{key}`{}", meant.unwrap_or_default())
        };
        self.extra.keys().map(warning).collect()
    }
}
