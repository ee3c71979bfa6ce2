//! The live terminal view behind `aos top`. It changes nothing.

mod content;
mod cursor;
mod screen;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use ratatui::DefaultTerminal;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{self, Event};
use ratatui::layout::Rect;
use signal_hook::consts::{SIGINT, SIGTERM};
use unicode_width::UnicodeWidthStr;

use self::content::{Content, GoalContent};
use self::cursor::{Cursor, KeyAction};
use self::screen::{Screen, Suggest};
use crate::host::alerts;
use crate::store::{ErrorReport, Root, hinted, no_goal};
use crate::view::{Follower, Observer, Output, SelectedTask, TaskList};

const REFRESH: Duration = Duration::from_millis(250);
/// A huge plan is read less often, so that reading takes no more than a tenth of the time.
const READING_COST_FACTOR: u32 = 10;

/// The state of `aos top`.
pub struct Top<'a> {
    /// The root, if there is one, and the reader that keeps up with its log.
    root: Option<(Root, Follower)>,
    /// The reader of the monitor's sessions.
    observer: Observer,
    suggest: Suggest<'a>,
    cursor: Cursor,
    content: Content,
    /// Why the last read failed. The previous content stays on the screen.
    error: Option<String>,
}

impl<'a> Top<'a> {
    /// Fails if the root cannot be read even once, or if there is neither a goal nor any session to show.
    pub fn open(root: Option<&Root>, suggest: Suggest<'a>) -> Result<Self> {
        let (cursor, content) = (Cursor::default(), Content::default());
        let (observer, root) = (Observer::new(root), root.map(|root| (root.clone(), Follower::new(root))));
        let mut view = Self { root, observer, suggest, cursor, content, error: None };
        view.read()?;
        Ok(view)
    }

    pub fn content(&self) -> &Content {
        &self.content
    }

    fn read(&mut self) -> Result<()> {
        self.content.sessions = self.observer.has_records().then(|| self.observer.build_tree(/* at */ None));
        let goal = self.read_goal()?;
        anyhow::ensure!(goal.is_some() || self.content.sessions.is_some(), no_goal());
        self.content.goal = goal;
        self.cursor.set_panes(self.content.panes());
        Ok(())
    }

    fn read_goal(&mut self) -> Result<Option<GoalContent>> {
        let Some((root, follower)) = &mut self.root else { return Ok(None) };
        let snapshot = follower.snapshot()?;
        if !snapshot.state().has_goal() {
            return Ok(None);
        }
        let read_to = (snapshot.state().goal.id.clone(), snapshot.replay.position().offset);
        // Events that were already read from the same log are reused.
        let earlier =
            self.content.goal.as_ref().filter(|goal| goal.read_to.0 == read_to.0 && goal.read_to.1 <= read_to.1);
        let events = TaskList::events(snapshot, earlier.map(|goal| (goal.read_to.1, goal.tasks.events.clone())))?;
        let tasks = TaskList::of(root, snapshot, events);
        let selected = tasks.rows.get(self.cursor.selected(&tasks.rows));
        let selected_job = selected.and_then(|row| SelectedTask::on(snapshot.state(), &row.task));
        let output = selected_job.as_ref().map(|selected_job| Output::of(root, &selected_job.job));
        Ok(Some(GoalContent { tasks, selected_job, output, read_to }))
    }

    fn draw(&mut self, buffer: &mut Buffer, is_live: bool) {
        let (content, cursor, error, suggest) = (&self.content, &mut self.cursor, self.error.as_deref(), self.suggest);
        Screen { content, cursor, error, suggest, is_live }.draw(buffer);
    }

    /// Draws the screen once, as lines of plain text.
    pub fn render_once(&mut self, columns: u16, rows: u16) -> Vec<String> {
        let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
        self.draw(&mut buffer, /* is_live */ false);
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

    /// Runs full-screen until the person quits, and then restores the terminal.
    pub fn run_live(&mut self) -> Result<()> {
        let should_quit = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&should_quit))?;
        }
        let mut terminal = ratatui::try_init().map_err(|error| {
            hinted(format!("cannot take the terminal over: {error}"), "`aos top --once` needs none")
        })?;
        alerts::start_watching();
        let ended = self.event_loop(&mut terminal, &should_quit);
        ratatui::restore();
        ended
    }

    fn event_loop(&mut self, terminal: &mut DefaultTerminal, should_quit: &AtomicBool) -> Result<()> {
        let mut next_reading = Instant::now() + REFRESH;
        while !should_quit.load(Ordering::Relaxed) {
            terminal.draw(|frame| self.draw(frame.buffer_mut(), /* is_live */ true))?;
            // Every key that is waiting is taken before the next drawing, so that a held key does not lag.
            let mut wait = next_reading.saturating_duration_since(Instant::now());
            while event::poll(wait)? {
                wait = Duration::ZERO;
                let Event::Key(key) = event::read()? else { continue };
                match self.cursor.handle_key(key, self.content.goal.as_ref().map_or(&[], |goal| &goal.tasks.rows)) {
                    KeyAction::Quit => return Ok(()),
                    KeyAction::Read => next_reading = Instant::now(),
                    KeyAction::Draw => {}
                }
            }
            if Instant::now() >= next_reading {
                let began = Instant::now();
                self.error = self.read().err().map(|error| ErrorReport::of(&error).text());
                next_reading = Instant::now() + REFRESH.max(began.elapsed() * READING_COST_FACTOR);
            }
        }
        Ok(())
    }
}
