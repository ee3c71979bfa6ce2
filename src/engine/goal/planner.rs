//! Step 5, with a `planner`: once nothing is left to do, an agent is asked for tasks that meet the unmet criteria.

use super::criteria::{self, CriterionStatus, verdict};
use super::proposals;
use crate::engine::attempt::assignment;
use crate::engine::attempt::job_spec::{self, JobSpec};
use crate::engine::money::budget;
use crate::engine::plan::Plan;
use crate::engine::waiting::cooldown;
use crate::engine::{Observed, Transaction, Wait};
use crate::model::{
    AgentRun, Budget, Change, Config, Criterion, Driver, JobKind, JobRecord, Now, Owner, Role, State, Step, TaskSpec,
};

/// An unusable answer goes back once.
const MAX_REFUSALS: u32 = 2;

/// Where only the roster names agents, the first of them plans.
pub fn driver(state: &State) -> Option<Driver> {
    let own = state.config.planner.as_ref()?.driver(&state.config, 0);
    own.or_else(|| assignment::workers(state, 0).next()).map(Driver::read_only)
}

pub fn exists(state: &State) -> bool {
    driver(state).is_some()
}

/// The criteria that further tasks could meet, each with the check that failed, if one did.
pub fn unmet(state: &State) -> impl Iterator<Item = (&Criterion, Option<&JobRecord>)> {
    state.goal.spec.success_criteria.iter().filter_map(|criterion| match verdict(state, criterion) {
        CriterionStatus::FailsCheck(evidence) => Some((criterion, Some(evidence))),
        CriterionStatus::Unplanned => Some((criterion, None)),
        CriterionStatus::Abandoned if state.tasks.is_empty() => Some((criterion, None)),
        CriterionStatus::Met
        | CriterionStatus::AwaitsTasks
        | CriterionStatus::AwaitsCheck(_)
        | CriterionStatus::Abandoned => None,
    })
}

/// The planner's next job, or why it cannot start. `None` while there is nothing to plan, or no planner.
pub fn next_job(state: &State, seen: &Observed, now: Now) -> Option<Result<JobSpec, Wait>> {
    let (driver, planning) = (driver(state)?, &state.planning);
    let is_due = criteria::is_quiet(state) && criteria::next_check(state).is_none() && unmet(state).next().is_some();
    is_due.then(|| {
        if planning.rounds >= state.config.plan_rounds {
            return Err(Wait::OutOfRounds(planning.rounds));
        }
        if planning.refusals >= MAX_REFUSALS {
            return Err(Wait::NoUsablePlan(planning.errors.clone()));
        }
        budget::allows(state, Step::Plan, now)?;
        let driver = cooldown::available(state, driver, 0)?;
        let unfinished = planning.job_records.last().filter(|job| job.is_inconclusive() || planning.refusals > 0);
        let session = unfinished.and_then(|job| job.session_for(&driver));
        let run = AgentRun::new(driver, session, crate::engine::git::branch::at_tip(state));
        job_spec::fund(state, seen, None, JobKind::Plan(run))
    })
}

pub fn can_move(state: &State, seen: &Observed, now: Now) -> bool {
    next_job(state, seen, now).is_some_and(|job| job.err().is_none_or(|wait| wait.ends_at().is_some()))
}

pub fn start(tx: &mut Transaction, seen: &Observed) {
    if let Some(Ok(order)) = next_job(tx.state(), seen, tx.now).filter(|_| !tx.state().paused) {
        let job = order.into_job(tx, seen, Owner::Planner, None);
        tx.emit(Change::JobStarted { job });
    }
}

/// For the planner's job that has just ended.
pub fn take_answer(tx: &mut Transaction) {
    let state = tx.state();
    let Some(job) = state.planning.job_records.last().filter(|_| !state.has_ended()) else { return };
    if job.is_inconclusive() && job.outcome.exit_reason != crate::model::ExitReason::Lost {
        return;
    }
    match usable(state, job) {
        Ok(tasks) => proposals::propose(tx, None, tasks.to_vec()),
        Err(errors) => tx.emit(Change::PlanRefused { errors }),
    }
}

fn usable<'a>(state: &State, job: &'a JobRecord) -> Result<&'a [TaskSpec], Vec<String>> {
    if !job.passed() {
        return Err(vec![job.describe()]);
    }
    let tasks = proposals::tasks_in(state, job)?;
    let is_left_out = |criterion: &&Criterion| {
        criterion.is_prose_only() && tasks.iter().all(|task| task.planned_for.as_ref() != Some(&criterion.id))
    };
    let left_out = unmet(state).map(|(criterion, _)| criterion).filter(is_left_out);
    let mut errors: Vec<String> =
        left_out.map(|criterion| format!("no task has `planned_for = \"{}\"`", criterion.id)).collect();
    errors.extend(tasks.is_empty().then(|| "the plan has no tasks".into()));
    if errors.is_empty() { Ok(tasks) } else { Err(errors) }
}

/// A goal that lives only in memory, and that the planner is due to plan. It is how a plan is drafted for a file.
pub fn rehearsal(config: &Config, wish: &str, budget: Budget, now: Now) -> State {
    let planner = config.planner.clone().or(Some(Role::default()));
    let config = Box::new(Config { planner, plan_approval: true, ..config.clone() });
    let mut plan = Plan::for_wish(wish, Vec::new(), budget);
    plan.goal.description = plan.tasks.remove(0).spec.description;
    let (mut state, mut unwritten) = (State::default(), Vec::new());
    let mut tx = Transaction::new(&mut state, &mut unwritten, now);
    crate::engine::plan::begin(&mut tx, &plan, Default::default(), None);
    tx.emit(Change::ConfigChanged { config });
    state
}
