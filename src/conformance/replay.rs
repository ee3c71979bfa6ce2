//! Replays a hash-chained log with the same `State::apply` that aos runs, and checks each event on the way.

use std::collections::HashSet;

use super::behaviour::ChainedBehaviour;
use super::documents::Documents;
use super::views::ViewChecker;
use super::{Findings, StateFile};
use crate::model::{Change, Event, State};

/// The state's history is dropped each time this many bytes of log have been read, to bound memory.
const FORGET_AFTER_BYTES: usize = 4 << 20;

pub struct ReplayChecker<'a> {
    file: StateFile,
    state: State,
    behaviour: ChainedBehaviour,
    views: ViewChecker<'a>,
    removed_agents: HashSet<String>,
    bytes_since_forgetting: usize,
}

impl<'a> ReplayChecker<'a> {
    pub fn new(file: StateFile, documents: &'a Documents) -> Self {
        Self {
            file,
            state: State::default(),
            behaviour: ChainedBehaviour::default(),
            views: ViewChecker::new(documents),
            removed_agents: HashSet::new(),
            bytes_since_forgetting: 0,
        }
    }

    pub fn check_event(&mut self, line: usize, event: &Event, findings: &mut Findings) {
        self.behaviour
            .check_event(&self.state, event, |rule, message| findings.add(rule, || self.file.fault_at(line, message)));
        self.state.apply(event);
        if let Change::AgentRemoved { agent } = &event.change {
            self.removed_agents.insert(agent.to_string());
        }
        self.views.compare_at(event.seq, &self.state, findings);
    }

    /// Counts bytes of log toward `FORGET_AFTER_BYTES`.
    pub fn count_bytes_read(&mut self, bytes: usize) {
        self.bytes_since_forgetting += bytes;
        if self.bytes_since_forgetting >= FORGET_AFTER_BYTES {
            self.state.forget_history();
            self.bytes_since_forgetting = 0;
        }
    }

    pub fn finish(&mut self, findings: &mut Findings) {
        self.views.finish(&self.state, findings);
    }

    pub fn has_task(&self, id: &str) -> bool {
        self.state.tasks.contains_key(&crate::model::TaskId::from(id))
    }

    /// Whether the log has this agent, or had it before it was removed.
    pub fn has_had_agent(&self, id: &str) -> bool {
        self.removed_agents.contains(id) || self.state.agents.contains_key(&crate::model::AgentId::from(id))
    }
}
