//! Step 6: starts ready tasks. The function that holds a task back also says why.

use super::job_spec::{self, JobSpec};
use super::{assignment, gate, verify};
use crate::engine::git::{branch, merge_queue};
use crate::engine::{Observed, Transaction, Wait};
use crate::model::{
    AgentId, AgentRun, AgentSpec, Change, Checkout, Job, JobKind, Now, Owner, Phase, Scope, State, Step, Task, TaskId,
};

/// All that a task needs in order to start.
pub struct Assignment {
    order: JobSpec,
    agent: Option<AgentId>,
}

pub fn start_ready_tasks(tx: &mut Transaction, seen: &Observed) {
    if tx.state().paused {
        return;
    }
    gate::void_outdated_approvals(tx, Some(seen));
    while let Some((task, change)) = next_start(tx, seen) {
        if let Change::TaskStarted { agent: Some(agent), .. } = &change
            && !tx.state().agents.contains_key(agent)
        {
            let worker = AgentSpec { auto: true, ..AgentSpec::worker(agent.clone()) };
            tx.emit(Change::AgentAdded { agent: Box::new(worker) });
            continue;
        }
        tx.emit_for(&task, change);
    }
}

pub fn has_a_start(tx: &Transaction, seen: &Observed) -> bool {
    !tx.state().paused && first_in_line(tx.state(), seen, tx.now).is_some()
}

/// The ready task that would start next.
fn first_in_line<'a>(state: &'a State, seen: &Observed, now: Now) -> Option<(&'a Task, Assignment)> {
    if job_spec::free_slots(state) == 0 {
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

/// Whether some ready task can start, or will once a hold has run out.
pub fn can_move(state: &State, seen: &Observed, now: Now) -> bool {
    let mut firsts = state.queues().filter_map(|mut queue| queue.next());
    first_in_line(state, seen, now).is_some()
        || firsts.any(|(_, task)| seat(state, seen, task, now).is_err_and(|wait| wait.ends_at().is_some()))
}

fn next_start(tx: &Transaction, seen: &Observed) -> Option<(TaskId, Change)> {
    let (task, seat) = first_in_line(tx.state(), seen, tx.now)?;
    let job = seat.order.into_job(tx, seen, Owner::Task(task.id().clone()), task.spec.timeout_s);
    Some((task.id().clone(), start_of(task, seat.agent, job)))
}

pub fn start_of(task: &Task, agent: Option<AgentId>, job: Box<Job>) -> Change {
    let approval = if let Phase::Ready { grant: Some(grant) } = &task.phase { Some(grant.hash.clone()) } else { None };
    Change::TaskStarted { attempt: task.attempts_used + 1, agent, approval, job }
}

/// For a ready task that needs no more approval. Waits that only a person can end are named first.
pub fn seat(state: &State, seen: &Observed, task: &Task, now: Now) -> Result<Assignment, Wait> {
    let check_budgets = |step| job_spec::check_budgets(state, seen, task, step, now);
    let only_check = if task.checks_only { task.spec.checks.first() } else { None };
    let mut agent = None;
    let kind = match (only_check, &task.spec.command) {
        (Some(_), _) if branch::is_used(state) => {
            check_budgets(Step::Merge)?;
            merge_queue::merge_job(state, None)?
        }
        (Some(check), _) => {
            check_budgets(Step::Check)?;
            JobKind::Check { command: check.clone(), checkout: None }
        }
        (None, Some(command)) => {
            check_budgets(Step::Command)?;
            // A command does all of its work again, and must find the commit that was approved and nothing else.
            let checkout = merge_queue::first_commit(state, task).map(|commit| Checkout::Fresh { commit });
            JobKind::Command { command: command.clone(), checkout }
        }
        (None, None) => {
            check_budgets(Step::Agent)?;
            let (id, driver) = assignment::free_agent(state, task)?;
            agent = Some(id);
            let session = assignment::session_to_resume(task, &driver);
            let checkout = merge_queue::first_commit(state, task).map(|commit| Checkout::Carried { commit });
            JobKind::Agent(AgentRun::new(driver, session, checkout))
        }
    };
    clearance(state, task, &kind)?;
    Ok(Assignment { order: job_spec::fund(state, seen, Some(task), kind)?, agent })
}

/// Fails if other work is in the way of `kind` as the first job of an attempt at `task`.
pub fn clearance(state: &State, task: &Task, kind: &JobKind) -> Result<(), Wait> {
    branch::admits(state, task.id())?;
    match state.jobs.values().map(|job| &job.owner).find(|owner| !matches!(owner, Owner::Task(_) | Owner::Branch)) {
        Some(Owner::Planner) => return Err(Wait::Planner),
        Some(_) => return Err(Wait::GoalChecks),
        None => {}
    }
    verify::enter(state, task, kind)?;
    // In a shared folder, an agent CLI with no scope may write anywhere.
    let may_write_anywhere = kind.cli().is_some() && task.spec.scope.is_empty() && !kind.uses_worktrees();
    let scope = if may_write_anywhere { Scope::all() } else { &task.spec.scope };
    if let Some(other) =
        assignment::occupants(state).find(|other| other.id() == task.id() || other.attempt_scope().may_overlap(scope))
    {
        return Err(Wait::Scope(other.id().clone()));
    }
    Ok(())
}
