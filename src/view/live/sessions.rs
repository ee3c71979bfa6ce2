//! Every agent that is working for this user, as one tree: projects, attempts, sessions and their subagents. Sessions
//! come from the hook log. Running attempts and task titles come from each goal's current `Frame`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::host::{alerts, presence};
use crate::model::text::{excerpt, grouped, span_of_seconds};
use crate::model::{JobId, Step, TaskId, Timestamp};
use crate::monitor::{
    Activity, ClaudeAgent, ClaudeSession, Flag, FlagKind, Monitor, SessionSnapshot, Settings, ToolUse, Transcripts,
};
use crate::store::{Root, clock, lock, registry};
use crate::view::{Follower, Frame, Running};

/// If a session has more subagents than this, the oldest of those that have ended are left out.
const MAX_SUBAGENTS: usize = 12;

#[derive(Serialize)]
pub struct Sessions {
    pub as_of: Timestamp,
    /// Projects with a flag come first.
    pub projects: Vec<ProjectSessions>,
    /// The times of the hook log's first and last records, between which it can be replayed.
    pub span: Option<(Timestamp, Timestamp)>,
    /// In a replay, the times of the previous and the next record.
    pub steps: (Option<Timestamp>, Option<Timestamp>),
    /// Errors in reading the hook log or the settings, or in delivering a notification.
    pub problems: Vec<String>,
}

#[derive(Serialize)]
pub struct ProjectSessions {
    pub folder: String,
    pub name: String,
    /// The id of its root, if it has one.
    pub root: Option<String>,
    /// One line on the progress of the project's goal.
    pub goal: Option<String>,
    pub agents: Vec<AgentNode>,
}

#[derive(Serialize)]
pub struct AgentNode {
    pub kind: NodeKind,
    /// The id of the job, session or subagent.
    pub id: String,
    pub name: String,
    pub task: Option<TaskId>,
    pub title: Option<String>,
    pub state: NodeState,
    pub model: Option<String>,
    /// The agent's own tokens, cached ones included. For an attempt, the total of all its agents.
    pub tokens: Option<u64>,
    pub started_at: Timestamp,
    pub run_s: u64,
    pub tool_count: u64,
    /// The most recent tool calls, the latest first.
    pub tools: Vec<ToolUse>,
    /// The progress message of an attempt that has no hook records.
    pub activity: Option<String>,
    pub flags: Vec<Flag>,
    pub children: Vec<AgentNode>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    Attempt,
    Session,
    Subagent,
}

/// The states are ordered from the most urgent to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    Errored,
    Stuck,
    Waiting,
    Working,
    Idle,
    Ended,
}

/// The tree as it is now. `local_root` is the root that the command runs in, which is shown even if unregistered.
pub fn sessions(local_root: Option<&Root>) -> Sessions {
    Observer::new(local_root).build_tree(/* at */ None)
}

/// Like `sessions`, for a program that is started again every few seconds. Transcripts grow to hundreds of megabytes,
/// so this caches the token counts on disk and reads only what has been added.
pub fn sessions_with_disk_cache(local_root: Option<&Root>) -> Sessions {
    let mut observer = Observer { transcripts: Transcripts::load(), ..Observer::new(local_root) };
    let sessions = observer.build_tree(/* at */ None);
    // A failure to save the cache only makes the next call slower.
    let _ = observer.transcripts.save();
    sessions
}

/// Builds the tree of sessions, and keeps what it has read so that building it again costs little.
#[derive(Default)]
pub struct Observer {
    local_root: Option<Root>,
    monitor: Monitor,
    transcripts: Transcripts,
    /// The reader of each project's goal, by the project's folder.
    followers: BTreeMap<PathBuf, Follower>,
}

impl Observer {
    pub fn new(local_root: Option<&Root>) -> Self {
        Self { local_root: local_root.cloned(), ..Self::default() }
    }

