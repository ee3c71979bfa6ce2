//! Step 4, for tasks: takes an attempt through its jobs one after another, and decides what its work has earned.

use std::collections::HashSet;

use super::dispatch::{self, Order};
use super::review::{self, Standing};
use super::{Observed, Turn, Wait, budget, holds, proposals, reap};
use crate::model::{Change, Driver, Evidence, Gate, Job, Now, Owner, State, Step, StopReason, Task, TaskId, Unchecked};

/// What an attempt needs when its latest job is over.
enum Next<'a> {
    /// This work is not finished, or its proposal must be mended.
    MoreWork(&'a Evidence),
    Check(&'a str),
    Review(Driver),
    Conclusion,
}

/// Running tasks whose latest job is over.
fn between_jobs(state: &State) -> Vec<TaskId> {
    let busy: HashSet<&TaskId> = state.jobs.values().filter_map(Job::task).collect();
    state.running_tasks().map(Task::id).filter(|id| !busy.contains(id)).cloned().collect()
}

fn next<'a>(state: &State, task: &'a Task) -> Next<'a> {
    let evidence = task.evidence();
    let is_unfinished = |job: &&Evidence| job.outcome.ending.is_a_pause() || proposals::must_be_mended(state, task);
    if let Some(work) = evidence.last().filter(|job| job.step.is_work()).filter(is_unfinished) {
        return Next::MoreWork(work);
    }
    // A reviewer should change nothing. If one did, the checks no longer speak for the files.
    let since_a_change = evidence.iter().rev().take_while(|job| job.outcome.changed != Some(true));
    let passed = since_a_change.filter(|job| job.step == Step::Check && job.passed()).count();
    match (task.attempt_spec().checks.get(passed), review::standing(state, task)) {
        (Some(check), _) => Next::Check(check),
        (None, Standing::Due(reviewer)) => Next::Review(reviewer),
        (None, Standing::Passed | Standing::Failed(_)) => Next::Conclusion,
    }
}

/// The next job of a running task that has none. `None` if the attempt needs no more.
pub fn next_job(state: &State, seen: &Observed, task: &Task, now: Now) -> Option<Result<Order, Wait>> {
    let order = |step, driver: Result<Driver, Wait>, resumes: Option<&Evidence>| {
        budget::allows(state, step, now)?;
        let driver = driver?;
        let session = resumes.and_then(|job| job.session_for(&driver));
        dispatch::fund(state, seen, step, driver, session)
    };
    Some(match next(state, task) {
        // The same driver, since that is what an approval covered.
        Next::MoreWork(work) => order(work.step, holds::unless_held(state, work.driver()), Some(work)),
        Next::Check(check) => order(Step::Check, Ok(Driver::Command(check.to_owned())), None),
        Next::Review(reviewer) => {
            let cut_short = task.evidence().last().filter(|job| job.step == Step::Review && job.is_inconclusive());
            order(Step::Review, holds::available(state, reviewer, 0), cut_short)
        }
        Next::Conclusion => return None,
    })
}

/// Whether some attempt under way can go on, or will once a hold has run out.
pub fn can_move(state: &State, seen: &Observed, now: Now) -> bool {
    let is_stuck = |wait: Wait| wait.ends_at().is_none();
    state.running_tasks().any(|task| !next_job(state, seen, task, now).is_some_and(|job| job.is_err_and(is_stuck)))
}

pub fn conclude_attempts(turn: &mut Turn) {
    for id in between_jobs(turn.state()) {
        if matches!(next(turn.state(), &turn.state().tasks[&id]), Next::Conclusion) {
            conclude(turn, &id);
        }
    }
}

fn conclude(turn: &mut Turn, id: &TaskId) {
    let (state, task) = (turn.state(), &turn.state().tasks[id]);
    let is_disputed = match review::standing(state, task) {
        Standing::Failed(failure) if review::may_go_back(task) => return reap::fail_attempt(turn, id, failure),
        Standing::Failed(_) => true,
        Standing::Due(_) | Standing::Passed => false,
    };
    let verified = is_verified(task);
    let gated = task.attempt_spec().has_gate(Gate::After) || task.spec.has_gate(Gate::After);
    if gated || is_disputed || (!verified && state.config.unchecked == Unchecked::Review) {
        turn.emit_for(id, Change::ReviewNeeded { verified });
    } else {
        complete(turn, id, verified);
    }
}

/// What its agent proposed counts only now that its own work does.
pub fn complete(turn: &mut Turn, id: &TaskId, verified: bool) {
    turn.emit_for(id, Change::TaskCompleted { verified });
    proposals::take_from(turn, id);
}

/// A command answers for itself with its exit code. An agent's word is not enough,
/// and neither are checks that would have passed without it.
fn is_verified(task: &Task) -> bool {
    let by_agent = |job: &&Evidence| job.step == Step::Agent;
    let Some(latest) = task.evidence().iter().rfind(by_agent).map(|job| &job.outcome) else { return true };
    let mut all = task.attempts.iter().flat_map(|attempt| &attempt.evidence).filter(by_agent);
    let changed_earlier = all.any(|job| job.outcome.changed == Some(true));
    let left_nothing = latest.changed == Some(false) && !changed_earlier && latest.artifacts.is_empty();
    !task.attempt_spec().checks.is_empty() && !left_nothing
}

pub fn start_next_jobs(turn: &mut Turn, seen: &Observed) {
    for id in between_jobs(turn.state()) {
        let (state, task) = (turn.state(), &turn.state().tasks[&id]);
        let is_at_work = matches!(next(state, task), Next::MoreWork(_));
        match next_job(state, seen, task, turn.now) {
            Some(Ok(order)) => {
                let job = order.into_job(turn, seen, Owner::Task(id.clone()), task.attempt_spec().timeout_s);
                turn.emit_for(&id, Change::JobStarted { job });
            }
            // Back in line, where a fallback can take it and it holds no agent.
            Some(Err(Wait::Held(..))) if is_at_work => {
                turn.emit_for(&id, Change::TaskReleased { reason: StopReason::Runtime })
            }
            Some(Err(Wait::Budget(_))) if is_at_work => {
                turn.emit_for(&id, Change::TaskReleased { reason: StopReason::Budget })
            }
            Some(Err(_)) | None => {}
        }
    }
}
