//! Step 7: the four limits, and each job's reserved share of the dollars and tokens.

use std::time::Duration;

use super::{Observed, Turn, Wait};
use crate::model::{
    Actor, Allowance, Change, GoalStatus, Job, JobId, Limit, Moment, Now, Spend, State, Step, StopReason, Usd,
};

/// The limits that jobs report against.
const REPORTED: [Limit; 2] = [Limit::Usd, Limit::Tokens];
/// A job's allowance grows once it has used this much of it, so that it seldom has to wait.
const TOP_UP_AT_PERCENT: u128 = 80;
const WARN_AT_PERCENT: u128 = 80;

fn part(spend: Spend, limit: Limit) -> Option<u64> {
    match limit {
        Limit::Usd => spend.usd.map(|usd| usd.0),
        Limit::Tokens => spend.tokens,
        Limit::WallClock | Limit::Ticks => None,
    }
}

fn with_part(spend: Spend, limit: Limit, amount: Option<u64>) -> Spend {
    match limit {
        Limit::Usd => Spend { usd: amount.map(Usd), ..spend },
        Limit::Tokens => Spend { tokens: amount, ..spend },
        Limit::WallClock | Limit::Ticks => spend,
    }
}

/// In the limit's smallest unit, or `None` if nothing was reported. Jobs still alive are not in it.
pub fn used(state: &State, limit: Limit, now: Now) -> Option<u64> {
    match limit {
        Limit::Usd | Limit::Tokens => part(state.spent, limit),
        Limit::WallClock => Some(state.clock.used(now.awake).as_millis() as u64),
        Limit::Ticks => Some(state.ticks_counted),
    }
}

/// `used`, with what the jobs still alive have reported.
pub fn used_so_far(state: &State, seen: &Observed, limit: Limit, now: Now) -> Option<u64> {
    let reported = state.jobs.keys().filter_map(|job| part(seen.spend(job), limit));
    reported.chain(used(state, limit, now)).reduce(u64::saturating_add)
}

fn is_spent(state: &State, limit: Limit, now: Now) -> bool {
    let (Some(used), Some(max)) = (used(state, limit, now), state.goal.spec.budget.limit(limit)) else { return false };
    // The last tick allowed lasts until the next is due, and `count_tick` marks that moment.
    used >= max && used > 0 && (limit != Limit::Ticks || state.exceeded.contains(&limit))
}

/// A limit that stops all work.
pub fn spent_limit(state: &State, now: Now) -> Option<Limit> {
    Limit::ALL.into_iter().find(|limit| is_spent(state, *limit, now))
}

/// A limit that stops checks as well. Those cost no money, so work that was paid for still gets them.
pub fn out_of_time(state: &State, now: Now) -> Option<Limit> {
    [Limit::WallClock, Limit::Ticks].into_iter().find(|limit| is_spent(state, *limit, now))
}

pub(super) fn allows(state: &State, step: Step, now: Now) -> Result<(), Wait> {
    let spent = if step.may_spend() { spent_limit(state, now) } else { out_of_time(state, now) };
    spent.map_or(Ok(()), |limit| Err(Wait::Budget(limit)))
}

/// Claims have no allowance, so what they have reported is held against the limit itself.
pub(super) fn allows_a_claim(state: &State, seen: &Observed, now: Now) -> Result<(), Wait> {
    allows(state, Step::Agent, now)?;
    let is_reached = |limit: &Limit| {
        let (used, max) = (used_so_far(state, seen, *limit, now), state.goal.spec.budget.limit(*limit));
        max.is_some_and(|max| used.unwrap_or(0) >= max)
    };
    REPORTED.into_iter().find(is_reached).map_or(Ok(()), |limit| Err(Wait::Budget(limit)))
}

pub fn time_left(state: &State, now: Now) -> Option<Duration> {
    let max = Duration::from_millis(state.goal.spec.budget.limit(Limit::WallClock)?);
    Some(max.saturating_sub(state.clock.used(now.awake)))
}

