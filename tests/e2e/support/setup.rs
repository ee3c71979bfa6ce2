//! Puts plans, configs, agents and git repositories into a project.

use serde_json::{Value, json};

use super::{Process, Project, Running, eventually};

const CONFIG: &str = "heartbeat/config.json";

impl Project {
    /// A project with `plan.toml` (see `write_plan`), and a config that retries at once. Nothing is applied yet.
    pub fn with_plan(plan: &str) -> Self {
        let project = Self::new();
        project.write_plan(plan).configure(json!({"retry_delay_s": 0}));
        project
    }

    /// Writes `plan.toml`, with a title and a budget of an hour unless `plan` has its own.
    pub fn write_plan(&self, plan: &str) -> &Self {
        let top = || plan.lines().map(str::trim).take_while(|line| !line.starts_with('['));
        let has = |key: &str| top().any(|line| line.starts_with(key));
        let title = if has("title") { "" } else { "title = 'A test'\n" };
        let budget = if has("budget") { "" } else { "budget = { max_wall_clock = '1h' }\n" };
        self.write("plan.toml", format!("{title}{budget}{plan}\n"))
    }

    /// Sets these keys of the config, and keeps the others.
    pub fn configure(&self, settings: Value) -> &Self {
        let mut config = if self.root().join(CONFIG).exists() { self.json(CONFIG) } else { json!({}) };
        config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        self.save(CONFIG, format!("{config:#}\n"))
    }

    /// The settings in `aos.toml`.
    pub fn shared_settings(&self) -> Value {
        toml::from_str(&self.read("aos.toml")).unwrap()
    }

    /// Makes a shell script the agent.
    pub fn agent(&self, script: &str) -> &Self {
        self.configure(json!({"dispatch_command": script}))
    }

    /// Makes the project a git repository, with its present files as the first commit.
    pub fn init_git(&self) -> &Self {
        self.git(&["init", "--quiet", "--initial-branch=main"]);
        self.git(&["config", "user.name", "Test"]);
        self.git(&["config", "user.email", "test@example.com"]);
        self.write(".gitignore", ".aos/\n").commit_all()
    }

    pub fn commit_all(&self) -> &Self {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Save"]);
        self
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        Running::start(self.program("git").args(arguments)).finish().exits(0).stdout
    }

    /// Waits until a job has reached `barrier NAME`, and returns the shell that ran it.
    #[track_caller]
    pub fn await_barrier(&self, name: &str) -> Process {
        self.await_barrier_times(name, 1)
    }

    /// Waits until `barrier NAME` has been reached `count` times, and returns the last shell that ran it.
    #[track_caller]
    pub fn await_barrier_times(&self, name: &str, count: usize) -> Process {
        eventually(&format!("`barrier {name}` is reached {count} time(s)"), || {
            let reached = std::fs::read_to_string(self.home().join(format!("{name}.reached"))).ok()?;
            reached.lines().nth(count - 1)?.parse().ok().map(Process)
        })
    }

    /// Lets every job pass `barrier NAME`, now and later.
    pub fn open_barrier(&self, name: &str) -> &Self {
        std::fs::write(self.home().join(format!("{name}.open")), "").unwrap();
        self
    }
}
