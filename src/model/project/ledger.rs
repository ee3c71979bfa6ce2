//! The project's spend over the last week, which the wallet's limits are measured against.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Timestamp, Usd, WalletWindow};

/// Charges are added up by the minute, so that the ledger's size does not depend on the number of jobs.
const MINUTE_MS: i64 = 60_000;
/// A day more than the longest window, in case the clock is set back.
const KEPT_FOR: Duration = Duration::from_secs(8 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// The end of the minute in which the money was spent. Rounding up means that it never leaves a window early.
    pub at: Timestamp,
    pub usd: Usd,
    pub is_unattended: bool,
}

/// The charges, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger(Vec<Charge>);

impl Ledger {
    pub fn add(&mut self, charge: Charge, now: Timestamp) {
        let at = Timestamp::from_millis((charge.at.millis().div_euclid(MINUTE_MS) + 1) * MINUTE_MS);
        let position =
            self.0.partition_point(|earlier| (earlier.at, earlier.is_unattended) < (at, charge.is_unattended));
        match self.0.get_mut(position) {
            Some(same) if (same.at, same.is_unattended) == (at, charge.is_unattended) => {
                same.usd = Usd(same.usd.0.saturating_add(charge.usd.0));
            }
            _ => self.0.insert(position, Charge { at, ..charge }),
        }
        self.0.retain(|charge| now.since(charge.at) < KEPT_FOR);
    }

    /// The charges in the window that ends at `now`, oldest first.
    pub fn within(&self, window: WalletWindow, now: Timestamp) -> &[Charge] {
        &self.0[self.0.partition_point(|charge| charge.at.plus(window.length()) <= now)..]
    }
}
