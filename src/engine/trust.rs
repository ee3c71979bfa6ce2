//! What a goal does with `aos.toml`, and while that file waits for a person's trust.
//!
//! A goal that has started no job waits, since it would run under other rules than the project asks for. A goal that is
//! under way goes on with the settings that were last trusted, so that an agent's edit of the file cannot affect it.

use super::{Refusal, Transaction};
use crate::model::{Actor, Change, Config, Defaults, ProjectFile, Remedy, State, Untrusted};

/// Puts the trusted and the harmless settings of `project_file` in force. Unlike an edit of `config.json`, that needs
/// no approval even while a job runs.
pub fn apply_project_file(tx: &mut Transaction, project_file: &ProjectFile) {
    let (state, mut problems) = (tx.state(), Vec::new());
    let config = project_file.config_with(state.config.local_settings().into(), &state.config, &mut problems);
    // If the two files do not fit together, that is reported when `config.json` is read next.
    if problems.is_empty() && config.layers != state.config.layers {
        tx.emit_as(Actor::File, None, Change::ConfigChanged { config: Box::new(config) });
    }
}

/// Whether the goal must not start its first job until a person has trusted `aos.toml`.
pub fn blocks_start(state: &State) -> bool {
    !state.has_started_a_job && !state.has_ended() && state.config.untrusted().is_some_and(Untrusted::affects_work)
}

/// Refuses work that would start at once, outside any goal, while `aos.toml` waits for trust.
pub fn refuse_if_untrusted(config: &Config) -> Result<(), Refusal> {
    match config.untrusted() {
        Some(untrusted) if untrusted.affects_work() => Err(refusal(untrusted)),
        _ => Ok(()),
    }
}

/// The default checks and budget. They are copied into a goal, which trust would not correct later, so they are refused
/// while `aos.toml` asks for others.
pub fn defaults(config: &Config) -> Result<&Defaults, Refusal> {
    match config.untrusted() {
        Some(untrusted) if untrusted.affects("defaults") => Err(refusal(untrusted)),
        _ => Ok(&config.defaults),
    }
}

fn refusal(untrusted: &Untrusted) -> Refusal {
    Refusal::new(untrusted.to_string(), Remedy::Trust.hint("shows what the file asks for, and puts it in force"))
}
