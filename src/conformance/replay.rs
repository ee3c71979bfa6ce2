//! Folds a chained log with the `State::apply` that aos itself runs, and shows each event to the rules on the way.

use std::collections::HashSet;

use super::behaviour::Chained;
use super::documents::Documents;
use super::views::Views;
use super::{Findings, StateFile};
use crate::model::{Change, Event, State};

/// How much of the log may be held as history before it is dropped.
const FORGET_AFTER_BYTES: usize = 4 << 20;

pub struct Replay<'a> {
    file: StateFile,
    state: State,
    behaviour: Chained,
    views: Views<'a>,
    removed_agents: HashSet<String>,
    bytes_since_forgetting: usize,
}

impl<'a> Replay<'a> {
    pub fn new(file: StateFile, documents: &'a Documents) -> Self {
        Self {
            file,
            state: State::default(),
            behaviour: Chained::default(),
            views: Views::new(documents),
            removed_agents: HashSet::new(),
            bytes_since_forgetting: 0,
        }
    }

    pub fn take(&mut self, line: usize, event: &Event, findings: &mut Findings) {
        self.behaviour
            .take(&self.state, event, |rule, message| findings.add(rule, || self.file.fault_at(line, message)));
        self.state.apply(event);
        if let Change::AgentRemoved { agent } = &event.change {
            self.removed_agents.insert(agent.to_string());
        }
        self.views.compare_at(event.seq, &self.state, findings);
    }

    pub fn has_read(&mut self, bytes: usize) {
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

    pub fn has_had_agent(&self, id: &str) -> bool {
        self.removed_agents.contains(id) || self.state.agents.contains_key(&crate::model::AgentId::from(id))
    }
}
