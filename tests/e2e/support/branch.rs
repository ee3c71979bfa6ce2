//! Projects that work in worktrees, and the contents of their branches.

use serde_json::json;

use super::{Project, wait_until};

impl Project {
    /// A repository whose first commit has `files`. Each task's agent runs the script in the task's `description`.
    pub fn in_worktrees(plan: &str, files: &[(&str, &str)]) -> Self {
        let project = Self::with_plan(plan);
        for (name, text) in files {
            project.write(name, text);
        }
        project.use_worktrees().init_git();
        project
    }

    pub fn use_worktrees(&self) -> &Self {
        let script = r#"cp "$AOS_TASK_PROMPT_FILE" "$HOME/$AOS_TASK_ID.$AOS_ATTEMPT" 2>/dev/null
            eval "$(sed -n '3,/^## The goal/p' "$AOS_TASK_PROMPT_FILE" | sed '$d')""#;
        self.agent(script).configure(json!({"workspace": "worktree", "max_parallel": 3}))
    }

    pub fn branch(&self) -> String {
        format!("aos/{}", self.events_of("goal_created")[0]["data"]["id"].as_str().unwrap())
    }

    pub fn work_branch(&self, task: &str) -> String {
        format!("{}/{task}", self.branch().replace("aos/", "aos-work/"))
    }

    #[track_caller]
    pub fn commit_of(&self, name: &str) -> String {
        self.git(&["rev-parse", name]).trim().to_owned()
    }

    #[track_caller]
    pub fn on_branch(&self, file: &str) -> String {
        self.git(&["show", &format!("{}:{file}", self.branch())])
    }

    pub fn files_on_branch(&self) -> Vec<String> {
        self.git(&["ls-tree", "-r", "--name-only", &self.branch()]).lines().map(String::from).collect()
    }

    /// The subjects of the commits that the branch has gained, oldest first.
    pub fn merged(&self) -> Vec<String> {
        self.git(&["log", "--reverse", "--format=%s", &format!("HEAD..{}", self.branch())])
            .lines()
            .map(String::from)
            .collect()
    }

    #[track_caller]
    pub fn await_merge(&self, task: &str) -> &Self {
        wait_until("the task is merged", || self.events_of("merged").iter().any(|event| event["task_id"] == task));
        self
    }

    /// How often the task was sent back to resolve a conflict.
    pub fn conflicts_of(&self, task: &str) -> usize {
        let releases = self.events_of("task_released");
        releases.iter().filter(|event| event["task_id"] == task && event["data"]["reason"] == "conflict").count()
    }

    /// The number of worktrees of aos that git lists.
    pub fn worktrees(&self) -> usize {
        self.git(&["worktree", "list"]).lines().filter(|line| line.contains("/aos/worktrees/")).count()
    }

    pub fn branches(&self) -> Vec<String> {
        self.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads"]).lines().map(String::from).collect()
    }

    /// A file that a job wrote in the home folder, such as the prompt `TASK.ATTEMPT`. Empty if there is none.
    pub fn read_home(&self, name: &str) -> String {
        std::fs::read_to_string(self.home().join(name)).unwrap_or_default()
    }
}
