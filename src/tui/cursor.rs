//! The selection, focus and scroll positions in `aos top`, and the keys that change them.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::model::TaskId;
use crate::view::{Mark, Row};

pub const KEYS: &str = "↑↓ move  tab next pane  enter zoom  esc back to live  q quit";
const PAGE: isize = 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Tasks,
    Sessions,
    Output,
    Events,
}

/// What the event loop does after a key.
pub enum KeyAction {
    Draw,
    /// Another task is selected, whose output must be read.
    Read,
    Quit,
}

#[derive(Default)]
pub struct Cursor {
    /// The selected task, kept by id since rows move. With none, the first running task is selected.
    chosen: Option<TaskId>,
    pub focus: Pane,
    /// The panes on the screen, from the top.
    pub panes: Vec<Pane>,
    /// Whether the focused pane fills the screen.
    pub is_zoomed: bool,
    /// The first task, and the first line of the sessions, that are on the screen.
    pub top_row: usize,
    pub top_session: usize,
    /// How many lines each pane is scrolled back from its end. Drawing limits these to the lines that exist.
    pub output_back: usize,
    pub events_back: usize,
}

impl Cursor {
    /// The position in `rows` of the selected task.
    pub fn selected(&self, rows: &[Row]) -> usize {
        let chosen = self.chosen.as_ref().and_then(|id| rows.iter().position(|row| row.task == *id));
        chosen.or_else(|| rows.iter().position(|row| row.mark == Mark::Running)).unwrap_or(0)
    }

    pub fn handle_key(&mut self, key: KeyEvent, rows: &[Row]) -> KeyAction {
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return KeyAction::Quit,
            KeyCode::Char('q') => return KeyAction::Quit,
            KeyCode::Up | KeyCode::Char('k') => return self.scroll(-1, rows),
            KeyCode::Down | KeyCode::Char('j') => return self.scroll(1, rows),
            KeyCode::PageUp => return self.scroll(-PAGE, rows),
            KeyCode::PageDown => return self.scroll(PAGE, rows),
            KeyCode::Home | KeyCode::Char('g') => return self.scroll(-isize::MAX, rows),
            KeyCode::End | KeyCode::Char('G') => return self.scroll(isize::MAX, rows),
            KeyCode::Tab => self.move_focus(1),
            KeyCode::BackTab => self.move_focus(-1),
            KeyCode::Enter => self.is_zoomed = !self.is_zoomed,
            KeyCode::Esc => {
                // Everything but the list of panes goes back to its default.
                let panes = std::mem::take(self).panes;
                self.set_panes(panes);
                return KeyAction::Read;
            }
            _ => {}
        }
        KeyAction::Draw
    }

    pub fn set_panes(&mut self, panes: Vec<Pane>) {
        self.panes = panes;
        self.move_focus(0);
    }

    /// Moves the focus by `by` panes. If the focused pane is gone, it counts from the first.
    fn move_focus(&mut self, by: isize) {
        let from = self.panes.iter().position(|pane| *pane == self.focus).unwrap_or(0) as isize;
        let to = (from + by).rem_euclid(self.panes.len().max(1) as isize);
        self.focus = self.panes.get(to as usize).copied().unwrap_or_default();
    }

    fn scroll(&mut self, down: isize, rows: &[Row]) -> KeyAction {
        match self.focus {
            Pane::Sessions => self.top_session = self.top_session.saturating_add_signed(down),
            Pane::Output => self.output_back = self.output_back.saturating_add_signed(-down),
            Pane::Events => self.events_back = self.events_back.saturating_add_signed(-down),
            Pane::Tasks => {
                let row = rows.get(self.selected(rows).saturating_add_signed(down)).or(rows.last());
                self.chosen = row.map(|row| row.task.clone());
                self.output_back = 0;
                return KeyAction::Read;
            }
        }
        KeyAction::Draw
    }
}
