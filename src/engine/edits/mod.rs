//! Hand edits: works out what a save changed, and either makes the change or holds it for a person.

mod describe;
mod enact;
mod harmless;
mod read;

pub use enact::may_be_marked_done;
pub(super) use enact::remove_agent;

use serde_json::json;

use super::refusal::refuse_other_hash;
use super::{Refusal, Transaction};
use crate::model::saved::Save;
use crate::model::{Actor, Change, Digest, Edit, EditTarget, InputFile, Remedy, State};

/// Takes in one save. A refusal changes nothing.
pub fn take_in(tx: &mut Transaction, file: InputFile, save: &Save) -> Result<(), Refusal> {
    let state = tx.state();
    // A job's end is recorded only after the files have been read, so a job on record is one that may have written.
    let job_has_run = !state.jobs.is_empty() || state.refused_files.get(&file).is_some_and(|fault| fault.job_has_run);
    take(tx, file, save, job_has_run)
}

/// `take_in`, for a save of unknown age, which may have been made while any job ran.
pub fn take_in_stray(tx: &mut Transaction, file: InputFile, save: &Save) -> Result<(), Refusal> {
    let state = tx.state();
    let has_attempts = state.tasks.values().any(|task| !task.attempts.is_empty());
    let job_has_run = has_attempts || !state.jobs.is_empty() || !state.planning.job_records.is_empty();
    take(tx, file, save, job_has_run)
}

fn take(tx: &mut Transaction, file: InputFile, save: &Save, job_has_run: bool) -> Result<(), Refusal> {
    let state = tx.state();
    let reading = read::read(state, save)?;
    if file != InputFile::Config && !reading.edits.is_empty() {
        Refusal::if_ended(state)?;
    }
    let (mut held, mut free) = (Vec::new(), Vec::new());
    for edit in reading.edits {
        let loosens = harmless::parts_to_approve(state, &edit);
        let follows_held_edit = state.pending_edits.iter().any(|(held, _)| held.record == edit.record);
        if !loosens.is_empty() && (job_has_run || follows_held_edit) {
            held.push((edit, loosens))
        } else {
            free.push(edit)
        }
    }
    if !held.is_empty() && enact::check(state, &free).is_err() {
        held.extend(free.drain(..).map(|edit| (edit, Vec::new())));
    }
    let config_is_back = file == InputFile::Config && held.is_empty() && is_held(state, &EditTarget::Config);
    held.retain(|(edit, _)| state.pending_edits.iter().all(|(known, _)| known != edit));

    if config_is_back {
        tx.emit_as(Actor::File, None, Change::EditWithdrawn { record: EditTarget::Config });
    }
    free.iter().for_each(|edit| enact::enact(tx, Actor::File, edit));
    for (edit, loosens) in held {
        let task = if let EditTarget::Task(id) = &edit.record { Some(id.clone()) } else { None };
        let known_task = task.filter(|id| tx.state().tasks.contains_key(id));
        tx.emit_as(Actor::File, known_task.as_ref(), Change::EditPending { edit: Box::new(edit), loosens });
    }
    reading.notices.into_iter().for_each(|notice| tx.notice(notice));
    tx.refresh();
    Ok(())
}

/// The rules that a save breaks, for one that cannot be taken in anyway.
pub fn check(state: &State, save: &Save) -> Result<(), Refusal> {
    read::read(state, save).map(drop)
}

pub fn is_held(state: &State, record: &EditTarget) -> bool {
    state.pending_edits.iter().any(|(edit, _)| edit.record == *record)
}

/// Whether an edit that waits would give the goal more to do. An ended goal could no longer take it.
pub fn holds_more_work(state: &State) -> bool {
    state.pending_edits.iter().any(|(edit, _)| match edit.record {
        EditTarget::Task(_) => edit.before.is_null(),
        EditTarget::Goal => {
            let criteria = |goal: &serde_json::Value| goal["success_criteria"].as_array().map_or(0, Vec::len);
            criteria(&edit.after) > criteria(&edit.before)
        }
        EditTarget::Config | EditTarget::Agent(_) => false,
    })
}

/// Records that a file cannot be used, unless the log already says the same.
pub fn refuse(tx: &mut Transaction, file: InputFile, errors: Vec<String>) {
    if tx.state().refused_files.get(&file).is_none_or(|fault| fault.errors != errors) {
        tx.emit_as(Actor::File, None, Change::FileRefused { file, errors });
    }
}

/// Records that a file has been taken in, or is gone and about to be rebuilt.
pub fn restore(tx: &mut Transaction, file: InputFile) {
    if tx.state().refused_files.contains_key(&file) {
        tx.emit_as(Actor::File, None, Change::FileFixed { file });
    }
}

fn waiting(state: &State) -> Result<Vec<Edit>, Refusal> {
    if state.pending_edits.is_empty() {
        return Err(Refusal::new("no edit waits for approval", Remedy::Status.hint("lists what needs you")));
    }
    Ok(state.pending_edits.iter().map(|(edit, _)| edit.clone()).collect())
}

/// Each held edit, field by field, for the person who must decide.
pub fn describe_held(state: &State) -> Result<Vec<String>, Refusal> {
    Ok(waiting(state)?.iter().flat_map(describe::differences).collect())
}

pub fn approve(tx: &mut Transaction, shown_hash: &str) -> Result<(), Refusal> {
    let state = tx.state();
    let (mut edits, hash) = (waiting(state)?, pending_edits_hash(state));
    refuse_other_hash(&hash, shown_hash, Remedy::ApproveEdits)?;
    // An ended goal no longer changes. The config goes on to the next one.
    edits.retain(|edit| edit.record == EditTarget::Config || !state.has_ended());
    enact::check(state, &edits)?;
    tx.emit_as(Actor::Human, None, Change::EditsApproved { hash });
    edits.iter().for_each(|edit| enact::enact(tx, Actor::File, edit));
    tx.refresh();
    Ok(())
}

pub fn reject(tx: &mut Transaction) -> Result<(), Refusal> {
    waiting(tx.state())?;
    tx.emit_as(Actor::Human, None, Change::EditsRejected);
    Ok(())
}

/// The hash of all the edits that wait for a person.
pub fn pending_edits_hash(state: &State) -> Digest {
    Digest::of(json!(state.pending_edits).to_string())
}
