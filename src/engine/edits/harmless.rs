//! Which edits may take effect with no approval, though an agent could have made them.
//!
//! Only the changes listed here pass. A key that is not listed, a new one included, waits for a person.
//! The rules for the config are declared with its settings, in `model::settings`.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::enact::versions;
use crate::model::records::flattened;
use crate::model::{AgentSpec, Config, Edit, EditTarget, Gate, GoalSpec, Limit, State, TaskSpec};

/// The parts of `edit` that need a person's approval, in words. Empty if it is harmless.
pub fn parts_to_approve(state: &State, edit: &Edit) -> Vec<String> {
    if edit.before.is_null() {
        return vec![format!("the new {}", edit.record)];
    }
    if edit.after.is_null() {
        return vec![format!("the removal of {}", edit.record)];
    }
    let mut keys = changed_keys(&edit.before, &edit.after);
    match &edit.record {
        EditTarget::Config => drop_harmless(&mut keys, edit, Config::is_harmless_change),
        EditTarget::Goal => {
            // A person is told which limit changed, and not only that the budget did.
            keys.remove("budget");
            keys.extend(changed_keys(&edit.before["budget"], &edit.after["budget"]));
            drop_harmless(&mut keys, edit, is_harmless_in_goal);
        }
        EditTarget::Task(_) => {
            drop_harmless(&mut keys, edit, |key, before, after| is_harmless_in_task(&state.config, key, before, after))
        }
        EditTarget::Agent(_) => drop_harmless(&mut keys, edit, is_harmless_in_agent),
    }
    if edit.status.is_some() {
        keys.insert("status".into());
    }
    keys.iter().map(|key| format!("`{key}` of {}", edit.record)).collect()
}

fn changed_keys(before: &Value, after: &Value) -> BTreeSet<String> {
    let (before, after) = (flattened(before.clone()), flattened(after.clone()));
    let keys = before.as_object().into_iter().chain(after.as_object()).flat_map(|fields| fields.keys());
    keys.filter(|key| before.get(key) != after.get(key)).cloned().collect()
}

fn drop_harmless<T: DeserializeOwned>(
    keys: &mut BTreeSet<String>,
    edit: &Edit,
    is_harmless: impl Fn(&str, &T, &T) -> bool,
) {
    if let (Some(before), Some(after)) = versions(edit) {
        keys.retain(|key| !is_harmless(key, &before, &after));
    }
}

fn is_harmless_in_goal(key: &str, before: &GoalSpec, after: &GoalSpec) -> bool {
    let limit = match key {
        "max_usd" => Limit::Usd,
        "max_tokens" => Limit::Tokens,
        "max_wall_clock_s" => Limit::WallClock,
        "max_ticks" => Limit::Ticks,
        _ => return false,
    };
    after.budget.limit(limit).unwrap_or(u64::MAX) < before.budget.limit(limit).unwrap_or(u64::MAX)
}

fn is_harmless_in_task(config: &Config, key: &str, before: &TaskSpec, after: &TaskSpec) -> bool {
    let timeout_s = |task: &TaskSpec| task.timeout_s.unwrap_or(config.dispatch_timeout_s);
    let is_gated = before.approval.is_some();
    match key {
        "priority" => true,
        // These are harmless only for a command with no gate. An agent follows them, and a person reads them at a gate.
        "title" | "description" => before.command.is_some() && !is_gated,
        "approval" => {
            [Gate::Before, Gate::After].into_iter().all(|gate| after.has_gate(gate) || !before.has_gate(gate))
        }
        "hold" => after.hold.is_some(),
        "max_attempts" => after.max_attempts < before.max_attempts,
        // A first `max_usd` replaces the task's share, and so may allow more.
        "max_usd" => before.max_usd.zip(after.max_usd).is_some_and(|(before, after)| after < before),
        "timeout_s" => timeout_s(after) <= timeout_s(before),
        "depends_on" => !is_gated && before.depends_on.iter().all(|id| after.depends_on.contains(id)),
        _ => false,
    }
}

fn is_harmless_in_agent(key: &str, before: &AgentSpec, after: &AgentSpec) -> bool {
    match key {
        "capabilities" => after.capabilities.iter().all(|capability| before.capabilities.contains(capability)),
        "can_delegate" => !after.can_delegate,
        _ => false,
    }
}
