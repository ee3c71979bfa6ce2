//! What the systemd and launchd services have in common.

use serde::Serialize;

/// What the service manager reports about a service.
#[derive(Debug, Serialize)]
pub struct ServiceStatus {
    /// The state in the manager's own words.
    pub state: String,
    /// `None` unless the service is running.
    pub pid: Option<u32>,
    pub starts_at_login: bool,
}

/// Fills in each `@KEY@` in one pass, so that a value is never searched for keys.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let value_of = |part| values.iter().find(|(key, _)| *key == part).map_or(part, |(_, value)| *value);
    template.split('@').map(value_of).collect()
}
