//! Step 6: starts ready tasks. The function that holds a task back also says why.

use std::collections::HashSet;

use super::{Observed, Turn, Wait, budget, gate};
use crate::model::{
    AgentId, AgentSpec, Allowance, Change, Job, Now, Owner, Phase, State, Step, Task, TaskId, TaskSpec,
};

/// All that a task needs in order to start.
pub struct Seat<'a> {
    step: Step,
    command: &'a str,
    agent: Option<AgentId>,
    allowance: Allowance,
}

pub fn start_ready_tasks(turn: &mut Turn, seen: &Observed) {
    if turn.state().paused {
        return;
    }
    gate::void_outdated_approvals(turn, Some(seen));
    while let Some((task, change)) = next_start(turn, seen) {
        if let Change::TaskStarted { agent: Some(agent), .. } = &change
            && !turn.state().agents.contains_key(agent)
        {
            let worker = AgentSpec { auto: true, ..AgentSpec::worker(agent.clone()) };
            turn.emit(Change::AgentAdded { agent: Box::new(worker) });
            continue;
        }
        turn.emit_for(&task, change);
    }
}

/// The ready task that would start next.
pub fn first_in_line<'a>(state: &'a State, seen: &Observed, now: Now) -> Option<(&'a Task, Seat<'a>)> {
    if free_slots(state) == 0 {
        return None;
    }
    let firsts = state.queues().filter_map(|queue| {
        // Any other reason holds back the whole queue.
        let mut tried = queue.map(|(rank, task)| (rank, task, seat(state, seen, task, now)));
        let (rank, task, seat) = tried.find(|(.., seat)| !matches!(seat, Err(Wait::Scope(_))))?;
        Some((rank, task, seat.ok()?))
    });
    firsts.min_by_key(|(rank, ..)| *rank).map(|(_, task, seat)| (task, seat))
}

fn next_start(turn: &Turn, seen: &Observed) -> Option<(TaskId, Change)> {
    let state = turn.state();
    let (task, seat) = first_in_line(state, seen, turn.now)?;
    let mut job = new_job(turn, seen, Owner::Task(task.id().clone()), seat.step, seat.command, task.spec.timeout_s);
    job.allowance = seat.allowance;
    let approval = match &task.phase {
        Phase::Ready { grant: Some(grant) } => Some(grant.hash.clone()),
        _ => None,
    };
    let start = Change::TaskStarted { attempt: task.attempts_used + 1, agent: seat.agent, approval, job };
    Some((task.id().clone(), start))
}

/// A job for the next event to start.
pub fn new_job(
    turn: &Turn,
    seen: &Observed,
    owner: Owner,
    step: Step,
    command: &str,
    timeout_s: Option<f64>,
) -> Box<Job> {
    let config = &turn.state().config;
    Box::new(Job {
        id: turn.next_job_id(),
        owner,
        step,
        command: command.to_owned(),
        epoch: seen.epoch.clone(),
        started_at: turn.now.wall,
        timeout_s: timeout_s.unwrap_or(config.dispatch_timeout_s),
        stall_after_s: config.stall_after_s,
        allowance: Allowance::default(),
        stop: None,
    })
}

/// Tasks that hold a slot, an agent and a scope. A cancelled one does until its job is over.
fn occupants(state: &State) -> impl Iterator<Item = &Task> {
    let stopping = state.jobs.values().filter(|job| job.stop.is_some()).filter_map(|job| state.tasks.get(job.task()?));
    state.running_tasks().chain(stopping.filter(|task| task.phase != Phase::Running))
}

pub fn free_slots(state: &State) -> usize {
    (state.config.max_parallel as usize).saturating_sub(occupants(state).count())
}

