//! The state as it was after any transaction: the same fold, resumed from the nearest keyframe.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::log::{self, Chain};
use super::{Root, files};
use crate::model::{Event, Moment, Now, State, Task, Timestamp};

/// Keyframes lie at least this much log apart, which bounds the work of one look.
const LEAST_STRIDE_BYTES: u64 = 1 << 20;
/// A keyframe holds a pointer for each task, so they lie further apart in a larger plan.
const STRIDE_BYTES_PER_TASK: u64 = 100;

/// A state, and the time of its last event.
#[derive(Clone, Default)]
pub struct PastState {
    pub state: State,
    /// Where in the log that event ends.
    pub offset: u64,
    /// The transaction that it ends.
    pub step: Vec<Event>,
    wall: Timestamp,
    /// The log holds readings of the awake clock only where the goal's clock was set.
    reading: (Timestamp, Moment),
}

impl PastState {
    fn apply(&mut self, event: &Event) {
        let before = self.state.clock.running_since;
        self.state.apply(event);
        if let Some(since) = self.state.clock.running_since.filter(|since| before != Some(*since)) {
            self.reading = (event.ts, since);
        }
        self.wall = event.ts;
    }

    pub fn now(&self) -> Now {
        let (wall, (read_at, awake)) = (self.wall, self.reading);
        Now { wall, awake: awake.plus(wall.since(read_at)) }
    }
}

/// Tasks are held apart from the rest, so that keyframes share those that did not change between them.
#[derive(Default)]
struct Keyframe {
    chain: Chain,
    without_tasks: PastState,
    tasks: Vec<Arc<Task>>,
}

pub struct Past {
    file: File,
    stride_bytes: u64,
    keyframes: Vec<Keyframe>,
    /// The fold as far as the last keyframe.
    front: PastState,
}

impl Past {
    pub fn open(root: &Root) -> Result<Self> {
        let file = File::open(root.log()).with_context(|| files::cannot("open", &root.log()))?;
        Ok(Self::of(file, LEAST_STRIDE_BYTES))
    }

    fn of(file: File, stride_bytes: u64) -> Self {
        Self { file, stride_bytes, keyframes: vec![Keyframe::default()], front: PastState::default() }
    }

    pub fn is_current(&self, root: &Root) -> bool {
        files::still_names(&root.log(), &self.file).unwrap_or(false)
    }

    /// Lays one more keyframe. Returns false once the log has no room for another.
    pub fn advance(&mut self) -> Result<bool> {
        let last = &self.keyframes[self.keyframes.len() - 1];
        let mut chain = last.chain.clone();
        let stride = self.stride_bytes.max(last.tasks.len() as u64 * STRIDE_BYTES_PER_TASK);
        let goal = chain.position.offset + stride;
        if self.file.metadata()?.len() < goal {
            return Ok(false);
        }
        if let Err(damage) = fold(&self.file, &mut chain, &mut self.front, |offset, _| offset >= goal) {
            // The front has gone part of the way, so it no longer matches any keyframe.
            (self.keyframes, self.front) = (vec![Keyframe::default()], PastState::default());
            return Err(damage);
        }
        if chain.position == last.chain.position {
            return Ok(false);
        }
        self.front.step.clear();
        let all = std::mem::take(&mut self.front.state.tasks);
        let shared = |(position, task): (usize, &Task)| {
            let unchanged = last.tasks.get(position).filter(|kept| kept.rev == task.rev);
            unchanged.cloned().unwrap_or_else(|| Arc::new(task.clone()))
        };
        let tasks = all.values().enumerate().map(shared).collect();
        self.keyframes.push(Keyframe { chain, without_tasks: self.front.clone(), tasks });
        self.front.state.tasks = all;
        Ok(true)
    }

