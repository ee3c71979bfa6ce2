//! What keeps a runtime from working, through no fault of any task.

use serde::{Deserialize, Serialize};

use super::{Timestamp, is_default};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hindrance {
    RateLimit,
    /// The service is overloaded, or out of reach.
    Outage,
    Login,
    Credit,
    /// The program is missing, or refuses its command line or its model.
    Program,
}

impl Hindrance {
    pub fn passes_by_itself(self) -> bool {
        match self {
            Self::RateLimit | Self::Outage => true,
            Self::Login | Self::Credit | Self::Program => false,
        }
    }

    /// Reads on from the runtime's name.
    pub fn describe(self) -> &'static str {
        match self {
            Self::RateLimit => "has reached a rate limit",
            Self::Outage => "cannot reach its service",
            Self::Login => "is not logged in",
            Self::Credit => "is out of credit",
            Self::Program => "cannot run",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Obstacle {
    pub cause: Hindrance,
    /// In the CLI's own words.
    pub reason: String,
    /// By the calendar, since a service's limit also runs out while this machine is off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Timestamp>,
}

impl Obstacle {
    pub fn new(cause: Hindrance, reason: &str) -> Self {
        Self { cause, reason: super::text::excerpt(reason, 300), until: None }
    }
}
