//! Each job's reserved share of the dollars and tokens.

use super::task_budget;
use super::usage::{REPORTED, part};
use crate::engine::{Observed, Transaction, Wait};
use crate::model::{Actor, Allowance, Change, JobId, Limit, Spend, State, Step, Task, Usd};

/// A job's allowance grows once it has used this much of it, so that it seldom has to wait.
const TOP_UP_AT_PERCENT: u128 = 80;

fn with_part(spend: Spend, limit: Limit, amount: Option<u64>) -> Spend {
    match limit {
        Limit::Usd => Spend { usd: amount.map(Usd), ..spend },
        Limit::Tokens => Spend { tokens: amount, ..spend },
        Limit::WallClock | Limit::Ticks => spend,
    }
}

/// One limit's books: what each live job has reported, and what more it was promised.
struct Ledger {
    /// The limit, less all that has been spent.
    unspent: u64,
    /// A job that began before the limit existed has no bound on its promise.
    jobs: Vec<(JobId, u64, Option<u64>)>,
}

impl Ledger {
    fn of(state: &State, seen: &Observed, limit: Limit) -> Option<Self> {
        let mut unspent = state.goal.spec.budget.limit(limit)?.saturating_sub(part(state.spent, limit).unwrap_or(0));
        let mut jobs = Vec::new();
        for job in state.jobs.values().filter(|job| job.step().may_spend()) {
            let reported = part(seen.spend(&job.id), limit).unwrap_or(0);
            unspent = unspent.saturating_sub(reported);
            // Nothing can hold a person's session to a promise, so it gets none, and keeps no money from others.
            if job.kind.is_claim() {
                continue;
            }
            jobs.push((job.id.clone(), reported, part(job.allowance, limit).map(|all| all.saturating_sub(reported))));
        }
        Some(Self { unspent, jobs })
    }

    fn promised(&self) -> u128 {
        self.jobs.iter().map(|(_, _, promise)| u128::from(promise.unwrap_or(self.unspent))).sum()
    }

    fn unreserved(&self) -> u64 {
        self.unspent.saturating_sub(u64::try_from(self.promised()).unwrap_or(u64::MAX))
    }
}

/// The slots that hold no allowance, and that some task could still fill. One that runs a check will soon need its share.
fn slots_to_fund(state: &State) -> u64 {
    let funded = state.jobs.values().filter(|job| job.step().may_spend() && !job.kind.is_claim()).count();
    (state.config.max_parallel as usize).min(state.open_tasks()).saturating_sub(funded) as u64
}

/// What is neither spent nor reserved, divided by the free slots, and no more than its task may spend.
pub fn first(state: &State, seen: &Observed, task: Option<&Task>, step: Step) -> Result<Allowance, Wait> {
    let mut allowance = Allowance::default();
    for limit in REPORTED.into_iter().filter(|_| step.may_spend()) {
        let Some(ledger) = Ledger::of(state, seen, limit) else { continue };
        let share = ledger.unreserved().div_ceil(slots_to_fund(state).max(1));
        // A limit of zero means "spend nothing", which a plain command can do.
        let is_free = step == Step::Command && state.goal.spec.budget.limit(limit) == Some(0);
        if share == 0 && !is_free {
            return Err(if ledger.jobs.is_empty() { Wait::Budget(limit) } else { Wait::Reserved(limit) });
        }
        allowance = with_part(allowance, limit, Some(share));
    }
    if let Some(task) = task.filter(|_| step.may_spend()) {
        allowance.usd = lower(part(allowance, Limit::Usd), task_budget::left(state, seen, task)).map(Usd);
    }
    Ok(allowance)
}

/// Of two limits, where `None` is no limit.
fn lower(one: Option<u64>, other: Option<u64>) -> Option<u64> {
    one.into_iter().chain(other).min()
}

/// Brings the live jobs' promises into line with what has been spent.
pub fn rebalance(tx: &mut Transaction, seen: &Observed) {
    for limit in REPORTED {
        fit_to_limits(tx, limit);
        take_back_excess(tx, seen, limit);
        reclaim_from_idle_commands(tx, seen, limit);
        top_up(tx, seen, limit);
    }
}

