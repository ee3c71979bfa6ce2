//! The settings in `heartbeat/config.json`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::documents::fields::{self, Fields};
use crate::model::values::text::nearest;
use crate::model::{
    Budget, FieldPath, Isolation, Kubernetes, Object, Prices, Problem, Role, RuntimeSettings, Usd, is_default, to_json,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub interval_s: f64,
    pub max_parallel: u32,
    pub stall_after_s: f64,
    /// How long a claim lasts without a word from its holder.
    pub lease_s: f64,
    pub dispatch_timeout_s: f64,
    pub dispatch_command: Option<String>,
    #[serde(flatten)]
    pub runtime_settings: RuntimeSettings,
    /// Takes over from a runtime that is held.
    pub fallback: Option<Role>,
    pub prices: Prices,
    /// The part of each of a subscription's usage windows that is left for the person's own work.
    #[serde(skip_serializing_if = "is_default")]
    pub subscription_reserve_percent: u32,
    pub review: Vec<Role>,
    /// How many reviewers must approve, if not all.
    pub review_quorum: Option<u32>,
    pub planner: Option<Role>,
    pub plan_rounds: u32,
    pub plan_approval: bool,
    pub defaults: Defaults,
    pub retry_delay_s: f64,
    pub unchecked: Unchecked,
    #[serde(flatten)]
    pub isolation: Isolation,
    #[serde(skip_serializing_if = "is_default")]
    pub kubernetes: Option<Box<Kubernetes>>,
    /// Holds the machine back from idle sleep while there is work.
    pub keep_awake: bool,
    pub notify_desktop: bool,
    pub notify_command: Option<String>,
    pub watchdog: Watchdog,
    /// Keys that mean nothing to us.
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Object,
}

/// What a goal gets when it comes with no plan of ours, and so with no checks or budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Defaults {
    pub checks: Vec<String>,
    pub max_usd: Usd,
    pub max_wall_clock_s: f64,
}

impl Default for Defaults {
    fn default() -> Self {
        Self { checks: Vec::new(), max_usd: Usd::from(5.0), max_wall_clock_s: 3600.0 }
    }
}

impl Defaults {
    fn read(config: &mut Fields) -> Self {
        let (usual, path) = (Self::default(), config.path.key("defaults"));
        let Some(value) = config.raw("defaults") else { return usual };
        let mut fields = Fields::open("`defaults`", value, path, config.problems);
        let defaults = Self {
            checks: fields.list("checks", fields::command).unwrap_or_default(),
            max_usd: fields.take("max_usd", fields::dollars).unwrap_or(usual.max_usd),
            max_wall_clock_s: fields.time("max_wall_clock_s", "max_wall_clock").unwrap_or(usual.max_wall_clock_s),
        };
        fields.refuse_rest();
        defaults
    }

    pub fn budget(&self) -> Budget {
        Budget { max_usd: Some(self.max_usd), max_wall_clock_s: Some(self.max_wall_clock_s), ..Budget::default() }
    }
}

/// When an attempt counts as going in circles. Zero turns a limit off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watchdog {
    /// Failures of one call, with nothing changed in between.
    pub max_repeats: u32,
    /// Failures of one call with the same error, whatever was changed in between.
    pub max_same_errors: u32,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self { max_repeats: 5, max_same_errors: 12 }
    }
}

impl Watchdog {
    fn read(config: &mut Fields) -> Self {
        let (usual, path) = (Self::default(), config.path.key("watchdog"));
        let Some(value) = config.raw("watchdog") else { return usual };
        let mut fields = Fields::open("`watchdog`", value, path, config.problems);
        let limit = |value: &Value| {
            let limit = fields::whole(0)(value).ok().filter(|limit| *limit != 1 && *limit <= 100);
            limit.ok_or_else(|| "a whole number from 2 to 100, or 0 for no limit".into())
        };
        let watchdog = Self {
            max_repeats: fields.take("max_repeats", limit).unwrap_or(usual.max_repeats),
            max_same_errors: fields.take("max_same_errors", limit).unwrap_or(usual.max_same_errors),
        };
        fields.refuse_rest();
        watchdog
    }

    pub fn is_looser_than(self, other: Self) -> bool {
        let rises = |from: u32, to: u32| from != 0 && (to == 0 || to > from);
        rises(other.max_repeats, self.max_repeats) || rises(other.max_same_errors, self.max_same_errors)
    }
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
            lease_s: 1800.0,
            dispatch_timeout_s: 3600.0,
            dispatch_command: None,
            runtime_settings: RuntimeSettings::default(),
            fallback: None,
            prices: Prices::default(),
            subscription_reserve_percent: 0,
            review: Vec::new(),
            review_quorum: None,
            planner: None,
            plan_rounds: 3,
            plan_approval: true,
            defaults: Defaults::default(),
            retry_delay_s: 5.0,
            unchecked: Unchecked::Accept,
            isolation: Isolation::default(),
            kubernetes: None,
            keep_awake: true,
            notify_desktop: true,
            notify_command: None,
            watchdog: Watchdog::default(),
            extra: Object::new(),
        }
    }
}