pub(super) fn describe(state: &State, limit: Limit, now: Now) -> String {
    let used = limit.amount(used(state, limit, now).unwrap_or(0));
    let max = limit.amount(state.goal.spec.budget.limit(limit).unwrap_or(0));
    format!("the {limit} budget is spent ({used} of {max})")
}

/// Whether this tick counts toward `max_ticks`. One too many is not counted, and ends the budget.
pub(super) fn count_tick(turn: &mut Turn) -> bool {
    let state = turn.state();
    if state.goal.status != GoalStatus::Active && !state.has_ended() {
        return false;
    }
    let none_left = state.goal.spec.budget.max_ticks.is_some_and(|max| state.ticks_counted >= max);
    if none_left && !state.has_ended() {
        announce(turn, Limit::Ticks);
    }
    !none_left
}

fn announce(turn: &mut Turn, limit: Limit) {
    if !turn.state().exceeded.contains(&limit) {
        turn.emit(Change::BudgetExceeded { limit, reason: describe(turn.state(), limit, turn.now) });
    }
}

fn warn_if_nearly_spent(turn: &mut Turn, seen: &Observed, limit: Limit) {
    let state = turn.state();
    let (Some(used), Some(max)) = (used_so_far(state, seen, limit, turn.now), state.goal.spec.budget.limit(limit))
    else {
        return;
    };
    if used < max && u128::from(used) * 100 >= u128::from(max) * WARN_AT_PERCENT && !state.warned.contains_key(&limit) {
        let (used, max) = (limit.amount(used), limit.amount(max));
        let reason = format!("the {limit} budget has passed {WARN_AT_PERCENT}% ({used} of {max})");
        turn.emit(Change::BudgetWarned { limit, reason });
    }
}

pub(super) fn enforce(turn: &mut Turn, seen: &Observed) {
    for limit in Limit::ALL {
        if is_spent(turn.state(), limit, turn.now) {
            announce(turn, limit);
        }
        warn_if_nearly_spent(turn, seen, limit);
    }
    for limit in REPORTED {
        take_back_excess(turn, seen, limit);
        reclaim_from_idle_commands(turn, seen, limit);
        top_up(turn, seen, limit);
    }
    let (stops_work, stops_all) = (spent_limit(turn.state(), turn.now), out_of_time(turn.state(), turn.now));
    let stops_claims = allows_a_claim(turn.state(), seen, turn.now).is_err();
    // A command that reports no spend, such as a deploy, is not cut short because an agent used the money up.
    let must_stop = |job: &Job| {
        let is_out_of_money =
            (job.step.is_by_an_agent() && stops_work.is_some()) || (job.lease.is_some() && stops_claims);
        (stops_all.is_some() && job.step != Step::Tidy) || is_out_of_money || seen.spend(&job.id).uses_up(job.allowance)
    };
    stop_jobs(turn, Actor::Orchestrator, StopReason::Budget, must_stop);
}

