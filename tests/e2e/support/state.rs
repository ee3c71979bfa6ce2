//! Reads and edits a root's files, as a person or another tool would.

use serde_json::Value;

use super::{Process, Project, eventually, wait_until};

impl Project {
    /// A file of the root, such as `state/goal.json`. Null if it is missing or does not parse.
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.root().join(name)).unwrap_or_default()).unwrap_or_default()
    }

    /// Replaces a file of the root by a rename, as most editors do.
    pub fn save(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let (path, draft) = (self.root().join(name), self.home().join("draft"));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, bytes).unwrap();
        std::fs::rename(draft, path).unwrap();
        self
    }

    /// Opens a JSON file of the root, changes it and saves it.
    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) -> &Self {
        let mut document = self.json(name);
        change(&mut document);
        self.save(name, format!("{document:#}\n"))
    }

    pub fn edit_task(&self, id: &str, change: impl FnOnce(&mut Value)) -> &Self {
        self.edit("state/tasks.json", |file| {
            change(file.as_array_mut().unwrap().iter_mut().find(|task| task["id"] == id).unwrap());
        })
    }

    pub fn goal(&self) -> Value {
        self.json("state/goal.json")
    }

    pub fn tasks(&self) -> Vec<Value> {
        self.json("state/tasks.json").as_array().cloned().unwrap_or_default()
    }

    /// The task's record in `tasks.json`, or null. The file may be behind the log while a heartbeat runs.
    pub fn task(&self, id: &str) -> Value {
        self.tasks().into_iter().find(|task| task["id"] == id).unwrap_or_default()
    }

    /// Each task with its status, as in `build: done, deploy: ready`.
    pub fn summary(&self) -> String {
        let entry = |task: &Value| format!("{}: {}", task["id"].as_str().unwrap(), task["status"].as_str().unwrap());
        self.tasks().iter().map(entry).collect::<Vec<_>>().join(", ")
    }

    #[track_caller]
    pub fn await_task(&self, id: &str, status: &str) -> &Self {
        wait_until(&format!("task {id} is {status}"), || self.task(id)["status"] == status);
        self
    }

    #[track_caller]
    pub fn await_goal(&self, status: &str) -> &Self {
        wait_until(&format!("the goal is {status}"), || self.goal()["status"] == status);
        self
    }

    /// Waits for the first event with this `data.kind`.
    #[track_caller]
    pub fn await_event(&self, kind: &str) -> Value {
        eventually(&format!("the log has a {kind} event"), || self.events_of(kind).into_iter().next())
    }

    /// Waits until `count` more ticks have run.
    #[track_caller]
    pub fn await_ticks(&self, count: usize) -> &Self {
        let wanted = self.events_of("tick").len() + count;
        wait_until(&format!("{count} more ticks have run"), || self.events_of("tick").len() >= wanted);
        self
    }

    /// The ids of the jobs that the log has started for a task, oldest first.
    pub fn jobs_of(&self, task: &str) -> Vec<String> {
        let events = self.events().into_iter().filter(|event| event["task_id"] == task);
        events.filter_map(|event| Some(event["data"]["job"]["id"].as_str()?.to_owned())).collect()
    }

    /// The supervisor of a task's latest job, once it has claimed it.
    #[track_caller]
    pub fn supervisor_of(&self, task: &str) -> Process {
        eventually(&format!("a supervisor has claimed the job of {task}"), || self.claimant(self.jobs_of(task).last()?))
    }

    pub fn claimant(&self, job: &str) -> Option<Process> {
        let record = std::fs::read_to_string(self.root().join(format!("run/jobs/{job}.job"))).ok()?;
        let mut entries = record.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries.find_map(|entry| Some(Process(entry["claim"]["supervisor"].as_u64()? as u32)))
    }

    /// Why each attempt at a task failed, oldest first: `exit`, `check`, `timeout`, `stall`, `lost` or `rejected`.
    pub fn failures_of(&self, task: &str) -> Vec<String> {
        let failures = self.events_of("task_failed").into_iter().filter(|event| event["task_id"] == task);
        failures.map(|event| event["data"]["failure"]["cause"].as_str().unwrap().to_owned()).collect()
    }

    /// The tasks in the order in which their attempts started.
    pub fn starts(&self) -> Vec<String> {
        self.events_of("task_started").iter().map(|event| event["task_id"].as_str().unwrap().to_owned()).collect()
    }

    pub fn log(&self) -> Vec<u8> {
        std::fs::read(self.root().join("state/events.ndjson")).unwrap()
    }

    /// Every line of the log is whole, and `seq` counts up from 1 with no gap or repeat.
    #[track_caller]
    pub fn assert_log_is_whole(&self) {
        let lines = self.log().split_inclusive(|byte| *byte == b'\n').count() as u64;
        let numbers: Vec<u64> = self.events().iter().map(|event| event["seq"].as_u64().unwrap()).collect();
        assert_eq!(numbers, (1..=lines).collect::<Vec<_>>());
    }
}
