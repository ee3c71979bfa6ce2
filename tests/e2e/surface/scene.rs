//! A goal that stands still with something in every list, so that each document shows its fields.

use serde_json::{Value, json};

use crate::support::{Project, Running, wait_until};

const PLAN: &str = r#"
budget = { max_usd = 20, max_tokens = 9000000, max_wall_clock = "1h", max_ticks = 1000 }
description = "Coupons"
checks = ["test -f cart"]
[agents]
one = { capabilities = ["rust"] }
two = {}
me = { guest = true }
[tasks]
cart = { description = "Totals", checks = ["true"], scope = ["cart", "test_cart.py"], capabilities = ["rust"] }
busy = { depends_on = ["cart"], scope = ["busy"] }
earlier = { done = true }
fails = { command = "echo half >half; echo no; false", max_attempts = 1 }
store = { kind = "decision", title = "Which store?" }
colour = { kind = "decision", title = "Which colour?", recommended = "Green" }
deploy = { command = "true", depends_on = ["cart"], approval = "before" }
docs = { command = "echo docs >docs", depends_on = ["cart"], approval = "after", scope = ["docs"] }
later = { hold = "Not yet" }
mine = { assignee = "me", checks = ["echo no; false"], scope = ["mine"] }
"#;
const CLAUDE: &str = r#"begin; spend one
case $AOS_TASK_ID in
cart) echo work >cart; sed -i.x s/3/4/ test_cart.py; rm -f *.x; echo log >"$AOS_ARTIFACTS/log"; aos note 'In cents' ;;
busy)
    echo '{"type":"assistant","message":{"id":"two","content":[{"type":"tool_use","id":"a","name":"Read","input":{}}]}}'
    barrier busy ;;
limited)
    printf '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%s}}\n' $(($(date +%s) + 7200))
    refuse 429 'Limit hit' ;;
esac
finish 0.25"#;
const REVIEWER: &str = r#"if [ $AOS_ATTEMPT = 1 ]
then echo '{"verdict": "reject", "findings": [{"severity": "major", "place": "cart:1", "problem": "Off", "reproduce": "0"}]}'
else echo '{"verdict": "approve", "findings": []}'; fi"#;

pub struct Scene {
    _heartbeat: Running,
    pub project: Project,
}

impl Scene {
    pub fn new() -> Self {
        let project = Project::with_plan(PLAN);
        project.write("test_cart.py", "def test_total():\n    assert total() == 3\n").init_git();
        project.fake("claude", CLAUDE).configure(json!({
            "runtime": "claude", "workspace": "worktree", "max_parallel": 4, "review": [{"command": REVIEWER}],
            "notify_command": "grep 'your approval' >>$HOME/notices || true", "a_key_that_draws_a_warning": true,
        }));
        let heartbeat = project.start_plan();
        project.await_barrier("busy");
        project.await_task("docs", "needs_review").await_task("fails", "failed");
        for command in ["answer store SQLite", "note --pin Cents", "add limited --scope limited"] {
            project.aos(&command.split(' ').collect::<Vec<_>>()).exits(0);
        }
        project.await_event("runtime_held");

        let call = json!({"id": "a", "model": "small", "usage": {"input_tokens": 9}});
        let line = json!({"timestamp": "2020-01-01T00:00:00Z", "message": call});
        project.at_home(".claude/projects/p/s.jsonl", &format!("{line}\n"));
        project.hook("s", "PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "ls"}}));
        project.hook("s", "PermissionRequest", json!({"agent_id": "a", "agent_type": "Explore"}));

        let scene = Self { _heartbeat: heartbeat, project };
        wait_until("one job runs, and has reported", || {
            let running = &scene.json("status")["overview"]["running"];
            running[1].is_null() && running[0]["activity"].is_string() && running[0]["spend"]["tokens"].is_number()
        });
        scene
    }

    #[track_caller]
    pub fn json(&self, command: &str) -> Value {
        self.project.aos(&command.split(' ').chain(["--json"]).collect::<Vec<_>>()).json()
    }
}
