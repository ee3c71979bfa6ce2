//! The live terminal view behind `aos top`. It only looks.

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
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};
use unicode_width::UnicodeWidthStr;

use self::cursor::{Cursor, Flow, Pane};
use self::screen::Screen;
use crate::host::alerts;
use crate::model::{GoalId, Remedy};
use crate::store::{ErrorReport, Root, hinted, no_goal};
use crate::view::{Follower, Observer, Output, SelectedTask, Sessions, TaskList};

const REFRESH: Duration = Duration::from_millis(250);
/// A huge plan is read less often, so that reading takes no more than a tenth of the time.
const READING_COST_FACTOR: u32 = 10;

/// Turns a command that starts with `aos` into what must be typed from here.
pub type Suggest<'a> = &'a dyn Fn(&Remedy) -> String;

/// All that one drawing shows. It has at least one of the two.
#[derive(Default, Serialize)]
pub struct Sight {
    #[serde(flatten)]
    goal: Option<GoalSight>,
    /// Missing until a hook has reported.
    sessions: Option<Sessions>,
}

#[derive(Serialize)]
struct GoalSight {
    #[serde(flatten)]
    roll: TaskList,
    /// Of the selected task.
    spotlight: Option<SelectedTask>,
    output: Option<Output>,
    /// The log that the events came from, and how far it was read.
    #[serde(skip)]
    read_to: (GoalId, u64),
}

impl Sight {
    /// Beside a goal, the sessions get room only while there are some.
    fn panes(&self) -> Vec<Pane> {
        let has_sessions = self.sessions.as_ref().is_some_and(|it| !it.projects.is_empty() || !it.problems.is_empty());
        match (&self.goal, has_sessions) {
            (None, _) => vec![Pane::Sessions],
            (Some(_), true) => vec![Pane::Tasks, Pane::Sessions, Pane::Output, Pane::Events],
            (Some(_), false) => vec![Pane::Tasks, Pane::Output, Pane::Events],
        }
    }
}

pub struct Top<'a> {
    root: Option<(Root, Follower)>,
    observer: Observer,
    suggest: Suggest<'a>,
    cursor: Cursor,
    sight: Sight,
    /// Why the last reading failed. The one before stays on the screen.
    trouble: Option<String>,
}

impl<'a> Top<'a> {
    /// Fails if the root cannot be read even once, or if there is neither a goal nor any session to show.
    pub fn open(root: Option<&Root>, suggest: Suggest<'a>) -> Result<Self> {
        let (cursor, sight) = (Cursor::default(), Sight::default());
        let (observer, root) = (Observer::new(root), root.map(|root| (root.clone(), Follower::new(root))));
        let mut top = Self { root, observer, suggest, cursor, sight, trouble: None };
        top.read()?;
        Ok(top)
    }

    pub fn sight(&self) -> &Sight {
        &self.sight
    }

    fn read(&mut self) -> Result<()> {
        self.sight.sessions = self.observer.has_records().then(|| self.observer.look(None));
        let goal = self.read_goal()?;
        anyhow::ensure!(goal.is_some() || self.sight.sessions.is_some(), no_goal());
        self.sight.goal = goal;
        self.cursor.offer(self.sight.panes());
        Ok(())
    }

    fn read_goal(&mut self) -> Result<Option<GoalSight>> {
        let Some((root, follower)) = &mut self.root else { return Ok(None) };
        let Some(snapshot) = Some(follower.snapshot()?).filter(|it| it.state().has_goal()) else { return Ok(None) };
        let read_to = (snapshot.state().goal.id.clone(), snapshot.replay.position().offset);
        let earlier =
            self.sight.goal.as_ref().filter(|goal| goal.read_to.0 == read_to.0 && goal.read_to.1 <= read_to.1);
        let events = TaskList::events(snapshot, earlier.map(|goal| (goal.read_to.1, goal.roll.events.clone())))?;
        let roll = TaskList::of(root, snapshot, events);
        let selected = roll.rows.get(self.cursor.selected(&roll.rows));
        let spotlight = selected.and_then(|row| SelectedTask::on(snapshot.state(), &row.task));
        let output = spotlight.as_ref().map(|spotlight| Output::of(root, &spotlight.job));
        Ok(Some(GoalSight { roll, spotlight, output, read_to }))
    }

    fn draw(&mut self, buffer: &mut Buffer, is_live: bool) {
        let (sight, cursor, trouble, suggest) = (&self.sight, &mut self.cursor, self.trouble.as_deref(), self.suggest);
        Screen { sight, cursor, trouble, suggest, is_live }.draw(buffer);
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
        let mut terminal = ratatui::try_init().map_err(|error| {
            hinted(format!("cannot take the terminal over: {error}"), "`aos top --once` needs none")
        })?;
        alerts::start_watching();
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
                let Event::Key(key) = event::read()? else { continue };
                match self.cursor.press(key, self.sight.goal.as_ref().map_or(&[], |goal| &goal.roll.rows)) {
                    Flow::Leave => return Ok(()),
                    Flow::Read => next_reading = Instant::now(),
                    Flow::Draw => {}
                }
            }
            if Instant::now() >= next_reading {
                let began = Instant::now();
                self.trouble = self.read().err().map(|error| ErrorReport::of(&error).text());
                next_reading = Instant::now() + REFRESH.max(began.elapsed() * READING_COST_FACTOR);
            }
        }
        Ok(())
    }
}
