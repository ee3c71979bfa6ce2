//! When a person is told that they are needed, or that the goal has ended. The log records what was told,
//! so each thing is told once, whichever heartbeat finds it.

use std::collections::BTreeSet;

use super::needs::{NeedKind, needs};
use crate::engine::{Need, Transaction};
use crate::model::{Change, Digest, GoalStatus, State};

/// Finding the needs visits every task. A larger plan pays for that once a tick, or when it has come to a halt.
const MAX_TASKS_FOR_EVERY_STEP: usize = 500;
const ENDED: &str = "ended";

/// What to tell, once the turn is on disk.
#[derive(Debug, PartialEq)]
pub struct Notification {
    pub has_ended: bool,
    /// Only those that are new.
    pub needs: Vec<Need>,
    pub warnings: Vec<String>,
}

/// Only a heartbeat calls it: whoever types a command is there already.
pub fn notify(tx: &mut Transaction, is_tick: bool) -> Option<Notification> {
    let state = tx.state();
    let has_listener = state.config.notify_desktop || state.config.notify_command.is_some();
    let is_due = is_tick || state.tasks.len() <= MAX_TASKS_FOR_EVERY_STEP || !has_work(state);
    if !state.has_goal() || !has_listener || !is_due {
        return None;
    }
    let keyed = needs(state, tx.now).into_iter().filter_map(|need| Some((key(state, &need)?, need)));
    let (keys, needs): (Vec<String>, Vec<Need>) = keyed.unzip();
    let warned = || {
        state
            .warned
            .values()
            .filter(|_| !state.has_ended())
            .map(|text| (format!("warning:{}", Digest::of(text).short()), text))
    };
    let others = warned().map(|(key, _)| key).chain(state.has_ended().then(|| ENDED.into()));
    let standing: BTreeSet<String> = keys.iter().cloned().chain(others).collect();
    if standing == state.notified {
        return None;
    }
    let raised: Vec<String> = standing.difference(&state.notified).cloned().collect();
    let cleared = state.notified.difference(&standing).cloned().collect();
    let fresh = keys.iter().zip(needs).filter(|(key, _)| !state.notified.contains(*key)).map(|(_, need)| need);
    let warnings = warned().filter(|(key, _)| raised.contains(key)).map(|(_, text)| text.clone()).collect();
    let notification =
        Notification { has_ended: raised.iter().any(|key| key == ENDED), needs: fresh.collect(), warnings };
    let notification = (!raised.is_empty()).then_some(notification);
    tx.emit(Change::Notified { raised, cleared });
    notification
}

/// Names a need for as long as it lasts, though its wording may change. `None` for one that the person chose.
fn key(state: &State, need: &Need) -> Option<String> {
    let of_attempt = |kind: &str| {
        let task = state.tasks.get(need.task.as_ref()?)?;
        Some(format!("{kind}:{}:{}", task.id(), task.attempts.len()))
    };
    let of_words = |kind: &str, words: &str| Some(format!("{kind}:{}", Digest::of(words).short()));
    match need.kind {
        NeedKind::Approval => of_attempt("approval"),
        NeedKind::Question => of_attempt("question"),
        NeedKind::Failure => of_attempt("failure"),
        NeedKind::TaskBudget => of_attempt("task_budget"),
        NeedKind::File => Some("file".into()),
        NeedKind::Edits => Some("edits".into()),
        NeedKind::Budget => Some("budget".into()),
        NeedKind::Agent => Some("agent".into()),
        NeedKind::Runtime => of_words("runtime", &need.text),
        NeedKind::Branch => of_words("branch", &need.text),
        NeedKind::Plan => Some(format!("plan:{}", crate::engine::goal::proposals::hash(state).short())),
        NeedKind::Dependency => of_words("dependency", &need.remedy.as_ref()?.to_string()),
        NeedKind::Held => (!has_work(state)).then(|| "held".into()),
        NeedKind::Criterion => of_words("criterion", &need.text),
        NeedKind::Paused => of_words("paused", state.pause_reason.as_ref()?),
    }
}

/// Whether anything is under way or can start without a person.
pub fn has_work(state: &State) -> bool {
    !state.jobs.is_empty() || (state.has_goal() && state.goal.status == GoalStatus::Active && !state.paused)
}