pub(super) fn stop_jobs(turn: &mut Turn, actor: Actor, reason: StopReason, chosen: impl Fn(&Job) -> bool) {
    let jobs: Vec<Job> = turn.state().jobs.values().filter(|job| job.stop.is_none() && chosen(job)).cloned().collect();
    for job in jobs {
        turn.emit_as(actor, job.task(), Change::JobStopping { job: job.id.clone(), reason });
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
        for job in state.jobs.values().filter(|job| job.step.may_spend()) {
            let reported = part(seen.spend(&job.id), limit).unwrap_or(0);
            unspent = unspent.saturating_sub(reported);
            // Nothing can hold a person's session to a promise, so it gets none, and keeps no money from others.
            if job.lease.is_some() {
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
    let funded = state.jobs.values().filter(|job| job.step.may_spend() && job.lease.is_none()).count();
    (state.config.max_parallel as usize).min(state.open_tasks()).saturating_sub(funded) as u64
}

/// What is neither spent nor reserved, divided by the free slots.
pub(super) fn first_allowance(state: &State, seen: &Observed, step: Step) -> Result<Allowance, Wait> {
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
    Ok(allowance)
}

fn set_allowance(turn: &mut Turn, id: &JobId, limit: Limit, amount: Option<u64>) {
    let job = &turn.state().jobs[id];
    let (task, allowance) = (job.task().cloned(), with_part(job.allowance, limit, amount));
    if allowance != job.allowance && job.stop.is_none() {
        turn.emit_as(Actor::Orchestrator, task.as_ref(), Change::AllowanceSet { job: id.clone(), allowance });
    }
}

/// Shrinks the promises in proportion, after a limit was lowered or another job overshot.
fn take_back_excess(turn: &mut Turn, seen: &Observed, limit: Limit) {
    let Some(ledger) = Ledger::of(turn.state(), seen, limit) else {
        let bounded = turn.state().jobs.values().filter(|job| part(job.allowance, limit).is_some());
        let bounded: Vec<JobId> = bounded.map(|job| job.id.clone()).collect();
        return bounded.iter().for_each(|job| set_allowance(turn, job, limit, None));
    };
    let (mut promised, mut unspent) = (ledger.promised(), u128::from(ledger.unspent));
    for (job, reported, promise) in &ledger.jobs {
        if promise.is_none() || (promised > unspent && *promise != Some(0)) {
            let held = u128::from(promise.unwrap_or(ledger.unspent));
            let kept = held * unspent / promised.max(unspent).max(1);
            // What rounding leaves goes to the next job. Unreserved, it would start an agent on a millionth of a dollar.
            (promised, unspent) = (promised - held, unspent - kept);
            set_allowance(turn, job, limit, Some(reported + kept as u64));
        }
    }
}

/// Most commands never spend. One must not sit on its share while an agent is stopped for want of it.
fn reclaim_from_idle_commands(turn: &mut Turn, seen: &Observed, limit: Limit) {
    let Some(ledger) = Ledger::of(turn.state(), seen, limit) else { return };
    if ledger.unreserved() == 0 && ledger.jobs.iter().any(|(_, reported, promise)| *reported > 0 && *promise == Some(0))
    {
        for (job, ..) in ledger.jobs.iter().filter(|(_, reported, _)| *reported == 0) {
            if turn.state().jobs[job].step == Step::Command {
                set_allowance(turn, job, limit, Some(0));
            }
        }
    }
}

fn top_up(turn: &mut Turn, seen: &Observed, limit: Limit) {
    let Some(ledger) = Ledger::of(turn.state(), seen, limit) else { return };
    let running_low = |(_, reported, promise): &&(JobId, u64, Option<u64>)| {
        *reported > 0 && u128::from(*reported) * 100 >= u128::from(reported + promise.unwrap_or(0)) * TOP_UP_AT_PERCENT
    };
    let low: Vec<_> = ledger.jobs.iter().filter(running_low).collect();
    let mut unreserved = ledger.unreserved();
    // Every live job may come to ask, so none takes all that is left while others run.
    let share = unreserved.div_ceil((slots_to_fund(turn.state()) + ledger.jobs.len() as u64).max(1));
    for (job, reported, promise) in low {
        let more = share.min(unreserved);
        if more > 0 {
            unreserved -= more;
            set_allowance(turn, job, limit, Some(reported + promise.unwrap_or(0) + more));
        }
    }
}

/// When the wall clock will run out, if it is running.
pub fn deadline(state: &State) -> Option<Moment> {
    let left_ms = state.goal.spec.budget.limit(Limit::WallClock)?.saturating_sub(state.clock.used_ms);
    Some(state.clock.running_since?.plus(Duration::from_millis(left_ms)))
}