fn set_allowance(tx: &mut Transaction, id: &JobId, limit: Limit, amount: Option<u64>) {
    let job = &tx.state().jobs[id];
    let (task, allowance) = (job.task().cloned(), with_part(job.allowance, limit, amount));
    if allowance != job.allowance && job.stop.is_none() {
        tx.emit_as(Actor::Orchestrator, task.as_ref(), Change::AllowanceSet { job: id.clone(), allowance });
    }
}

/// Follows a change to a task's `max_usd`, and the removal of the goal's limit.
fn fit_to_limits(tx: &mut Transaction, limit: Limit) {
    let state = tx.state();
    let has_limit = state.goal.spec.budget.limit(limit).is_some();
    let mut fitted = Vec::new();
    for job in state.jobs.values().filter(|job| job.step().may_spend() && !job.kind.is_claim()) {
        let of_goal = if has_limit { part(job.allowance, limit) } else { None };
        let task = task_budget::task_of(state, job).filter(|_| limit == Limit::Usd);
        fitted.push((job.id.clone(), lower(of_goal, task.and_then(task_budget::left_of_cap))));
    }
    fitted.iter().for_each(|(job, amount)| set_allowance(tx, job, limit, *amount));
}

/// Shrinks the promises in proportion, after a limit was lowered or another job overshot.
fn take_back_excess(tx: &mut Transaction, seen: &Observed, limit: Limit) {
    let Some(ledger) = Ledger::of(tx.state(), seen, limit) else { return };
    let (mut promised, mut unspent) = (ledger.promised(), u128::from(ledger.unspent));
    for (job, reported, promise) in &ledger.jobs {
        if promise.is_none() || (promised > unspent && *promise != Some(0)) {
            let held = u128::from(promise.unwrap_or(ledger.unspent));
            let kept = held * unspent / promised.max(unspent).max(1);
            // What rounding leaves goes to the next job. Unreserved, it would start an agent on a millionth of a dollar.
            (promised, unspent) = (promised - held, unspent - kept);
            set_allowance(tx, job, limit, Some(reported + kept as u64));
        }
    }
}

/// Most commands never spend. One must not sit on its share while an agent is stopped for want of it.
fn reclaim_from_idle_commands(tx: &mut Transaction, seen: &Observed, limit: Limit) {
    let Some(ledger) = Ledger::of(tx.state(), seen, limit) else { return };
    if ledger.unreserved() == 0 && ledger.jobs.iter().any(|(_, reported, promise)| *reported > 0 && *promise == Some(0))
    {
        for (job, ..) in ledger.jobs.iter().filter(|(_, reported, _)| *reported == 0) {
            if tx.state().jobs[job].step() == Step::Command {
                set_allowance(tx, job, limit, Some(0));
            }
        }
    }
}

fn top_up(tx: &mut Transaction, seen: &Observed, limit: Limit) {
    let Some(ledger) = Ledger::of(tx.state(), seen, limit) else { return };
    let running_low = |(_, reported, promise): &&(JobId, u64, Option<u64>)| {
        *reported > 0 && u128::from(*reported) * 100 >= u128::from(reported + promise.unwrap_or(0)) * TOP_UP_AT_PERCENT
    };
    let low: Vec<_> = ledger.jobs.iter().filter(running_low).collect();
    let mut unreserved = ledger.unreserved();
    // Every live job may come to ask, so none takes all that is left while others run.
    let share = unreserved.div_ceil((slots_to_fund(tx.state()) + ledger.jobs.len() as u64).max(1));
    for (job, reported, promise) in low {
        let (state, held) = (tx.state(), reported + promise.unwrap_or(0));
        let task = task_budget::task_of(state, &state.jobs[job]).filter(|_| limit == Limit::Usd);
        let most = task.and_then(|task| task_budget::left(state, seen, task)).unwrap_or(u64::MAX);
        let more = share.min(unreserved).min(most.saturating_sub(held));
        if more > 0 {
            unreserved -= more;
            set_allowance(tx, job, limit, Some(held + more));
        }
    }
}
