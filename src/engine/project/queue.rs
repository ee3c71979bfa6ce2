//! Says whether a queued goal may start, and if not, why.

use std::fmt;
use std::time::Duration;

use super::wallet::{self, WindowUse};
use crate::model::text::listed;
use crate::model::{Config, Driver, GoalId, GoalSummary, ProjectState, ProviderError, Runtime, Timestamp, Untrusted};

/// Why a goal is still in the queue.
#[derive(Clone, Debug, PartialEq)]
pub enum QueueWait {
    Paused,
    /// `aos.toml` is not in force as it is saved.
    Trust,
    Time(Timestamp),
    Goals(Vec<GoalId>),
    Wallet(WindowUse),
    Cooldown(Runtime, ProviderError),
    /// Nothing keeps it back but the need for a heartbeat and a free slot.
    Turn,
}

impl QueueWait {
    /// When the wait ends by itself, if that is known.
    pub fn ends_at(&self) -> Option<Timestamp> {
        match self {
            Self::Time(time) => Some(*time),
            Self::Wallet(window) => window.frees_at,
            Self::Cooldown(_, error) => error.until,
            Self::Paused | Self::Trust | Self::Goals(_) | Self::Turn => None,
        }
    }
}

/// Each text follows a subject: "the goal waits until …".
impl fmt::Display for QueueWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Paused => write!(f, "waits while the goal is paused"),
            Self::Trust => write!(f, "waits until aos.toml is trusted"),
            Self::Time(time) => write!(f, "waits until {}", time.local_day_and_time()),
            Self::Goals(goals) => write!(f, "waits for {} to be achieved", listed(goals)),
            Self::Wallet(window) => window.fmt(f),
            Self::Cooldown(runtime, error) => {
                let until = error.until.map(|until| format!(" until {}", until.local_day_and_time()));
                write!(f, "waits{}, because {runtime} {}", until.unwrap_or_default(), error.cause.describe())
            }
            Self::Turn => write!(f, "waits for its turn in the queue"),
        }
    }
}

/// Why a queued goal has not started. A goal that could do no work yet stays in the queue, so that it starts from the
/// base as it is later.
pub fn wait(project: &ProjectState, goal: &GoalSummary, now: Timestamp) -> QueueWait {
    let Some(entry) = &goal.entry else { return QueueWait::Turn };
    if goal.paused {
        return QueueWait::Paused;
    }
    if let Some(time) = entry.at.filter(|time| *time > now) {
        return QueueWait::Time(time);
    }
    let open_goal_on_branch = |first: &GoalId| {
        let mut earlier = project.goals.values().filter(|other| other.id != goal.id && !other.has_ended());
        earlier.find(|other| other.branch_goal() == first).map(|other| other.id.clone())
    };
    let unfinished: Vec<GoalId> = entry.after.iter().filter_map(open_goal_on_branch).collect();
    if !unfinished.is_empty() {
        return QueueWait::Goals(unfinished);
    }
    let config = project.config();
    // If no other goal would tell the person, this one starts. It is then blocked, and sends the notification.
    let has_started_goal = || project.goals.values().any(|other| !other.is_queued() && !other.has_ended());
    if config.untrusted().is_some_and(Untrusted::affects_work) && has_started_goal() {
        return QueueWait::Trust;
    }
    if let Some(window) = wallet::reached(&wallet::windows(project, config, goal.is_unattended(), now)) {
        return QueueWait::Wallet(window);
    }
    match usual_agents_cooldown(project, config, now) {
        Some((runtime, error)) if goal.needs_an_agent => QueueWait::Cooldown(runtime, error.clone()),
        _ => QueueWait::Turn,
    }
}

/// The cooldown of the config's runtime, unless its fallback can take over.
fn usual_agents_cooldown<'a>(
    project: &'a ProjectState,
    config: &Config,
    now: Timestamp,
) -> Option<(Runtime, &'a ProviderError)> {
    if project.cooldowns.is_empty() {
        return None;
    }
    let cooldown_of = |driver: Driver| {
        let runtime = driver.runtime()?;
        let error = project.cooldowns.get(&runtime).filter(|error| error.until.is_none_or(|until| until > now))?;
        Some((runtime, error))
    };
    let fallback = config.fallback.as_ref().and_then(|role| role.driver(config, /* failures */ 0));
    if fallback.is_some_and(|fallback| cooldown_of(fallback).is_none()) {
        return None;
    }
    cooldown_of(Driver::usual(config, /* failures */ 0)?)
}

/// The time until some queued goal's wait ends by itself.
pub fn next_deadline(project: &ProjectState, now: Timestamp) -> Option<Duration> {
    let queued = project.goals.values().filter(|goal| goal.is_queued());
    queued.filter_map(|goal| wait(project, goal, now).ends_at()).min().map(|time| time.since(now))
}
