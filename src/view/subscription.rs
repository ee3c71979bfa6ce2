//! How much of each subscription's usage windows has been used.

use serde::Serialize;

use super::Running;
use crate::model::{Runtime, State, Timestamp, UsageWindow};

#[derive(Clone, Debug, Serialize)]
pub struct WindowView {
    pub runtime: Runtime,
    #[serde(flatten)]
    pub window: UsageWindow,
    pub reserve_percent: u32,
    pub text: String,
}

impl WindowView {
    /// The latest figures, from a running job or else from a finished one. A window that has since reset is left out.
    pub fn all(state: &State, running: &[Running], now: Timestamp) -> Vec<Self> {
        let mut latest = state.usage_windows.clone();
        for job in running {
            if let (Some(runtime), Some(run_info)) = (job.runtime, &job.run_info) {
                UsageWindow::update(latest.entry(runtime).or_default(), run_info.usage_windows.clone());
            }
        }
        let mut all = Vec::new();
        for (runtime, windows) in latest {
            let open = windows.into_iter().filter(|window| window.resets_at > now);
            all.extend(open.map(|window| Self::of(runtime, window, state.config.subscription_reserve_percent)));
        }
        all
    }

    fn of(runtime: Runtime, window: UsageWindow, reserve_percent: u32) -> Self {
        let UsageWindow { name, used_percent, resets_at } = &window;
        let mut text =
            format!("{runtime}: {used_percent}% of its {name} window, which resets {}", resets_at.local_day_and_time());
        if reserve_percent > 0 {
            text += &format!("; aos stops at {}%", 100_u32.saturating_sub(reserve_percent));
        }
        Self { runtime, window, reserve_percent, text }
    }
}
