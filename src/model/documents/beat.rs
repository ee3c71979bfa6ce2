//! A beat is the content of `heartbeat.json`: the time of the latest tick, and the head of the log.

use serde::{Deserialize, Serialize};

use crate::model::{Digest, Object, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Beat {
    /// How many ticks there have been.
    pub seq: u64,
    pub ts: Timestamp,
    pub interval_s: f64,
    pub status: BeatStatus,
    #[serde(default)]
    pub liveness: Liveness,
    #[serde(default)]
    pub last_tick_ms: f64,
    #[serde(default)]
    pub consecutive_errors: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// The process id of a long-running heartbeat, so that its death is noticed at once. `aos tick` sets none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<Head>,
    #[serde(flatten)]
    pub extra: Object,
}

/// The latest line that aos wrote to the log and synced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub seq: u64,
    /// The SHA-256 of that line, with its newline.
    pub hash: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BeatStatus {
    Running,
    Paused,
    Stopped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Liveness {
    #[default]
    Alive,
    Late,
    Dead,
}

impl Liveness {
    /// Classifies a beat by its age. The thresholds are those of AOS-1 §8.
    pub fn of(age_s: f64, interval_s: f64) -> Self {
        match age_s / interval_s {
            ..1.5 => Self::Alive,
            1.5..3.0 => Self::Late,
            _ => Self::Dead,
        }
    }
}

impl Beat {
    /// The file's content before any heartbeat has run.
    pub fn stopped(ts: Timestamp, interval_s: f64) -> Self {
        Self {
            seq: 0,
            ts,
            interval_s,
            status: BeatStatus::Stopped,
            liveness: Liveness::Alive,
            last_tick_ms: 0.0,
            consecutive_errors: 0,
            last_error: None,
            pid: None,
            head: None,
            extra: Object::new(),
        }
    }

    pub fn age_s(&self, now: Timestamp) -> f64 {
        now.since(self.ts).as_secs_f64()
    }

    pub fn liveness_at(&self, now: Timestamp) -> Liveness {
        Liveness::of(self.age_s(now), self.interval_s)
    }
}
