//! The live terminal view behind `aos top`. It only looks.

mod cursor;
mod screen;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ratatui::DefaultTerminal;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{self, Event};
use ratatui::layout::Rect;
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};
use unicode_width::UnicodeWidthStr;

use self::cursor::{Cursor, Flow};
use self::screen::Screen;
use crate::heartbeat::NO_GOAL;
use crate::model::GoalId;
use crate::store::Root;
use crate::view::{Follower, Output, Roll, Spotlight};

const REFRESH: Duration = Duration::from_millis(250);
/// A huge plan is read less often, so that reading takes no more than a tenth of the time.
const READING_COST_FACTOR: u32 = 10;

/// Turns a command that starts with `aos` into what must be typed from here.
pub type Suggest<'a> = &'a dyn Fn(&str) -> String;

/// All that one drawing shows.
#[derive(Serialize)]
pub struct Sight {
    #[serde(flatten)]
    roll: Roll,
    /// Of the selected task.
    spotlight: Option<Spotlight>,
    output: Option<Output>,
    /// The log that the events came from, and how far it was read.
    #[serde(skip)]
    read_to: (GoalId, u64),
}

pub struct Top<'a> {
    root: Root,
    follower: Follower,
    suggest: Suggest<'a>,
    cursor: Cursor,
    sight: Option<Sight>,
    /// Why the last reading failed. The one before stays on the screen.
    trouble: Option<String>,
}

impl<'a> Top<'a> {
    /// Fails if the root cannot be read even once.
    pub fn open(root: &Root, suggest: Suggest<'a>) -> Result<Self> {
        let (follower, cursor) = (Follower::new(root), Cursor::default());
        let mut top = Self { root: root.clone(), follower, suggest, cursor, sight: None, trouble: None };
        top.read()?;
        Ok(top)
    }

    pub fn sight(&self) -> Option<&Sight> {
        self.sight.as_ref()
    }

    fn read(&mut self) -> Result<()> {
        let snapshot = Some(self.follower.snapshot()?).filter(|it| it.state().has_goal()).context(NO_GOAL)?;
        let read_to = (snapshot.state().goal.id.clone(), snapshot.replay.position().offset);
        let earlier = self.sight.as_ref().filter(|sight| sight.read_to.0 == read_to.0 && sight.read_to.1 <= read_to.1);
        let events = Roll::events(snapshot, earlier.map(|sight| (sight.read_to.1, sight.roll.events.clone())))?;
        let roll = Roll::of(&self.root, snapshot, events);
        let selected = roll.rows.get(self.cursor.selected(&roll.rows));
        let spotlight = selected.and_then(|row| Spotlight::on(snapshot.state(), &row.task));
        let output = spotlight.as_ref().map(|spotlight| Output::of(&self.root, &spotlight.job));
        self.sight = Some(Sight { roll, spotlight, output, read_to });
        Ok(())
    }

    fn draw(&mut self, buffer: &mut Buffer, is_live: bool) {
        if let Some(sight) = &self.sight {
            let (cursor, trouble, suggest) = (&mut self.cursor, self.trouble.as_deref(), self.suggest);
            Screen { sight, cursor, trouble, suggest, is_live }.draw(buffer);
        }
    }

    /// One drawing, as lines of plain text.
    pub fn once(&mut self, columns: u16, rows: u16) -> Vec<String> {
        let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
        self.draw(&mut buffer, false);
        let line = |cells: &[ratatui::buffer::Cell]| {
            let mut text = String::new();
            // A wide character covers the cell after its own.
            for (column, cell) in cells.iter().enumerate() {
                if text.width() <= column {
                    text += cell.symbol();
                }
            }
            text
        };
        buffer.content.chunks(usize::from(columns.max(1))).map(line).collect()
    }

    /// Takes the terminal over until the person leaves, and then gives it back as it was.
    pub fn live(&mut self) -> Result<()> {
        let is_ended = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&is_ended))?;
        }
        let mut terminal =
            ratatui::try_init().context("cannot take the terminal over\nhint: `aos top --once` needs none")?;
        let ended = self.attend(&mut terminal, &is_ended);
        ratatui::restore();
        ended
    }

    fn attend(&mut self, terminal: &mut DefaultTerminal, is_ended: &AtomicBool) -> Result<()> {
        let mut next_reading = Instant::now() + REFRESH;
        while !is_ended.load(Ordering::Relaxed) {
            terminal.draw(|frame| self.draw(frame.buffer_mut(), true))?;
            // Every key that is waiting is taken before the next drawing, so that a held key does not lag.
            let mut wait = next_reading.saturating_duration_since(Instant::now());
            while event::poll(std::mem::take(&mut wait))? {
                let (Event::Key(key), Some(sight)) = (event::read()?, &self.sight) else { continue };
                match self.cursor.press(key, &sight.roll.rows) {
                    Flow::Leave => return Ok(()),
                    Flow::Read => next_reading = Instant::now(),
                    Flow::Draw => {}
                }
            }
            if Instant::now() >= next_reading {
                let began = Instant::now();
                self.trouble = self.read().err().map(|error| format!("{error:#}"));
                next_reading = Instant::now() + REFRESH.max(began.elapsed() * READING_COST_FACTOR);
            }
        }
        Ok(())
    }
}
