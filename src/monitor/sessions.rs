//! The state of each Claude Code session and its subagents, built by applying the hook records in order.
//!
//! A record may come twice if the hook is registered twice, and a session's first records may have been rotated away.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::Serialize;

use super::payload::Event;
use super::record::{Attempt, Record};
use crate::model::Timestamp;

/// Two agents are in conflict if both have written the same file within this time.
pub const CONFLICT_WINDOW: Duration = Duration::from_secs(10 * 60);
const RECENT_TOOLS: usize = 8;
/// The tools that wait for the person's answer.
const ASKING_TOOLS: [&str; 2] = ["AskUserQuestion", "ExitPlanMode"];

#[derive(Default)]
pub struct SessionsById {
    pub by_id: BTreeMap<String, ClaudeSession>,
}

/// One conversation with Claude Code.
#[derive(Clone)]
pub struct ClaudeSession {
    /// The project's folder.
    pub project: String,
    pub attempt: Option<Attempt>,
    /// Identifies Claude Code's process, in the form that `host::presence` uses.
    pub process: Option<String>,
    pub main: ClaudeAgent,
    pub subagents: BTreeMap<String, ClaudeAgent>,
}

/// A session's main agent, or one of its subagents.
#[derive(Clone)]
pub struct ClaudeAgent {
    /// A subagent's type, such as `Explore`.
    pub kind: Option<String>,
    pub model: Option<String>,
    pub started_at: Timestamp,
    /// When its latest record was written.
    pub last_at: Timestamp,
    pub activity: Activity,
    /// When the current activity began.
    pub since: Timestamp,
    /// The kind of error that ended its last turn, and when.
    pub error: Option<(String, Timestamp)>,
    pub tool_count: u64,
    /// The most recent tool calls, oldest first.
    pub tools: VecDeque<ToolUse>,
    /// When it last wrote each file.
    pub edits: BTreeMap<String, Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Working,
    /// `is_announced` is set once Claude Code has itself tried to get the person's attention.
    Waiting {
        wants: WaitingFor,
        is_announced: bool,
    },
    /// Its turn is over.
    Idle,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitingFor {
    Permission,
    Answer,
    Prompt,
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolUse {
    pub name: String,
    /// The program that the call runs, or the name of the file that it writes.
    pub subject: Option<String>,
    pub outcome: ToolOutcome,
    /// Claude Code's id for the call.
    #[serde(skip)]
    call: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolOutcome {
    Running,
    Done,
    Failed,
    /// The call was refused or interrupted.
    Denied,
}

impl SessionsById {
    pub fn apply(&mut self, record: &Record) {
        let session = self.by_id.entry(record.session.clone()).or_insert_with(|| ClaudeSession {
            project: record.project.clone(),
            attempt: None,
            process: None,
            main: ClaudeAgent::new(record.ts),
            subagents: BTreeMap::new(),
        });
        session.apply(record);
    }
}

impl ClaudeSession {
    fn apply(&mut self, record: &Record) {
        self.attempt.clone_from(&record.attempt);
        self.process = record.process.clone().or(self.process.take());
        match (record.event, &record.agent) {
            (Event::SessionEnd, _) => return self.end(record.ts),
            // Claude Code's own helpers, such as the one that suggests a prompt, report only their end.
            (Event::SubagentStop, Some(id)) if !self.subagents.contains_key(id) => return,
            (Event::Notification, _) => {
                // A notification does not say which of the session's agents is asking.
                if let Some(asker) = self.subagents.values_mut().find(|agent| agent.is_waiting()) {
                    return asker.apply(record);
                }
            }
            // Interrupted subagents report no end. One that keeps running in the background reappears with its next
            // record.
            (Event::Interrupt, None) => self.end_subagents(record.ts),
            _ => {}
        }
        match &record.agent {
            Some(id) => self.subagents.entry(id.clone()).or_insert_with(|| ClaudeAgent::new(record.ts)).apply(record),
            None => self.main.apply(record),
        }
    }

    pub fn end(&mut self, at: Timestamp) {
        self.end_subagents(at);
        self.main.end_tools_and_set(Activity::Ended, at);
    }

    fn end_subagents(&mut self, at: Timestamp) {
        for agent in self.subagents.values_mut() {
            agent.end_tools_and_set(Activity::Ended, at);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.main.has_ended()
    }

    pub fn last_at(&self) -> Timestamp {
        self.subagents.values().map(|agent| agent.last_at).fold(self.main.last_at, Timestamp::max)
    }

    /// The main agent, which has no id, and then the subagents.
    pub fn agents(&self) -> impl Iterator<Item = (Option<&String>, &ClaudeAgent)> {
        std::iter::once((None, &self.main)).chain(self.subagents.iter().map(|(id, agent)| (Some(id), agent)))
    }
}

impl ClaudeAgent {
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
                self.started_at = at;
                self.error = None;
                self.set_activity(Activity::Idle, at);
            }
            // Claude Code also sends this event after compacting its context, in the middle of work.
            Event::SessionStart => {}
            Event::UserPromptSubmit | Event::SubagentStart | Event::PostToolBatch => {
                self.error = None;
                self.end_tools_and_set(Activity::Working, at);
            }
            Event::PreToolUse | Event::PostToolUse | Event::PostToolUseFailure => self.apply_tool_event(record),
            Event::PermissionRequest if self.is_waiting() => {}
            Event::PermissionRequest => self.wait_for(WaitingFor::Permission, at),
            Event::Notification => self.apply_notification(record),
            Event::Stop | Event::Interrupt => self.end_tools_and_set(Activity::Idle, at),
            Event::StopFailure => {
                self.error.get_or_insert((record.label.clone().unwrap_or("unknown".into()), at));
                self.end_tools_and_set(Activity::Idle, at);
            }
            Event::SubagentStop | Event::SessionEnd => self.end_tools_and_set(Activity::Ended, at),
        }
    }

    fn set_activity(&mut self, activity: Activity, at: Timestamp) {
        if self.activity != activity {
            self.activity = activity;
            self.since = at;
        }
    }

    /// Sets the activity, and marks each call that is still running as denied, since a refused call reports no end.
    fn end_tools_and_set(&mut self, activity: Activity, at: Timestamp) {
        for tool in self.tools.iter_mut().filter(|tool| tool.outcome == ToolOutcome::Running) {
            tool.outcome = ToolOutcome::Denied;
        }
        self.set_activity(activity, at);
    }

    fn wait_for(&mut self, wants: WaitingFor, at: Timestamp) {
        self.set_activity(Activity::Waiting { wants, is_announced: false }, at);
    }

    fn apply_notification(&mut self, record: &Record) {
        match (self.activity, record.label.as_deref()) {
            (Activity::Ended | Activity::Waiting { .. }, _) => {}
            (_, Some("idle_prompt")) => self.wait_for(WaitingFor::Prompt, record.ts),
            (_, Some("permission_prompt")) => self.wait_for(WaitingFor::Permission, record.ts),
            _ => self.wait_for(WaitingFor::Answer, record.ts),
        }
        if let Activity::Waiting { is_announced, .. } = &mut self.activity {
            *is_announced = true;
        }
    }

    fn apply_tool_event(&mut self, record: &Record) {
        let name = record.tool.clone().unwrap_or("a tool".into());
        let at = record.ts;
        let outcome = match record.event {
            Event::PostToolUse => ToolOutcome::Done,
            Event::PostToolUseFailure => ToolOutcome::Failed,
            _ if record.label.as_deref() == Some(Record::DENIED) => ToolOutcome::Denied,
            _ => ToolOutcome::Running,
        };
        self.error = None;
        if outcome == ToolOutcome::Running && ASKING_TOOLS.contains(&name.as_str()) {
            self.wait_for(WaitingFor::Answer, at);
        } else {
            self.set_activity(Activity::Working, at);
        }
        if outcome == ToolOutcome::Done
            && let Some(file) = &record.file
        {
            self.edits.retain(|_, edited| at.since(*edited) < CONFLICT_WINDOW);
            self.edits.insert(file.clone(), at);
        }
        if let Some(same_call) = self.tools.iter_mut().find(|tool| tool.call.is_some() && tool.call == record.call) {
            same_call.outcome = outcome;
            return;
        }
        let file_name = record.file.as_ref().and_then(|file| file.rsplit('/').next()).map(String::from);
        let subject = record.program.clone().or(file_name);
        self.tools.push_back(ToolUse { name, subject, outcome, call: record.call.clone() });
        self.tool_count += 1;
        // A running call is never dropped, since its end would then count as another call.
        if self.tools.len() > RECENT_TOOLS
            && let Some(oldest) = self.tools.iter().position(|tool| tool.outcome != ToolOutcome::Running)
        {
            self.tools.remove(oldest);
        }
    }
}

impl std::fmt::Display for ToolUse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.subject {
            Some(subject) => write!(f, "{} {subject}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