impl Config {
    /// The Node implementation's simulation settings, and an editor's pointer to the schema.
    const IGNORED_KEYS: [&str; 3] = ["sim_ticks_to_done", "sim_cost_usd", "$schema"];

    pub fn read(value: Value, problems: &mut Vec<Problem>) -> Self {
        let mut fields = Fields::open("the config", value, FieldPath::default(), problems);
        let config = Self::read_fields(&mut fields);
        Self { extra: fields.keep_rest(), ..config }
    }

    fn read_fields(fields: &mut Fields) -> Self {
        fields.ignore(&Self::IGNORED_KEYS);
        // What is off by default is written as null.
        fields.allow_null(|key| {
            ["review", "kubernetes"].contains(&key)
                || Self::default().to_document().get(key).is_some_and(Value::is_null)
        });
        let usual = Self::default();

        let dispatch_command = fields.take("dispatch_command", fields::command_or_blank).flatten();
        let role = |fields: &mut Fields, key| Role::read(key, fields.raw(key)?, fields.path.key(key), fields.problems);
        let reviewers = fields.items("review").into_iter().flatten();
        let review: Vec<Role> =
            reviewers.filter_map(|(path, value)| Role::read("review", value, path, fields.problems)).collect();
        let review_quorum: Option<u32> = fields.take("review_quorum", fields::whole(1));
        if !review.is_empty() && review_quorum.is_some_and(|quorum| quorum as usize > review.len()) {
            let message = format!(
                "`review_quorum` cannot be met by {}",
                crate::model::values::text::counted(review.len(), "reviewer")
            );
            fields.complain("review_quorum", message, "lower it, or name more reviewers in `review`");
        }
        let percent = |value: &Value| {
            let percent = fields::whole(0)(value).ok().filter(|percent| *percent < 100);
            percent.ok_or_else(|| "a whole number from 0 to 99".into())
        };
        let isolation = Isolation::read(fields);
        Self {
            interval_s: fields.time("interval_s", "interval").unwrap_or(usual.interval_s),
            max_parallel: fields.take("max_parallel", fields::whole(1)).unwrap_or(usual.max_parallel),
            stall_after_s: fields.time("stall_after_s", "stall_after").unwrap_or(usual.stall_after_s),
            lease_s: fields.time("lease_s", "lease").unwrap_or(usual.lease_s),
            dispatch_timeout_s: fields
                .time("dispatch_timeout_s", "dispatch_timeout")
                .unwrap_or(usual.dispatch_timeout_s),
            runtime_settings: RuntimeSettings::read(fields, "dispatch_command", dispatch_command.is_some()),
            dispatch_command,
            fallback: role(fields, "fallback"),
            prices: Prices::read(fields),
            subscription_reserve_percent: fields.take("subscription_reserve_percent", percent).unwrap_or_default(),
            review,
            review_quorum,
            planner: role(fields, "planner"),
            plan_rounds: fields.take("plan_rounds", fields::whole(1)).unwrap_or(usual.plan_rounds),
            plan_approval: fields.take("plan_approval", fields::flag).unwrap_or(usual.plan_approval),
            defaults: Defaults::read(fields),
            retry_delay_s: fields.take("retry_delay_s", fields::seconds_or_zero).unwrap_or(usual.retry_delay_s),
            unchecked: fields.take("unchecked", fields::choice).unwrap_or(usual.unchecked),
            kubernetes: Kubernetes::read(fields, isolation.workspace),
            isolation,
            keep_awake: fields.take("keep_awake", fields::flag).unwrap_or(usual.keep_awake),
            notify_desktop: fields.take("notify_desktop", fields::flag).unwrap_or(usual.notify_desktop),
            notify_command: fields.take("notify_command", fields::command_or_blank).flatten(),
            watchdog: Watchdog::read(fields),
            extra: Object::new(),
        }
    }

    /// The file that would be read as this config.
    pub fn to_document(&self) -> Value {
        crate::model::documents::records::flattened(to_json(self))
    }

    pub fn interval(&self) -> Duration {
        Duration::from_secs_f64(self.interval_s)
    }

    pub fn warnings(&self) -> Vec<String> {
        let known = Fields::keys_of(Self::read_fields);
        let warning = |key: &String| {
            let meant = nearest(key, known.iter().copied()).map(|meant| format!("; did you mean `{meant}`?"));
            format!("heartbeat/config.json has an unknown key `{key}`{}", meant.unwrap_or_default())
        };
        self.extra.keys().map(warning).collect()
    }
}
