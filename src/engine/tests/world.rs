//! The one fixture: a state, a clock, and jobs that do as the test says.

use std::time::Duration;

use serde_json::{Value, json};

use crate::engine::goal::adopt::{Found, adopt};
use crate::engine::{self, JobStatus, Observed, Transaction, edits};
use crate::model::saved::Save;
use crate::model::{ExitReason, InputFile, Job, Now, Outcome, Spend, State, TaskId};

pub struct World {
    pub state: State,
    pub now: Now,
    seen: Observed,
}

fn read(file: InputFile, document: Value) -> Save {
    let mut problems = Vec::new();
    let save = Save::read(file, document, &mut problems);
    assert_eq!(problems, []);
    save
}

impl World {
    /// `agents` may be null, for no roster.
    pub fn new(budget: Value, max_parallel: u32, agents: Value, tasks: Value) -> Self {
        let Save::Goal(goal) = read(InputFile::Goal, json!({"title": "Goal", "budget": budget})) else {
            unreachable!()
        };
        let Save::Tasks(tasks) = read(InputFile::Tasks, tasks) else { unreachable!() };
        let agents = agents.is_array().then(|| read(InputFile::Agents, agents));
        let agents = agents.and_then(|save| if let Save::Agents(agents) = save { Some(agents) } else { None });
        let config = read(InputFile::Config, json!({"dispatch_command": "agent", "max_parallel": max_parallel}));
        let seen = Observed { attended: true, ..Observed::default() };
        let mut world = Self { state: State::default(), now: Now::default(), seen };
        world.tx(|tx, _| {
            adopt(tx, Found { goal: *goal, tasks, agents, beat: None });
            edits::take_in(tx, InputFile::Config, &config).unwrap();
        });
        world.tick();
        world
    }

    pub fn tx<T>(&mut self, act: impl FnOnce(&mut Transaction, &Observed) -> T) -> T {
        self.seen.jobs.retain(|job, _| self.state.jobs.contains_key(job));
        act(&mut Transaction::new(&mut self.state, &mut Vec::new(), self.now), &self.seen)
    }

    /// As a person would, who saves the config and approves what that loosens.
    pub fn configure(&mut self, config: Value) {
        self.tx(|tx, _| {
            edits::take_in(tx, InputFile::Config, &read(InputFile::Config, config)).unwrap();
            if !tx.state().pending_edits.is_empty() {
                edits::approve(tx, edits::pending_edits_hash(tx.state()).as_str()).unwrap();
            }
        });
        self.wake();
    }

    pub fn tick(&mut self) {
        self.tx(engine::tick);
    }

    pub fn wake(&mut self) {
        self.tx(engine::advance);
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now.wall = self.now.wall.plus(Duration::from_secs(seconds));
        self.now.awake = self.now.awake.plus(Duration::from_secs(seconds));
        self.wake();
    }

    pub fn job(&self, task: &str) -> &Job {
        self.state.job_of(&task.into()).unwrap_or_else(|| panic!("{task} has no job"))
    }

    pub fn spend(&mut self, task: &str, dollars: f64) {
        let spend = Spend { usd: Some(dollars.into()), ..Spend::default() };
        self.seen.jobs.insert(self.job(task).id.clone(), JobStatus::Alive(spend));
        self.wake();
    }

    pub fn end(&mut self, task: &str, exit_reason: ExitReason) {
        self.end_with(task, Outcome { exit_reason, ..Outcome::default() });
    }

    pub fn end_with(&mut self, task: &str, outcome: Outcome) {
        let job = self.job(task).id.clone();
        let outcome = Outcome { spend: outcome.spend.plus(self.seen.spend(&job)), ..outcome };
        self.seen.jobs.insert(job, JobStatus::Over(Box::new(outcome)));
        self.wake();
    }

    pub fn exit(&mut self, task: &str, code: i32) {
        self.end(task, ExitReason::Exited { code });
    }

    pub fn running(&self) -> Vec<&str> {
        self.state.running_tasks().map(|task| task.id().as_str()).collect()
    }

    pub fn allowance(&self, task: &str) -> f64 {
        self.job(task).allowance.usd.unwrap().into()
    }

    pub fn why(&self, task: &str) -> String {
        engine::why_waiting(&self.state, &self.seen, &self.state.tasks[&TaskId::from(task)], self.now)
            .unwrap()
            .to_string()
    }
}
