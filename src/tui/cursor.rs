//! What the person has chosen to look at, and the keys that change it.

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

pub enum Flow {
    Draw,
    /// Another task is selected, whose output must be read.
    Read,
    Leave,
}

#[derive(Default)]
pub struct Cursor {
    /// By id, since rows move as their tasks do. With none, the selection follows the work.
    chosen: Option<TaskId>,
    pub focus: Pane,
    /// Those that there are, from the top.
    pub panes: Vec<Pane>,
    pub is_zoomed: bool,
    /// The first row on the screen.
    pub top_row: usize,
    pub top_session: usize,
    /// Lines back from the newest. Drawing brings these within what there is.
    pub output_back: usize,
    pub events_back: usize,
}

impl Cursor {
    pub fn selected(&self, rows: &[Row]) -> usize {
        let chosen = self.chosen.as_ref().and_then(|id| rows.iter().position(|row| row.task == *id));
        chosen.or_else(|| rows.iter().position(|row| row.mark == Mark::Running)).unwrap_or(0)
    }

    pub fn press(&mut self, key: KeyEvent, rows: &[Row]) -> Flow {
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Flow::Leave,
            KeyCode::Char('q') => return Flow::Leave,
            KeyCode::Up | KeyCode::Char('k') => return self.step(-1, rows),
            KeyCode::Down | KeyCode::Char('j') => return self.step(1, rows),
            KeyCode::PageUp => return self.step(-PAGE, rows),
            KeyCode::PageDown => return self.step(PAGE, rows),
            KeyCode::Home | KeyCode::Char('g') => return self.step(-isize::MAX, rows),
            KeyCode::End | KeyCode::Char('G') => return self.step(isize::MAX, rows),
            KeyCode::Tab => self.tx(1),
            KeyCode::BackTab => self.tx(-1),
            KeyCode::Enter => self.is_zoomed = !self.is_zoomed,
            KeyCode::Esc => {
                let panes = std::mem::take(self).panes;
                self.offer(panes);
                return Flow::Read;
            }
            _ => {}
        }
        Flow::Draw
    }

    pub fn offer(&mut self, panes: Vec<Pane>) {
        self.panes = panes;
        self.tx(0);
    }

    /// Moves the focus by so many panes. From one that has gone, it counts from the first.
    fn tx(&mut self, by: isize) {
        let place = self.panes.iter().position(|pane| *pane == self.focus).unwrap_or(0) + self.panes.len();
        self.focus = self.panes.iter().cycle().nth(place.saturating_add_signed(by)).copied().unwrap_or_default();
    }

    fn step(&mut self, down: isize, rows: &[Row]) -> Flow {
        match self.focus {
            Pane::Sessions => self.top_session = self.top_session.saturating_add_signed(down),
            Pane::Output => self.output_back = self.output_back.saturating_add_signed(-down),
            Pane::Events => self.events_back = self.events_back.saturating_add_signed(-down),
            Pane::Tasks => {
                let row = rows.get(self.selected(rows).saturating_add_signed(down)).or(rows.last());
                (self.chosen, self.output_back) = (row.map(|row| row.task.clone()), 0);
                return Flow::Read;
            }
        }
        Flow::Draw
    }
}
