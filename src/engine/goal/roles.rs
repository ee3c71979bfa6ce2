//! Lists every agent command that the goal may run, so that each can be checked before it is needed.

use super::planner;
use crate::engine::attempt::assignment;
use crate::model::{AgentSpec, Driver, State};

/// Whoever may come to run for this goal, each with its part in it.
pub fn cast(state: &State) -> Vec<(&'static str, Driver)> {
    let config = &state.config;
    let mut cast = Vec::new();
    let mut add = |part, driver| {
        if !cast.contains(&(part, Driver::clone(&driver))) {
            cast.push((part, driver));
        }
    };
    assignment::workers(state, 0).for_each(|driver| add("agent", driver));
    let fallback = |failures| config.fallback.as_ref().and_then(|role| role.driver(config, failures));
    fallback(0).into_iter().for_each(|driver| add("fallback", driver));
    // A later model may have no price, though the first has.
    let of_roles = config.fallback.iter().map(|role| &role.runtime_settings).chain([&config.runtime_settings]);
    let tunings = state.agents.values().map(|agent| &agent.spec.runtime_settings).chain(of_roles);
    let steps = tunings.map(|runtime_settings| runtime_settings.escalation.len() as u32).max().unwrap_or(0);
    let at = |failures| assignment::workers(state, failures).chain(fallback(failures));
    let later = (1..=steps).flat_map(at).filter(|driver| at(0).all(|first| first != *driver));
    later.for_each(|driver| add("escalation", driver));
    config.review.iter().filter_map(|role| role.driver(config, 0)).for_each(|driver| add("reviewer", driver));
    planner::driver(state).into_iter().for_each(|driver| add("planner", driver));
    cast
}

/// Whether this member of the cast never runs on this machine.
pub fn is_only_in_pods(state: &State, part: &str, driver: &Driver) -> bool {
    let Some(cluster) = state.config.kubernetes.as_ref().filter(|_| !["reviewer", "planner"].contains(&part)) else {
        return false;
    };
    let roster = state.agents.values().map(|agent| &agent.spec).filter(|agent| !agent.auto && !agent.guest);
    let mut local = roster.filter(|agent| !cluster.agents.contains(&agent.id));
    let may_play_it = |agent: &AgentSpec| {
        part != "agent"
            || Driver::chosen(&state.config, agent.command.as_ref(), &agent.runtime_settings, 0).as_ref()
                == Some(driver)
    };
    cluster.agents.is_empty() || (assignment::has_roster(state) && !local.any(|agent| may_play_it(agent)))
}
