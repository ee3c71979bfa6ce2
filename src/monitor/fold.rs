//! Sessions and their subagents, as a fold of the records.
//!
//! A record may come twice, where the hook is registered twice, and a session's first records may have been rotated away.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::Serialize;

use super::payload::Event;
use super::record::{Attempt, Record};
use crate::model::Timestamp;

/// Two agents that write one file within this time of each other, and of now, are in conflict.
pub const EDIT_COUNTS_FOR: Duration = Duration::from_secs(10 * 60);
const RECENT_TOOLS: usize = 8;
const ASKING_TOOLS: [&str; 2] = ["AskUserQuestion", "ExitPlanMode"];

#[derive(Default)]
pub struct Fold {
    pub sessions: BTreeMap<String, Session>,
}

#[derive(Clone)]
pub struct Session {
    pub project: String,
    pub attempt: Option<Attempt>,
    pub process: Option<String>,
    pub main: Agent,
    pub subagents: BTreeMap<String, Agent>,
}

#[derive(Clone)]
pub struct Agent {
    pub kind: Option<String>,
    pub model: Option<String>,
    pub started_at: Timestamp,
    pub last_at: Timestamp,
    pub activity: Activity,
    /// When that activity began.
    pub since: Timestamp,
    /// The kind of error that ended its last turn, and when.
    pub error: Option<(String, Timestamp)>,
    pub tool_count: u64,
    /// The latest, oldest first.
    pub tools: VecDeque<ToolUse>,
    /// When it last wrote each file.
    pub edits: BTreeMap<String, Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Working,
    /// `is_announced` once Claude Code has itself tried to get the person's attention.
    Waiting {
        wants: Want,
        is_announced: bool,
    },
    Idle,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    Permission,
    Answer,
    Prompt,
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolUse {
    pub name: String,
    /// The program that it runs, or the name of the file that it writes.
    pub subject: Option<String>,
    pub outcome: ToolOutcome,
    #[serde(skip)]
    call: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolOutcome {
    Running,
    Done,
    Failed,
    /// It was refused or cut short.
    Denied,
}

impl Fold {
    pub fn apply(&mut self, record: &Record) {
        let session = self.sessions.entry(record.session.clone()).or_insert_with(|| Session {
            project: record.project.clone(),
            attempt: None,
            process: None,
            main: Agent::new(record.ts),
            subagents: BTreeMap::new(),
        });
        session.apply(record);
    }
}

impl Session {
    fn apply(&mut self, record: &Record) {
        self.attempt.clone_from(&record.attempt);
        self.process = record.process.clone().or(self.process.take());
        match (record.event, &record.agent) {
            (Event::SessionEnd, _) => return self.end(record.ts),
            // Claude Code's own helpers, such as the one that suggests a prompt, report only their end.
            (Event::SubagentStop, Some(id)) if !self.subagents.contains_key(id) => return,
            (Event::Notification, _) => {
                // It does not say which of the session's agents is asking.
                if let Some(asker) = self.subagents.values_mut().find(|agent| agent.is_waiting()) {
                    return asker.apply(record);
                }
            }
            // They report no end of their own. One that runs on in the background is back with its next record.
            (Event::Interrupt, None) => self.end_subagents(record.ts),
            _ => {}
        }
        match &record.agent {
            Some(id) => self.subagents.entry(id.clone()).or_insert_with(|| Agent::new(record.ts)).apply(record),
            None => self.main.apply(record),
        }
    }

    pub fn end(&mut self, at: Timestamp) {
        self.end_subagents(at);
        self.main.rest(Activity::Ended, at);
    }

    fn end_subagents(&mut self, at: Timestamp) {
        self.subagents.values_mut().for_each(|agent| agent.rest(Activity::Ended, at));
    }

    pub fn has_ended(&self) -> bool {
        self.main.has_ended()
    }

    pub fn last_at(&self) -> Timestamp {
        self.subagents.values().map(|agent| agent.last_at).fold(self.main.last_at, Timestamp::max)
    }

    /// The main agent, which has no id, and then the subagents.
    pub fn agents(&self) -> impl Iterator<Item = (Option<&String>, &Agent)> {
        std::iter::once((None, &self.main)).chain(self.subagents.iter().map(|(id, agent)| (Some(id), agent)))
    }
}

impl Agent {
    fn new(at: Timestamp) -> Self {
        Self {
            kind: None,
            model: None,
            started_at: at,
            last_at: at,
            activity: Activity::Idle,
            since: at,
            error: None,
            tool_count: 0,
            tools: VecDeque::new(),
            edits: BTreeMap::new(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.activity == Activity::Ended
    }

    fn is_waiting(&self) -> bool {
        matches!(self.activity, Activity::Waiting { .. })
    }

    pub fn running_tool(&self) -> Option<&ToolUse> {
        self.tools.iter().rfind(|tool| tool.outcome == ToolOutcome::Running)
    }

    fn apply(&mut self, record: &Record) {
        let at = record.ts;
        self.last_at = self.last_at.max(at);
        self.kind = record.agent_type.clone().or(self.kind.take());
        self.model = record.model.clone().or(self.model.take());
        match record.event {
            Event::SessionStart if self.has_ended() => {
                (self.started_at, self.error) = (at, None);
                self.turn_to(Activity::Idle, at);
            }
            // It also comes after a compaction, in mid-work.
            Event::SessionStart => {}
            Event::UserPromptSubmit | Event::SubagentStart | Event::PostToolBatch => {
                self.error = None;
                self.rest(Activity::Working, at);
            }
            Event::PreToolUse | Event::PostToolUse | Event::PostToolUseFailure => self.use_tool(record),
            Event::PermissionRequest if self.is_waiting() => {}
            Event::PermissionRequest => self.wait_for(Want::Permission, at),
            Event::Notification => self.announce(record),
            Event::Stop | Event::Interrupt => self.rest(Activity::Idle, at),
            Event::StopFailure => {
                self.error.get_or_insert((record.label.clone().unwrap_or("unknown".into()), at));
                self.rest(Activity::Idle, at);
            }
            Event::SubagentStop | Event::SessionEnd => self.rest(Activity::Ended, at),
        }
    }

    fn turn_to(&mut self, activity: Activity, at: Timestamp) {
        if self.activity != activity {
            (self.activity, self.since) = (activity, at);
        }
    }

    /// No tool runs past this point, and one that was refused reports no end.
    fn rest(&mut self, activity: Activity, at: Timestamp) {
        let unfinished = self.tools.iter_mut().filter(|tool| tool.outcome == ToolOutcome::Running);
        unfinished.for_each(|tool| tool.outcome = ToolOutcome::Denied);
        self.turn_to(activity, at);
    }

    fn wait_for(&mut self, wants: Want, at: Timestamp) {
        self.turn_to(Activity::Waiting { wants, is_announced: false }, at);
    }

    fn announce(&mut self, record: &Record) {
        match (self.activity, record.label.as_deref()) {
            (Activity::Ended | Activity::Waiting { .. }, _) => {}
            (_, Some("idle_prompt")) => self.wait_for(Want::Prompt, record.ts),
            (_, Some("permission_prompt")) => self.wait_for(Want::Permission, record.ts),
            _ => self.wait_for(Want::Answer, record.ts),
        }
        if let Activity::Waiting { is_announced, .. } = &mut self.activity {
            *is_announced = true;
        }
    }

    fn use_tool(&mut self, record: &Record) {
        let (name, at) = (record.tool.clone().unwrap_or("a tool".into()), record.ts);
        let outcome = match record.event {
            Event::PostToolUse => ToolOutcome::Done,
            Event::PostToolUseFailure => ToolOutcome::Failed,
            _ if record.label.as_deref() == Some(Record::DENIED) => ToolOutcome::Denied,
            _ => ToolOutcome::Running,
        };
        self.error = None;
        if outcome == ToolOutcome::Running && ASKING_TOOLS.contains(&name.as_str()) {
            self.wait_for(Want::Answer, at);
        } else {
            self.turn_to(Activity::Working, at);
        }
        if let Some(file) = record.file.as_ref().filter(|_| outcome == ToolOutcome::Done) {
            self.edits.retain(|_, edited| at.since(*edited) < EDIT_COUNTS_FOR);
            self.edits.insert(file.clone(), at);
        }
        if let Some(known) = self.tools.iter_mut().find(|tool| tool.call.is_some() && tool.call == record.call) {
            return known.outcome = outcome;
        }
        let file_name = record.file.as_ref().and_then(|file| file.rsplit('/').next()).map(String::from);
        let subject = record.program.clone().or(file_name);
        self.tools.push_back(ToolUse { name, subject, outcome, call: record.call.clone() });
        self.tool_count += 1;
        // A running call stays, since its end would otherwise count as another.
        let oldest_over = self.tools.iter().position(|tool| tool.outcome != ToolOutcome::Running);
        if self.tools.len() > RECENT_TOOLS {
            oldest_over.map(|oldest| self.tools.remove(oldest));
        }
    }
}

impl std::fmt::Display for ToolUse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.subject.iter().try_for_each(|subject| write!(f, " {subject}"))
    }
}