/// For a ready task that needs no more approval. Waits that only a person can end are named first.
pub fn seat<'a>(state: &'a State, seen: &Observed, task: &'a Task, now: Now) -> Result<Seat<'a>, Wait> {
    let (step, command) = match (&task.spec.command, task.spec.checks.first().filter(|_| task.checks_only)) {
        (_, Some(check)) => (Step::Check, Some(check.as_str())),
        (Some(command), None) => (Step::Command, Some(command.as_str())),
        (None, None) => (Step::Agent, None),
    };
    let spent = if step.is_work() { budget::spent_limit(state, now) } else { budget::out_of_time(state, now) };
    if let Some(limit) = spent {
        return Err(Wait::Budget(limit));
    }
    let (agent, command) = match command {
        Some(command) => (None, command),
        None => free_agent(state, &task.spec).map(|(agent, command)| (Some(agent), command))?,
    };
    if state.jobs.values().any(|job| job.task().is_none()) {
        return Err(Wait::GoalChecks);
    }
    let in_the_way =
        |other: &&Task| other.id() == task.id() || other.attempt_spec().scope.may_overlap(&task.spec.scope);
    if let Some(other) = occupants(state).find(in_the_way) {
        return Err(Wait::Scope(other.id().clone()));
    }
    if free_slots(state) == 0 {
        return Err(Wait::Slots(state.config.max_parallel));
    }
    Ok(Seat { step, command, agent, allowance: budget::first_allowance(state, seen, step)? })
}

/// The agents that could take `task`, busy or not, each with its command if it has one.
fn suited_agents<'a>(state: &'a State, task: &'a TaskSpec) -> impl Iterator<Item = (&'a AgentId, Option<&'a str>)> {
    let has_roster = has_roster(state);
    let suits = move |agent: &&AgentSpec| {
        task.assignee.as_ref().map_or(!(has_roster && agent.auto), |chosen| *chosen == agent.id)
            && task.capabilities.iter().all(|needed| agent.capabilities.contains(needed))
    };
    let agents = state.agents.values().map(|agent| &*agent.spec).filter(suits);
    agents.map(|agent| (&agent.id, agent.command.as_deref().or(state.config.dispatch_command.as_deref())))
}

fn has_roster(state: &State) -> bool {
    state.agents.values().any(|agent| !agent.spec.auto)
}

fn may_add_worker(state: &State, task: &TaskSpec) -> bool {
    !has_roster(state) && task.assignee.is_none() && task.capabilities.is_empty()
}

/// Every command that could come to run as this task's work.
pub fn commands_for<'a>(state: &'a State, task: &'a TaskSpec) -> Vec<&'a str> {
    if let Some(command) = &task.command {
        return vec![command];
    }
    let for_new_worker = state.config.dispatch_command.as_deref().filter(|_| may_add_worker(state, task));
    let mut commands: Vec<&str> = suited_agents(state, task).filter_map(|(_, command)| command).collect();
    commands.extend(for_new_worker);
    commands.sort_unstable();
    commands.dedup();
    commands
}

fn free_agent<'a>(state: &'a State, task: &'a TaskSpec) -> Result<(AgentId, &'a str), Wait> {
    let busy: HashSet<&AgentId> = occupants(state).filter_map(|task| task.attempts.last()?.agent.as_ref()).collect();
    let able: Vec<(&AgentId, &str)> =
        suited_agents(state, task).filter_map(|(id, command)| Some((id, command?))).collect();
    if let Some((agent, command)) = able.iter().find(|(agent, _)| !busy.contains(agent)) {
        return Ok(((*agent).clone(), command));
    }
    if let Some(command) = state.config.dispatch_command.as_deref().filter(|_| may_add_worker(state, task)) {
        let mut names = (1..).map(|number| AgentId::from(format!("worker-{number}")));
        return Ok((names.find(|name| !state.agents.contains_key(name)).unwrap_or_default(), command));
    }
    Err(if !able.is_empty() {
        Wait::BusyAgents(able.into_iter().map(|(agent, _)| agent.clone()).collect())
    } else if !task.capabilities.is_empty() && suited_agents(state, task).next().is_none() {
        Wait::NoSuitedAgent(task.capabilities.clone())
    } else {
        Wait::NoAgentCommand
    })
}
