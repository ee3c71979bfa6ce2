//! The state as it was after any event: the same fold, resumed from the nearest keyframe.

use std::fs::File;
use std::io::{BufRead, Read};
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
pub struct Then {
    pub state: State,
    /// A place in the log at or after that event's end.
    pub offset: u64,
    pub last: Option<Event>,
    /// The log holds readings of the awake clock only where the goal's clock was set.
    reading: (Timestamp, Moment),
}

impl Then {
    fn apply(&mut self, event: Event) {
        let before = self.state.clock.running_since;
        self.state.apply(&event);
        if let Some(since) = self.state.clock.running_since.filter(|since| before != Some(*since)) {
            self.reading = (event.ts, since);
        }
        self.last = Some(event);
    }

    pub fn now(&self) -> Now {
        let (wall, (read_at, awake)) = (self.last.as_ref().map(|event| event.ts).unwrap_or_default(), self.reading);
        Now { wall, awake: awake.plus(wall.since(read_at)) }
    }
}

/// Tasks are held apart from the rest, so that keyframes share those that did not change between them.
#[derive(Default)]
struct Keyframe {
    chain: Chain,
    without_tasks: Then,
    tasks: Vec<Arc<Task>>,
}

pub struct Past {
    file: File,
    stride_bytes: u64,
    keyframes: Vec<Keyframe>,
    /// The fold as far as the last keyframe.
    front: Then,
}

impl Past {
    pub fn open(root: &Root) -> Result<Self> {
        let file = File::open(root.log()).with_context(|| files::cannot("open", &root.log()))?;
        Ok(Self::of(file, LEAST_STRIDE_BYTES))
    }

    fn of(file: File, stride_bytes: u64) -> Self {
        Self { file, stride_bytes, keyframes: vec![Keyframe::default()], front: Then::default() }
    }

    pub fn is_current(&self, root: &Root) -> bool {
        files::still_names(&root.log(), &self.file).unwrap_or(false)
    }

    /// Lays one more keyframe. Returns false once the log has no room for another.
    pub fn advance(&mut self) -> Result<bool> {
        let last = &self.keyframes[self.keyframes.len() - 1];
        let (mut chain, mut events) = (last.chain.clone(), Vec::new());
        let stride = self.stride_bytes.max(last.tasks.len() as u64 * STRIDE_BYTES_PER_TASK);
        if self.file.metadata()?.len() < chain.position.offset + stride
            || !read_stride(&self.file, &mut chain, stride, |event| events.push(event))?
        {
            return Ok(false);
        }
        events.into_iter().for_each(|event| self.front.apply(event));
        self.front.offset = chain.position.offset;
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

    /// The state just after event `seq`.
    pub fn at(&mut self, seq: u64) -> Result<Then> {
        while self.front.state.seq < seq && self.advance()? {}
        let reached = self.keyframes.partition_point(|keyframe| keyframe.chain.position.seq <= seq);
        let keyframe = &self.keyframes[reached - 1];
        let (mut chain, mut then) = (keyframe.chain.clone(), keyframe.without_tasks.clone());
        then.state.tasks = keyframe.tasks.iter().map(|task| (task.id().clone(), Task::clone(task))).collect();
        let mut take = |event: Event| {
            if event.seq <= seq {
                then.apply(event);
            }
        };
        while chain.position.seq < seq && read_stride(&self.file, &mut chain, self.stride_bytes / 8, &mut take)? {}
        then.offset = chain.position.offset;
        then.state.refresh();
        Ok(then)
    }
}

/// Reads about `bytes` on, or one whole transaction if that is longer. Returns whether there was any to read.
fn read_stride(file: &File, chain: &mut Chain, mut bytes: u64, mut take: impl FnMut(Event)) -> Result<bool> {
    let (start, length) = (chain.position.offset, file.metadata()?.len());
    loop {
        // Stopping at a line's end keeps the chain from taking a part of one for a torn tail.
        let to_line_end = bytes + log::bytes_from(file, start + bytes).skip_until(b'\n')? as u64;
        chain.read_on(log::bytes_from(file, start).take(to_line_end), &mut take)?;
        if chain.position.offset > start || start + to_line_end >= length {
            return Ok(chain.position.offset > start);
        }
        bytes = to_line_end * 2;
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::model::{Actor, Change, Opening, Origin, TaskId, TaskSpec};

    #[test]
    fn every_look_equals_a_fold_from_the_start() {
        let id = |n: usize| TaskId::from(format!("t{}", n % 9));
        let created = |n| Change::TaskCreated {
            task: Box::new(TaskSpec { id: id(n), ..TaskSpec::default() }),
            origin: Origin::Plan,
            inherited: None,
        };
        let change = |n: usize| match n {
            0 => Change::GoalCreated(Box::new(Opening { id: "goal".into(), ..Opening::default() })),
            1..10 => created(n),
            _ if n.is_multiple_of(4) => Change::TaskCompleted { verified: true },
            _ if n.is_multiple_of(5) => Change::Note { text: n.to_string() },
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
        for count in (0..=120).rev().chain(0..=120) {
            let mut folded = State::default();
            events[..count].iter().for_each(|event| folded.apply(event));
            folded.refresh();
            assert_eq!(past.at(count as u64).unwrap().state, folded, "after event {count}");
        }
        assert!(past.keyframes.len() > 10);
    }
}
