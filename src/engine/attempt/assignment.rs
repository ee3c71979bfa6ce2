//! Which agent takes a task, and what it runs.

use std::collections::HashSet;

use crate::engine::Wait;
use crate::engine::waiting::cooldown;
use crate::model::{AgentId, AgentSpec, Driver, Phase, State, Task, TaskSpec};

/// Each failed attempt is a step up the ladder of models.
fn failures(state: &State, task: &TaskSpec) -> u32 {
    state.tasks.get(&task.id).map_or(0, |task| task.attempts_used)
}

pub fn has_roster(state: &State) -> bool {
    state.agents.values().any(|agent| !agent.spec.auto && !agent.spec.guest)
}

pub fn suits(agent: &AgentSpec, task: &TaskSpec) -> bool {
    task.assignee.as_ref().is_none_or(|chosen| *chosen == agent.id)
        && task.capabilities.iter().all(|needed| agent.capabilities.contains(needed))
}

/// The agents of ours that could take `task`, busy or not.
fn suited<'a>(state: &'a State, task: &'a TaskSpec) -> impl Iterator<Item = &'a AgentSpec> {
    let is_spare = has_roster(state) && task.assignee.is_none();
    state
        .agents
        .values()
        .map(|agent| &*agent.spec)
        .filter(move |agent| !(agent.guest || (is_spare && agent.auto)) && suits(agent, task))
}

/// The guest that the roster keeps `task` for.
fn guest_for<'a>(state: &'a State, task: &TaskSpec) -> Option<&'a AgentId> {
    let is_kept = |agent: &&AgentSpec| agent.guest && (!agent.auto || task.assignee.is_some()) && suits(agent, task);
    state.agents.values().map(|agent| &*agent.spec).find(is_kept).map(|agent| &agent.id)
}

/// Whether there is anyone to do it, now or once a guest claims it.
pub fn has_a_taker(state: &State, task: &TaskSpec) -> bool {
    !drivers_for(state, task).is_empty() || guest_for(state, task).is_some()
}

fn busy(state: &State) -> impl Iterator<Item = &AgentId> {
    occupants(state).filter_map(Task::agent)
}

pub fn is_busy(state: &State, agent: &AgentId) -> bool {
    busy(state).any(|other| other == agent)
}

/// Each suited agent that has something to run. With no roster, the last is a worker that has yet to be added.
fn candidates<'a>(state: &'a State, task: &'a TaskSpec) -> Vec<(Option<&'a AgentId>, Driver)> {
    let (config, failures) = (&state.config, failures(state, task));
    let able = suited(state, task).filter_map(|agent| {
        Some((Some(&agent.id), Driver::chosen(config, agent.command.as_ref(), &agent.runtime_settings, failures)?))
    });
    let may_add = !has_roster(state) && task.assignee.is_none() && task.capabilities.is_empty();
    able.chain(Driver::usual(config, failures).filter(|_| may_add).map(|driver| (None, driver))).collect()
}

/// Everything that could come to run as the work of this task's next attempt.
pub fn drivers_for(state: &State, task: &TaskSpec) -> Vec<Driver> {
    if let Some(command) = &task.command {
        return vec![Driver::Command(command.clone())];
    }
    let mut drivers: Vec<Driver> = candidates(state, task).into_iter().map(|(_, driver)| driver).collect();
    let fallbacks = drivers.iter().filter_map(|driver| cooldown::fallback(state, driver, failures(state, task)));
    drivers.extend(fallbacks.collect::<Vec<_>>());
    drivers.sort_unstable();
    drivers.dedup();
    drivers
}

/// What each agent of the roster runs, or else the config's own.
pub fn workers(state: &State, failures: u32) -> impl Iterator<Item = Driver> {
    let (config, roster) =
        (&state.config, state.agents.values().map(|agent| &agent.spec).filter(|agent| !agent.auto && !agent.guest));
    let of_roster = roster
        .filter_map(move |agent| Driver::chosen(config, agent.command.as_ref(), &agent.runtime_settings, failures));
    of_roster.chain(Driver::usual(config, failures).filter(|_| !has_roster(state)))
}

/// The session of an attempt that was cut short, if `driver` can take it up. A failed attempt is begun afresh.
pub fn session_to_resume(task: &Task, driver: &Driver) -> Option<String> {
    let cut_short = task.attempts.iter().rev().take_while(|attempt| attempt.failure.is_none());
    let work = cut_short.flat_map(|attempt| attempt.job_records.iter().rev()).filter(|job| job.step.is_work());
    work.take_while(|job| job.outcome.exit_reason != crate::model::ExitReason::SessionGone)
        .find_map(|job| job.session_for(driver))
}

/// What keeps an agent from taking work, if its runtime is held and no fallback can stand in.
pub fn hold_on(state: &State, agent: &AgentSpec) -> Option<Wait> {
    let driver =
        Driver::chosen(&state.config, agent.command.as_ref(), &agent.runtime_settings, 0).filter(|_| !agent.guest)?;
    cooldown::available(state, driver, 0).err()
}

pub fn free_agent(state: &State, task: &Task) -> Result<(AgentId, Driver), Wait> {
    let busy: HashSet<&AgentId> = busy(state).collect();
    let (mut free, mut taken, mut held) = (Vec::new(), Vec::new(), None);
    for (agent, own) in candidates(state, &task.spec) {
        match (cooldown::available(state, own.clone(), task.attempts_used), agent) {
            (Err(wait), _) => held = held.into_iter().chain([wait]).reduce(cooldown::sooner),
            (Ok(_), Some(agent)) if busy.contains(agent) => taken.push(agent.clone()),
            (Ok(driver), _) => free.push((driver != own, agent, driver)),
        }
    }
    let best =
        free.into_iter().min_by_key(|(falls_back, _, driver)| (*falls_back, session_to_resume(task, driver).is_none()));
    if let Some((_, agent, driver)) = best {
        return Ok((agent.cloned().unwrap_or_else(|| new_worker(state)), driver));
    }
    Err(match held {
        _ if !taken.is_empty() => Wait::BusyAgents(taken),
        Some(wait) => wait,
        None if let Some(guest) = guest_for(state, &task.spec) => Wait::Claim(guest.clone()),
        None if !task.spec.capabilities.is_empty() && suited(state, &task.spec).next().is_none() => {
            Wait::NoSuitedAgent(task.spec.capabilities.clone())
        }
        None => Wait::NoAgentCommand,
    })
}

fn new_worker(state: &State) -> AgentId {
    let mut names = (1..).map(|number| AgentId::from(format!("worker-{number}")));
    names.find(|name| !state.agents.contains_key(name)).unwrap_or_default()
}

/// Tasks that hold an agent and a scope. A cancelled one does until its job is over.
pub fn occupants(state: &State) -> impl Iterator<Item = &Task> {
    let stopping = state.jobs.values().filter(|job| job.stop.is_some()).filter_map(|job| state.tasks.get(job.task()?));
    state.running_tasks().chain(stopping.filter(|task| task.phase != Phase::Running))
}