    /// The state just after the transaction that holds event `seq`. Within one, there was no state to see.
    pub fn at(&mut self, seq: u64) -> Result<PastState> {
        while self.front.state.seq < seq && self.advance()? {}
        let reached = self.keyframes.partition_point(|keyframe| keyframe.chain.position.seq < seq);
        let keyframe = &self.keyframes[reached.saturating_sub(1)];
        let (mut chain, mut then) = (keyframe.chain.clone(), keyframe.without_tasks.clone());
        then.state.tasks = keyframe.tasks.iter().map(|task| (task.id().clone(), Task::clone(task))).collect();
        fold(&self.file, &mut chain, &mut then, |_, folded| folded >= seq)?;
        then.state.refresh();
        Ok(then)
    }
}

/// Folds whole transactions until the offset and `seq` after one are far enough.
fn fold(file: &File, chain: &mut Chain, then: &mut PastState, is_far_enough: impl Fn(u64, u64) -> bool) -> Result<()> {
    let (offset, has_ended) = (Cell::new(chain.position.offset), Cell::new(false));
    let log = Stoppable { log: log::bytes_from(file, offset.get()), offset: &offset, has_ended: &has_ended };
    // The events of a transaction are handed over together, once its last line has been read.
    let read = chain.read_on(log, |event| {
        if std::mem::replace(&mut then.offset, offset.get()) != offset.get() {
            then.step.clear();
        }
        then.apply(&event);
        has_ended.set(is_far_enough(offset.get(), event.seq));
        then.step.push(event);
    });
    Ok(read.map(drop)?)
}

/// The log, which tells how far it has been read and can be made to end there.
struct Stoppable<'a, R> {
    log: R,
    offset: &'a Cell<u64>,
    has_ended: &'a Cell<bool>,
}

impl<R: BufRead> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|length| self.consume(*length))
    }
}

impl<R: BufRead> BufRead for Stoppable<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.has_ended.get() { Ok(&[]) } else { self.log.fill_buf() }
    }

    fn consume(&mut self, length: usize) {
        self.offset.set(self.offset.get() + length as u64);
        self.log.consume(length);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::model::{Actor, Change, GoalStart, Origin, TaskId, TaskSpec};

    #[test]
    fn every_look_equals_a_fold_from_the_start() {
        let id = |n: usize| TaskId::from(format!("t{}", n % 9));
        let created = |n| Change::TaskCreated {
            task: Box::new(TaskSpec { id: id(n), ..TaskSpec::default() }),
            origin: Origin::Plan,
            inherited: None,
        };
        let change = |n: usize| match n {
            0 => Change::GoalCreated(Box::new(GoalStart { id: "goal".into(), ..GoalStart::default() })),
            1..10 => created(n),
            _ if n.is_multiple_of(4) => Change::TaskCompleted { verified: true },
            _ if n.is_multiple_of(5) => {
                Change::Note { text: n.to_string(), author: None, pinned: false, written_at: None }
            }
            _ => Change::TaskReady,
        };
        let event = |n: usize| Event {
            ts: Timestamp::from_millis(n as i64),
            seq: n as u64 + 1,
            actor: Actor::Human,
            task_id: Some(id(n)),
            change: change(n),
        };
        let events: Vec<Event> = (0..120).map(event).collect();
        let (mut file, mut chain) = (tempfile::tempfile().unwrap(), Chain::default());
        for transaction in std::iter::once(&events[..12]).chain(events[12..].chunks(2)) {
            file.write_all(&chain.encode(transaction, &"goal".into()).unwrap()).unwrap();
        }
        file.write_all(b"{\"torn").unwrap();

        let mut past = Past::of(file, 1000);
        for seq in (0..=120_usize).rev().chain(0..=120) {
            let count = seq.max(12).next_multiple_of(2);
            let mut folded = State::default();
            events[..count].iter().for_each(|event| folded.apply(event));
            folded.refresh();
            let then = past.at(seq as u64).unwrap();
            assert_eq!(then.state, folded, "at event {seq}");
            assert_eq!(then.step, events[if count == 12 { 0 } else { count - 2 }..count]);
        }
        assert!(past.keyframes.len() > 10);
    }
}
