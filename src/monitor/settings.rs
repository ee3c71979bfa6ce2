//! Reads the user's `monitor.json`. The monitor covers all projects, so these settings are not in any one's config.

use std::time::Duration;

use serde_json::Value;

use crate::model::FieldPath;
use crate::model::fields::{self, Fields};
use crate::store::registry;
use crate::store::source::{BadInput, Source};

const ANY_MODEL: &str = "*";
/// The default limits on silence, by model. Larger models think for longer between two tool calls.
const DEFAULT_STUCK_AFTER_S: [(&str, f64); 4] =
    [(ANY_MODEL, 600.0), ("haiku", 120.0), ("sonnet", 300.0), ("opus", 600.0)];

pub struct Settings {
    /// Pairs of a substring of a model's name and its limit. The longest match wins, and the later one wins a tie.
    stuck_after_s: Vec<(String, f64)>,
    /// The limit on silence while a tool runs, for every model.
    tool_stuck_after_s: f64,
    pub notify_desktop: bool,
    pub notify_command: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            stuck_after_s: DEFAULT_STUCK_AFTER_S.map(|(model, seconds)| (model.into(), seconds)).into(),
            tool_stuck_after_s: 900.0,
            notify_desktop: true,
            notify_command: None,
        }
    }
}

impl Settings {
    pub fn load() -> Result<Self, BadInput> {
        let path = registry::config_home().map(|folder| folder.join("aos/monitor.json"));
        let Some(path) = path.filter(|path| path.exists()) else { return Ok(Self::default()) };
        let source = Source::read(&path, &path.to_string_lossy())?;
        let mut problems = Vec::new();
        let settings = Self::read(Fields::open("the settings", source.json()?, FieldPath::default(), &mut problems));
        if problems.is_empty() { Ok(settings) } else { Err(source.report_json(problems)) }
    }

    fn read(mut fields: Fields) -> Self {
        let defaults = Self::default();
        let by_model = |value: &Value| {
            let times = fields::object(value).map_err(|_| r#"times by model, such as {"opus": "15m"}"#)?;
            times.iter().map(|(model, time)| Ok((model.to_lowercase(), fields::seconds(time)?))).collect()
        };
        let settings = Self {
            stuck_after_s: [defaults.stuck_after_s, fields.take("stuck_after", by_model).unwrap_or_default()].concat(),
            tool_stuck_after_s: fields.take("tool_stuck_after", fields::seconds).unwrap_or(defaults.tool_stuck_after_s),
            notify_desktop: fields.take("notify_desktop", fields::flag).unwrap_or(defaults.notify_desktop),
            notify_command: fields.take("notify_command", fields::command),
        };
        fields.refuse_rest();
        settings
    }

    /// How long a working agent may be silent before it seems stuck.
    pub fn stuck_after(&self, model: Option<&str>, is_in_a_tool: bool) -> Duration {
        if is_in_a_tool {
            return Duration::from_secs_f64(self.tool_stuck_after_s);
        }
        let model = model.unwrap_or_default().to_lowercase();
        let matching = self.stuck_after_s.iter().filter(|(part, _)| part == ANY_MODEL || model.contains(part));
        let of_model = matching.max_by_key(|(part, _)| (part != ANY_MODEL, part.len())).map(|(_, seconds)| *seconds);
        Duration::from_secs_f64(of_model.unwrap_or(self.tool_stuck_after_s))
    }
}