    /// Whether any hook has ever reported.
    pub fn has_records(&mut self) -> bool {
        self.monitor.catch_up().is_ok() && self.monitor.span().is_some()
    }

    /// The current flags. This is cheaper than `build_tree`, since it reads no transcript and no goal.
    pub fn flags(&mut self) -> Vec<Flag> {
        let mut ignored_problems = Vec::new();
        let (_, snapshot) = self.snapshot(/* at */ None, &mut ignored_problems);
        snapshot.flags
    }

    /// The time shown, which is `at` or else now, and the sessions at that time. Errors are added to `problems`.
    fn snapshot(&mut self, at: Option<Timestamp>, problems: &mut Vec<String>) -> (Timestamp, SessionSnapshot) {
        problems.extend(self.monitor.catch_up().err().map(|error| format!("{error:#}")));
        let settings = Settings::load().unwrap_or_else(|bad| {
            problems.extend(bad.shown.iter().map(|fault| fault.one_line()));
            Settings::default()
        });
        let at = at.unwrap_or_else(|| clock::now().wall);
        (at, self.monitor.snapshot(at, &settings, presence::is_gone))
    }

    /// The tree as it is now, or with `at`, as it was then according to the hook records alone.
    pub fn build_tree(&mut self, at: Option<Timestamp>) -> Sessions {
        let mut problems = Vec::from_iter(alerts::last_delivery_error());
        let (as_of, snapshot) = self.snapshot(at, &mut problems);
        let roots: Vec<Root> = self.local_root.iter().cloned().chain(registry::roots()).collect();
        let mut projects: BTreeMap<PathBuf, Vec<AgentNode>> = BTreeMap::new();
        for (id, session) in &snapshot.sessions {
            let node = self.session_node(id, session, &snapshot.flags, as_of);
            let agents = projects.entry(project_around(Path::new(&session.project), &roots)).or_default();
            match &session.attempt {
                Some(attempt) => {
                    find_or_add_attempt(agents, &attempt.job, attempt.task.as_ref(), node.started_at).add_session(node)
                }
                None => agents.push(node),
            }
        }

        if at.is_none() {
            self.transcripts.keep_only(&snapshot);
            for root in roots.iter().filter(|root| lock::heartbeat_is_running(root)) {
                projects.entry(root.workdir().into()).or_default();
            }
            self.followers.retain(|folder, _| projects.contains_key(folder));
        }
        let project = |(folder, agents): (PathBuf, Vec<AgentNode>)| {
            let root = roots.iter().find(|root| root.workdir() == folder);
            let frame = match root {
                Some(root) if at.is_none() => {
                    let follower = self.followers.entry(folder.clone()).or_insert_with(|| Follower::new(root));
                    follower.frame().ok().flatten()
                }
                _ => None,
            };
            ProjectSessions::of(&folder, root, frame.as_deref(), agents, as_of)
        };
        let mut projects: Vec<_> = projects.into_iter().map(project).filter(|it| !it.agents.is_empty()).collect();
        projects.sort_by_key(|project| project.agents[0].rank());
        let steps = at.map(|at| self.monitor.record_times_around(at)).unwrap_or_default();
        Sessions { as_of, projects, span: self.monitor.span(), steps, problems }
    }

