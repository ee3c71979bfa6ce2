//! Finds out why a task is not running, by asking the same functions that decide whether it may start.

use crate::engine::attempt::{assignment, dispatch, gate, questions, review, verify};
use crate::engine::git::candidate;
use crate::engine::project::queue::QueueWait;
use crate::engine::{Observed, Wait, trust};
use crate::model::text::excerpt;
use crate::model::{Gate, Now, Phase, Proof, State, Task};

/// What the task waits for. `None` if it is finished, is running a job, or is about to start.
pub fn why_waiting(state: &State, seen: &Observed, task: &Task, now: Now) -> Option<Wait> {
    let reason = || task.last_failure.as_ref().map_or("it had failed".into(), |failure| excerpt(&failure.reason, 200));
    match &task.phase {
        Phase::Done { .. } | Phase::Cancelled { .. } => None,
        _ if state.has_ended() => Some(Wait::GoalEnded),
        _ if state.is_queued() => Some(Wait::Queued(seen.share.queue_wait.clone().unwrap_or(QueueWait::Turn))),
        _ if trust::blocks_start(state) => Some(Wait::Trust),
        Phase::Running if state.job_of(task.id()).is_some() => None,
        Phase::Running => {
            let otherwise =
                if seen.attended && seen.share.others_have_jobs { Wait::OtherGoals } else { Wait::NoHeartbeat };
            Some(verify::next_job(state, seen, task, now).and_then(Result::err).unwrap_or(otherwise))
        }
        Phase::Pending if task.is_held() => task.spec.hold.as_ref().map(|reason| Wait::OnHold(excerpt(reason, 200))),
        Phase::Pending if let Some(question) = questions::open_question(state, task) => Some(Wait::Answer(question)),
        Phase::Pending if !state.dependencies_are_done(&task.spec) => Some(dependency_wait(state, task)),
        // The task was just read from a file, and the next transaction will make it ready.
        Phase::Pending if task.spec.has_gate(Gate::Before) && assignment::has_possible_agent(state, &task.spec) => {
            Some(Wait::Approval(gate::how_it_last_ended(task)))
        }
        Phase::NeedsReview { verified } => Some(match review::objections(task.job_records()).next() {
            Some(job) => Wait::Disputed { round: review::round(task), objection: job.describe() },
            None => {
                let mut suspicions = candidate::blocking_suspicions(state, task);
                match suspicions.next() {
                    Some(first) => Wait::Suspected(first.clone(), suspicions.count()),
                    None if let Some(loss) = candidate::describe_lost_work(task) => Wait::LostInConflict(loss),
                    None => evidence_wait(task).unwrap_or(Wait::Review { verified: *verified }),
                }
            }
        }),
        Phase::Failed { retry_at: Some(at) } => Some(Wait::Retry { after: at.since(now.awake), reason: reason() }),
        Phase::Failed { retry_at: None } => Some(Wait::GivenUp { attempts: task.attempts_used, reason: reason() }),
        Phase::Ready { .. }
            if task.awaits_approval_to_start()
                && (task.checks_only || assignment::has_possible_agent(state, &task.spec)) =>
        {
            Some(Wait::Approval(gate::how_it_last_ended(task)))
        }
        Phase::Pending | Phase::Ready { .. } => match dispatch::assign(state, seen, task, now) {
            Err(wait) => Some(wait),
            Ok(_) if state.paused => Some(Wait::Paused),
            Ok(_) if !seen.attended => Some(Wait::NoHeartbeat),
            Ok(_) if seen.share.others_have_jobs => Some(Wait::OtherGoals),
            Ok(_) => None,
        },
    }
}

/// What the checks of a task that needs review have shown, if a person should hear of that first.
fn evidence_wait(task: &Task) -> Option<Wait> {
    let has_no_change = task.candidate().is_some_and(|work| work.is_empty()) && task.artifacts.is_empty();
    if has_no_change && task.phase == (Phase::NeedsReview { verified: false }) && !task.spec.checks.is_empty() {
        return Some(Wait::Unverified("it changed nothing"));
    }
    let evidence = task.evidence.as_ref()?;
    match &evidence.proof {
        _ if evidence.vanished_tests > 0 => Some(Wait::VanishedTests(evidence.vanished_tests)),
        _ if evidence.ran_no_tests => Some(Wait::Unverified("its checks ran no test")),
        Some(Proof::Missing { reason }) => Some(Wait::Unproven(reason.clone())),
        _ => (!evidence.old_failures.is_empty()).then_some(Wait::ReviewOfRedWork),
    }
}

fn dependency_wait(state: &State, task: &Task) -> Wait {
    let unmet = || task.spec.depends_on.iter().filter_map(|id| state.tasks.get(id)).filter(|task| !task.is_done());
    let stuck = unmet().find_map(|dependency| match dependency.phase {
        Phase::Cancelled { .. } => Some(Wait::CancelledDependency(dependency.id().clone())),
        Phase::Failed { retry_at: None } => Some(Wait::FailedDependency(dependency.id().clone())),
        _ => None,
    });
    stuck.unwrap_or_else(|| Wait::Dependencies(unmet().map(|dependency| dependency.id().clone()).collect()))
}
