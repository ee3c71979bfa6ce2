//! Queues goals, and reads the list of them.

use std::path::PathBuf;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Project;

impl Project {
    /// Runs `aos queue` with these arguments, and returns the id that it prints.
    #[track_caller]
    pub fn queue(&self, arguments: &[&str]) -> String {
        self.aos(&[&["queue"], arguments].concat()).exits(0).stdout.trim().to_owned()
    }

    /// Queues a plan with this title, a budget of an hour and these tasks.
    #[track_caller]
    pub fn queue_plan(&self, title: &str, tasks: &str, flags: &[&str]) -> String {
        let path = self.home().join(format!("{title}.toml"));
        std::fs::write(&path, format!("title = '{title}'\nbudget = {{ max_wall_clock = '1h' }}\n{tasks}")).unwrap();
        self.queue(&[&[path.to_str().unwrap()], flags].concat())
    }

    /// Every goal, as `aos goals --all --json` lists it.
    #[track_caller]
    pub fn goals(&self) -> Vec<Value> {
        self.aos(&["goals", "--all", "--json"]).exits(0).json().as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn listed(&self, id: &str) -> Value {
        self.goals().into_iter().find(|goal| goal["id"] == id).unwrap_or_else(|| panic!("{id} is not listed"))
    }

    /// Appends to the project's log that a schedule has been in force since `time`, as if no heartbeat had run since.
    pub fn backdate_schedule(&self, name: &str, cron: &str, time: &str) {
        let log = self.read(".aos/project/events.ndjson");
        let (seq, prev) = (log.lines().count() + 1, hex::encode(Sha256::digest(log.lines().last().unwrap())));
        let data = json!({"kind": "schedule", "name": name, "change": {"is": "set", "cron": cron, "since": time}});
        let line = json!({"ts": time, "seq": seq, "data": data, "prev": prev});
        self.write(".aos/project/events.ndjson", format!("{log}{line}\n"));
    }

    /// The roots under `goals/`, and those in the archive that were queued.
    pub fn queued_roots(&self) -> Vec<PathBuf> {
        let folders =
            ["goals", "archive"].into_iter().flat_map(|name| std::fs::read_dir(self.root().join(name))).flatten();
        let was_queued = |root: &PathBuf| {
            let log = std::fs::read_to_string(root.join("state/events.ndjson")).unwrap_or_default();
            root.join("state/goal.json").exists()
                && log.lines().next().is_some_and(|first| first.contains("\"queued\":"))
        };
        folders.map(|entry| entry.unwrap().path()).filter(was_queued).collect()
    }
}