    /// The node of one session, with its subagents as children.
    fn session_node(&mut self, id: &str, session: &ClaudeSession, flags: &[Flag], at: Timestamp) -> AgentNode {
        let mut node = |agent_id: Option<&String>, agent: &ClaudeAgent| {
            let is_of_this_agent = |flag: &&Flag| flag.session == id && flag.agent.as_ref() == agent_id;
            let flags: Vec<Flag> = flags.iter().filter(is_of_this_agent).cloned().collect();
            let transcript = self.transcripts.of(id, agent_id);
            let kind = if agent_id.is_some() { NodeKind::Subagent } else { NodeKind::Session };
            AgentNode {
                state: NodeState::of(agent, &flags),
                model: agent.model.clone().or_else(|| transcript?.model.clone()),
                tokens: transcript.and_then(|transcript| transcript.tokens_until(at)),
                run_s: (if agent.has_ended() { agent.since } else { at }).since(agent.started_at).as_secs(),
                tool_count: agent.tool_count,
                tools: agent.tools.iter().rev().cloned().collect(),
                flags,
                ..AgentNode::new(kind, agent_id.map_or(id, |id| id), session.name(id, agent_id), agent.started_at)
            }
        };
        let mut subagents: Vec<_> = session.subagents.iter().collect();
        subagents.sort_by_key(|(_, agent)| (agent.has_ended(), std::cmp::Reverse(agent.started_at)));
        let live_count = subagents.iter().filter(|(_, agent)| !agent.has_ended()).count();
        subagents.truncate(live_count.max(MAX_SUBAGENTS));
        let children = subagents.into_iter().map(|(id, agent)| node(Some(id), agent)).collect();
        AgentNode { children, ..node(None, &session.main) }
    }
}

/// The project's folder for a session in `folder`: the nearest one, at or above it, with a root or a git repository.
fn project_around(folder: &Path, roots: &[Root]) -> PathBuf {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let home_dir = std::env::home_dir();
    let is_project = |dir: &&Path| roots.iter().any(|root| root.workdir() == *dir) || dir.join(".git").is_dir();
    let project = folder.ancestors().take_while(|dir| Some(*dir) != home_dir.as_deref()).find(is_project);
    project.unwrap_or(&folder).into()
}

fn find_or_add_attempt<'a>(
    agents: &'a mut Vec<AgentNode>,
    job: &JobId,
    task: Option<&TaskId>,
    at: Timestamp,
) -> &'a mut AgentNode {
    let existing = agents.iter().position(|node| node.kind == NodeKind::Attempt && node.id == job.as_str());
    let index = existing.unwrap_or(agents.len());
    if existing.is_none() {
        let name = task.map_or("the planner".into(), |task| format!("task {task}"));
        agents.push(AgentNode { task: task.cloned(), ..AgentNode::new(NodeKind::Attempt, job.as_str(), name, at) });
    }
    &mut agents[index]
}

impl ProjectSessions {
    /// Combines `agents`, from the hook log, with the running jobs and task titles in the goal's `frame`.
    fn of(
        folder: &Path,
        root: Option<&Root>,
        frame: Option<&Frame>,
        mut agents: Vec<AgentNode>,
        at: Timestamp,
    ) -> Self {
        let running = frame.iter().flat_map(|frame| &frame.head.overview.running);
        for job in running.filter(|job| job.step.is_by_an_agent()) {
            let task = if let crate::model::Owner::Task(task) = &job.owner { Some(task) } else { None };
            find_or_add_attempt(&mut agents, &job.job, task, job.started_at).apply_running_job(job, at);
        }
        for node in agents.iter_mut().filter(|node| node.task.is_some()) {
            let task_card =
                frame.and_then(|frame| frame.cards.iter().find(|task_card| Some(&task_card.id) == node.task.as_ref()));
            node.title = task_card
                .filter(|task_card| task_card.title != task_card.id.as_str())
                .map(|task_card| excerpt(&task_card.title, 80));
        }
        sort(&mut agents);
        let goal = frame.map(|frame| {
            let overview = &frame.head.overview;
            let needs = if frame.head.need_count > 0 { ", needs you" } else { "" };
            format!("{}: {} of {} done{needs}", excerpt(&overview.title, 60), overview.done, overview.tasks)
        });
        Self {
            folder: folder.to_string_lossy().into(),
            name: folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into(),
            root: root.map(registry::id_of),
            goal,
            agents,
        }
    }
}

fn sort(nodes: &mut [AgentNode]) {
    for node in nodes.iter_mut() {
        sort(&mut node.children);
    }
    nodes.sort_by_cached_key(|node| (node.rank(), node.started_at));
}

