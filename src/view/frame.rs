//! All that the dashboard shows of one moment, and what changed from one such frame to the next.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::cards::{self, Card};
use super::{EventLine, Overview};
use crate::engine::{Observed, edits, gate};
use crate::job::JobFiles;
use crate::model::text::excerpt;
use crate::model::{BeatStatus, Digest, GoalId, InputFile, JobId, Liveness, Spend, State, TaskStatus, records};
use crate::store::source::Source;
use crate::store::{Root, Snapshot, Then, clock};

/// The cards mark every task that needs a person, so the list itself can be cut short.
const NEEDS_LISTED: usize = 50;
const DESCRIPTION_CHARS: usize = 400;

pub struct Frame {
    pub head: Head,
    pub cards: Vec<Card>,
    critical: Vec<usize>,
}

#[derive(Serialize)]
pub struct Head {
    /// Less its lists of tasks, which the cards hold.
    #[serde(flatten)]
    pub overview: Overview,
    pub goal: GoalId,
    description: String,
    pub need_count: usize,
    pub unverified_count: usize,
    pub seq: u64,
    /// The first event that replay can show. Missing in another tool's log, which does not hold the state.
    first_seq: Option<u64>,
    /// Where to read events back from.
    offset: u64,
    interval_s: f64,
    agents: Vec<Value>,
    /// How much each running job has printed, so that the page knows when to fetch more.
    output_bytes: HashMap<JobId, u64>,
    held_edits: Option<HeldEdits>,
    /// In a replay, the event that led to this frame.
    event: Option<EventLine>,
}

#[derive(Serialize)]
struct HeldEdits {
    lines: Vec<String>,
    hash: Digest,
}

impl Frame {
    pub fn live(root: &Root, snapshot: &Snapshot) -> Self {
        let (state, position) = (snapshot.state(), snapshot.replay.position());
        let mut frame = Self::of(state, Overview::of(root, state, snapshot.beat.as_ref(), clock::now()));
        let printed = |job: &JobId| JobFiles::new(root, job).log().metadata().map_or(0, |file| file.len());
        let head = &mut frame.head;
        (head.seq, head.offset) = (position.seq, position.offset);
        head.interval_s = snapshot.beat.as_ref().map_or(head.interval_s, |beat| beat.interval_s);
        head.output_bytes = state.jobs.keys().map(|job| (job.clone(), printed(job))).collect();
        if position.head.is_none() {
            frame.take_at_its_word(root);
        }
        frame
    }

    /// From the log alone: what jobs reported while they ran is not in it.
    pub fn past(root: &Root, then: &Then) -> Self {
        let seen = Observed { attended: true, ..Observed::default() };
        let mut overview = Overview::given(root, &then.state, &seen, None, then.now());
        overview.heartbeat.seq = then.state.ticks;
        for job in &mut overview.running {
            (job.spend, job.activity) = (Spend::default(), None);
        }
        let mut frame = Self::of(&then.state, overview);
        (frame.head.offset, frame.head.event) = (then.offset, then.last.as_ref().map(EventLine::from));
        frame
    }

    fn of(state: &State, mut overview: Overview) -> Self {
        let cards = Card::all(state, &overview);
        let (need_count, unverified_count) = (overview.needs.len(), overview.unverified.len());
        overview.needs.truncate(NEEDS_LISTED);
        (overview.waiting, overview.unverified) = (Vec::new(), Vec::new());
        let held = edits::describe_held(state).ok();
        let head = Head {
            overview,
            goal: state.goal.id.clone(),
            description: excerpt(&state.goal.spec.description, DESCRIPTION_CHARS),
            need_count,
            unverified_count,
            seq: state.seq,
            first_seq: state.goal.trail.first().map(|(seq, _)| *seq),
            offset: 0,
            interval_s: state.config.interval_s,
            agents: state.agents.values().map(records::agent).collect(),
            output_bytes: HashMap::new(),
            held_edits: held.map(|lines| HeldEdits { lines, hash: gate::held_edits_hash(state) }),
            event: None,
        };
        Self { head, critical: cards::critical_path(&cards), cards }
    }

    /// Adopting another tool's root counts its running attempts as lost. While we only look, they are not.
    fn take_at_its_word(&mut self, root: &Root) {
        let list = |file: InputFile| {
            let document = Source::read(&root.input(file), file.name()).and_then(|source| source.json());
            if let Ok(Value::Array(records)) = document { records } else { Vec::new() }
        };
        let tasks = list(InputFile::Tasks);
        let written: HashMap<_, _> = tasks.iter().map(|task| (task["id"].as_str(), &task["status"])).collect();
        for card in &mut self.cards {
            let status =
                written.get(&Some(card.id.as_str())).and_then(|status| serde_json::from_value((*status).clone()).ok());
            if let Some(status @ (TaskStatus::Ready | TaskStatus::Running | TaskStatus::Stalled)) = status {
                (card.status, card.reason, card.needs_person) = (status, None, false);
            }
        }
        let at_work = |id: &_| self.cards.iter().any(|card| card.id == *id && !card.needs_person);
        let listed = self.head.overview.needs.len();
        self.head.overview.needs.retain(|need| !need.task.as_ref().is_some_and(at_work));
        self.head.need_count -= listed - self.head.overview.needs.len();
        for written in list(InputFile::Agents) {
            if let Some(agent) = self.head.agents.iter_mut().find(|agent| agent["id"] == written["id"]) {
                for field in ["status", "current_task"].into_iter().filter(|field| written[field].is_string()) {
                    agent[field] = written[field].clone();
                }
            }
        }
        self.head.first_seq = None;
    }

    /// The head, with the cards that differ from those of `earlier`, each after its position.
    pub fn since(&self, earlier: Option<&Self>) -> String {
        #[derive(Serialize)]
        struct Delta<'a> {
            head: &'a Head,
            count: usize,
            cards: Vec<(usize, &'a Card)>,
            critical: Option<&'a [usize]>,
        }
        let is_known = |(n, card): &(usize, &Card)| earlier.and_then(|frame| frame.cards.get(*n)) == Some(card);
        let delta = Delta {
            head: &self.head,
            count: self.cards.len(),
            cards: self.cards.iter().enumerate().filter(|entry| !is_known(entry)).collect(),
            critical: earlier.is_none_or(|frame| frame.critical != self.critical).then_some(&self.critical),
        };
        serde_json::to_string(&delta).expect("our types serialise")
    }

    /// Whether nothing is there to move an unfinished goal on. A heartbeat that left with its goal is not dead.
    pub fn heartbeat_is_dead(&self) -> bool {
        let Overview { status, heartbeat, .. } = &self.head.overview;
        !status.is_terminal() && (heartbeat.liveness == Liveness::Dead || heartbeat.status == BeatStatus::Stopped)
    }

    /// One row of the overview of several projects.
    pub fn summary(&self) -> Value {
        let overview = &self.head.overview;
        json!({
            "title": overview.title,
            "status": overview.status,
            "paused": overview.paused,
            "tasks": overview.tasks,
            "done": overview.done,
            "running": overview.running.len(),
            "budget": overview.budget,
            "need_count": self.head.need_count,
            "needs": &overview.needs[..overview.needs.len().min(3)],
            "heartbeat_is_dead": self.heartbeat_is_dead(),
        })
    }
}
