//! Who holds the heartbeat's lock, so that `aos stop` can ask that very process to stop.

use anyhow::Result;

use crate::job::process::Identity;
use crate::store::Root;
use crate::store::lock::{self, Lock};

/// `None` if another heartbeat has the lock.
pub fn take_lock(root: &Root) -> Result<Option<Lock>> {
    let lock = Lock::for_heartbeat(root)?;
    if let Some(lock) = &lock {
        lock.sign(&serde_json::to_string(&Identity::of(std::process::id()))?);
    }
    Ok(lock)
}

pub fn running_heartbeat(root: &Root) -> Option<Identity> {
    serde_json::from_str(&lock::heartbeat_signature(root)?).ok()
}
