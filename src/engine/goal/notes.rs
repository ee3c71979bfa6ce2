//! Notes, from people and from agents.

use crate::engine::refusal::checked_text;
use crate::engine::{Refusal, Transaction};
use crate::model::{Actor, AgentId, Change, Remedy, State, TaskId};

/// With no `author` it is a person's. Returns its number.
pub fn add(tx: &mut Transaction, task: Option<&TaskId>, text: &str, author: Option<AgentId>) -> Result<u64, Refusal> {
    task.map(|id| Refusal::unless_known(tx.state(), id)).transpose()?;
    let actor = if author.is_some() { Actor::Orchestrator } else { Actor::Human };
    tx.emit_as(
        actor,
        task,
        Change::Note { text: checked_text("a note", text)?, author, pinned: false, written_at: None },
    );
    Ok(tx.state().seq)
}

/// Only a person pins, since a pinned note instructs every later agent. Returns its number.
pub fn pin(tx: &mut Transaction, text: &str) -> Result<u64, Refusal> {
    let note = Change::Note { text: checked_text("a note", text)?, author: None, pinned: true, written_at: None };
    tx.emit_as(Actor::Human, None, note);
    Ok(tx.state().seq)
}

pub fn unpin(tx: &mut Transaction, note: u64) -> Result<(), Refusal> {
    if !tx.state().notes.iter().any(|known| known.id == note && known.pinned) {
        return Err(Refusal::new(
            format!("there is no pinned note {note}"),
            Remedy::ListPinnedNotes.hint("lists them"),
        ));
    }
    tx.emit_as(Actor::Human, None, Change::NoteUnpinned { note });
    Ok(())
}

pub fn carry_pinned(tx: &mut Transaction, before: &State) {
    for note in before.notes.iter().filter(|note| note.pinned) {
        let carried = Change::Note { text: note.text.clone(), author: None, pinned: true, written_at: Some(note.ts) };
        tx.emit_as(Actor::Human, None, carried);
    }
}
