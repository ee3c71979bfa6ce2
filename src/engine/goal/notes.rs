//! Notes, from people and from agents.

use crate::engine::requests::checked_text;
use crate::engine::{Refusal, Turn};
use crate::model::{Actor, AgentId, Change, State, TaskId};

/// With no `author` it is a person's. Returns its number.
pub fn add(turn: &mut Turn, task: Option<&TaskId>, text: &str, author: Option<AgentId>) -> Result<u64, Refusal> {
    task.map(|id| Refusal::unless_known(turn.state(), id)).transpose()?;
    let actor = if author.is_some() { Actor::Orchestrator } else { Actor::Human };
    turn.emit_as(
        actor,
        task,
        Change::Note { text: checked_text("a note", text)?, author, pinned: false, written_at: None },
    );
    Ok(turn.state().seq)
}

/// Only a person pins, since a pinned note instructs every later agent. Returns its number.
pub fn pin(turn: &mut Turn, text: &str) -> Result<u64, Refusal> {
    let note = Change::Note { text: checked_text("a note", text)?, author: None, pinned: true, written_at: None };
    turn.emit_as(Actor::Human, None, note);
    Ok(turn.state().seq)
}

pub fn unpin(turn: &mut Turn, note: u64) -> Result<(), Refusal> {
    if !turn.state().notes.iter().any(|known| known.id == note && known.pinned) {
        return Err(Refusal::new(format!("there is no pinned note {note}"), "`aos search --pinned` lists them"));
    }
    turn.emit_as(Actor::Human, None, Change::NoteUnpinned { note });
    Ok(())
}

pub fn carry_pinned(turn: &mut Turn, before: &State) {
    for note in before.notes.iter().filter(|note| note.pinned) {
        let carried = Change::Note { text: note.text.clone(), author: None, pinned: true, written_at: Some(note.ts) };
        turn.emit_as(Actor::Human, None, carried);
    }
}