impl AgentNode {
    fn new(kind: NodeKind, id: &str, name: String, started_at: Timestamp) -> Self {
        Self {
            kind,
            id: id.into(),
            name,
            task: None,
            title: None,
            state: NodeState::Ended,
            model: None,
            tokens: None,
            started_at,
            run_s: 0,
            tool_count: 0,
            tools: Vec::new(),
            activity: None,
            flags: Vec::new(),
            children: Vec::new(),
        }
    }

    /// Adds a session as a child of this attempt, and counts its tokens and run time toward the attempt's.
    fn add_session(&mut self, session: Self) {
        let tokens = std::iter::once(&session).chain(&session.children).map(|agent| agent.tokens);
        self.tokens = tokens.chain([self.tokens]).flatten().reduce(u64::saturating_add);
        self.run_s = self.run_s.max(session.run_s);
        if !matches!(session.state, NodeState::Ended | NodeState::Errored) {
            self.state = NodeState::Working;
        }
        self.children.push(session);
    }

    /// Fills in an attempt from its running job. The job's figures take precedence, since an agent may have no hooks.
    fn apply_running_job(&mut self, job: &Running, at: Timestamp) {
        match (job.step, job.attempt) {
            (Step::Review, _) => self.name += ", review",
            (_, Some((number, _))) => self.name += &format!(", attempt {number}"),
            (_, None) => {}
        }
        self.state = NodeState::Working;
        self.started_at = job.started_at;
        self.tokens = job.spend.tokens.or(self.tokens);
        self.run_s = at.since(job.started_at).as_secs();
        if self.children.is_empty() {
            let model = job.run_info.as_ref().and_then(|run_info| run_info.model.clone());
            self.model = model.or(job.runtime.map(|runtime| runtime.to_string()));
            self.activity.clone_from(&job.activity);
        }
    }

    /// The sort order: flagged, working, idle, ended. Finer steps would make the rows jump with every tool call.
    fn rank(&self) -> u8 {
        let own = match self.state {
            _ if !self.flags.is_empty() => 0,
            NodeState::Idle => 2,
            NodeState::Ended => 3,
            NodeState::Errored | NodeState::Stuck | NodeState::Waiting | NodeState::Working => 1,
        };
        self.children.iter().map(Self::rank).fold(own, u8::min)
    }

    /// The agent's model, tokens and run time, as far as they are known.
    pub fn usage_summary(&self) -> String {
        let tokens = self.tokens.map(|tokens| format!("{} tokens", grouped(tokens)));
        let model = self.model.as_deref().map(|model| model.trim_start_matches("claude-").to_owned());
        let parts = [model, tokens, Some(span_of_seconds(self.run_s as f64))].into_iter().flatten();
        parts.collect::<Vec<_>>().join(" · ")
    }

    /// The agent's flags, or else what it has been doing.
    pub fn status_text(&self) -> String {
        const TOOLS_NAMED: usize = 3;
        let flags = self.flags.iter().map(|flag| flag.text.clone()).reduce(|all, next| format!("{all}; {next}"));
        let tools = self.tools.iter().take(TOOLS_NAMED).map(ToString::to_string).reduce(|all, next| all + ", " + &next);
        flags.or(tools).or(self.activity.clone()).or(self.title.clone()).unwrap_or_default()
    }
}

impl NodeState {
    fn of(agent: &ClaudeAgent, flags: &[Flag]) -> Self {
        match agent.activity {
            _ if agent.error.is_some() => Self::Errored,
            Activity::Working if flags.iter().any(|flag| flag.kind == FlagKind::Stuck) => Self::Stuck,
            Activity::Working => Self::Working,
            Activity::Waiting { .. } => Self::Waiting,
            Activity::Idle => Self::Idle,
            Activity::Ended => Self::Ended,
        }
    }
}
