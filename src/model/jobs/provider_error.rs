//! Errors that keep a runtime from working and are not the fault of any task, such as a rate limit or a missing login.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{TaskId, Timestamp, is_default};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProviderErrorKind {
    RateLimit,
    /// The service is overloaded, or out of reach.
    Outage,
    Login,
    Credit,
    /// The program is missing, or refuses its command line or its model.
    Program,
    /// The provider does not serve this account, region or connection.
    Refused,
    /// An error that we do not know has ended several tasks in a row.
    Repeated,
    /// The subscription has only `subscription_reserve_percent` left.
    Reserve,
}

impl ProviderErrorKind {
    /// Whether the error ends by itself. Any other needs a person.
    pub fn is_temporary(self) -> bool {
        match self {
            Self::RateLimit | Self::Outage | Self::Reserve => true,
            Self::Login | Self::Credit | Self::Program | Self::Refused | Self::Repeated => false,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::RateLimit => "a rate limit",
            Self::Outage => "an outage",
            Self::Login => "a missing login",
            Self::Credit => "a lack of credit",
            Self::Program => "a failure to run",
            Self::Refused => "a refusal of access",
            Self::Repeated => "a repeated error",
            Self::Reserve => "its subscription's reserve",
        }
    }

    /// Completes a sentence that starts with the runtime's name.
    pub fn describe(self) -> &'static str {
        match self {
            Self::RateLimit => "has reached a rate limit",
            Self::Outage => "cannot reach its service",
            Self::Login => "is not logged in",
            Self::Credit => "is out of credit",
            Self::Program => "cannot run",
            Self::Refused => "has no access to its service",
            Self::Repeated => "has failed in the same way on several tasks",
            Self::Reserve => "has reached the part of its subscription that you keep",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProviderError {
    pub cause: ProviderErrorKind,
    /// The agent CLI's own message.
    pub reason: String,
    /// When the error should end. It is calendar time, because a provider's limit also expires while this machine is
    /// off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Timestamp>,
}

impl ProviderError {
    pub fn new(cause: ProviderErrorKind, reason: &str) -> Self {
        Self { cause, reason: crate::model::values::text::excerpt(reason, 300), until: None }
    }
}

/// The unknown error that a runtime's latest runs have all ended with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RepeatedError {
    /// The error's words, without the numbers and ids that differ from one request to the next.
    words: String,
    pub tasks: BTreeSet<TaskId>,
}

impl RepeatedError {
    /// Records that `task` ended with `error`. A different error starts the list of tasks again.
    pub fn add(&mut self, task: &TaskId, error: &str) {
        let words = error.split([' ', ',', ':', '"']).filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        let words = words.collect::<Vec<_>>().join(" ");
        if words != self.words {
            *self = Self { words, tasks: BTreeSet::new() };
        }
        self.tasks.insert(task.clone());
    }
}

/// All of one runtime's cooldowns, added up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CooldownTotals {
    /// How many cooldowns have ended. `total_ms` and `causes` cover the same ones.
    pub times: u32,
    pub total_ms: u64,
    pub causes: Vec<ProviderErrorKind>,
    /// When the cooldown that is under way began, and its latest cause.
    current: Option<(Timestamp, ProviderErrorKind)>,
}

impl CooldownTotals {
    pub fn start(&mut self, cause: ProviderErrorKind, now: Timestamp) {
        self.current = Some((self.current.map_or(now, |(since, _)| since), cause));
    }

    pub fn end(&mut self, now: Timestamp) {
        if let Some((since, cause)) = self.current.take() {
            if !self.causes.contains(&cause) {
                self.causes.push(cause);
            }
            self.times = self.times.saturating_add(1);
            self.total_ms = self.total_ms.saturating_add(now.since(since).as_millis() as u64);
        }
    }
}
