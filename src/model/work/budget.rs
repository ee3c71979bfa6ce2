//! A goal's budget, and its kinds of limit.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::text::{grouped, span};
use crate::model::{Object, Usd, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    #[serde(skip_serializing_if = "is_default")]
    pub max_ticks: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_usd: Option<Usd>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_wall_clock_s: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Object,
}

impl Budget {
    /// Whether one of AOS-1's three limits is set, as it requires. `max_tokens` is our addition, and is not enough.
    pub fn is_bounded(&self) -> bool {
        self.max_ticks.is_some() || self.max_usd.is_some() || self.max_wall_clock_s.is_some()
    }

    /// A limit in its smallest unit: millionths of a dollar, tokens, milliseconds or ticks.
    pub fn limit(&self, limit: Limit) -> Option<u64> {
        match limit {
            Limit::Usd => self.max_usd.map(|usd| usd.0),
            Limit::Tokens => self.max_tokens,
            Limit::WallClock => self.max_wall_clock_s.map(|seconds| (seconds * 1000.0) as u64),
            Limit::Ticks => self.max_ticks,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Limit {
    #[serde(rename = "max_usd")]
    Usd,
    #[serde(rename = "max_tokens")]
    Tokens,
    #[serde(rename = "max_wall_clock_s")]
    WallClock,
    #[serde(rename = "max_ticks")]
    Ticks,
}

impl Limit {
    pub const ALL: [Self; 4] = [Self::Usd, Self::Tokens, Self::WallClock, Self::Ticks];

    /// An amount of this limit's smallest unit, as people read it.
    pub fn amount(self, amount: u64) -> String {
        match self {
            Self::Usd => Usd(amount).to_string(),
            Self::Tokens | Self::Ticks => grouped(amount),
            Self::WallClock => span(std::time::Duration::from_millis(amount)),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Usd => "dollar",
            Self::Tokens => "token",
            Self::WallClock => "time",
            Self::Ticks => "tick",
        })
    }
}
