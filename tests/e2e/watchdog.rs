//! The hook inside an attempt: it stops a loop, and denies a write outside the scope.

use serde_json::{Value, json};

use crate::support::Project;

/// What a fake for Claude Code uses to call the hook. Each answer is a line of `$HOME/answers`.
const CALLS: &str = r#"
tell() { printf '{"session_id":"s%s","cwd":"%s","tool_use_id":"t%s",%s}' "$call" "$PWD" "$n" "$1" | aos hook >>"$HOME/answers"; }
run() { n=$((n + 1)); tell '"tool_name":"Bash","tool_input":{"command":"'"$1"'"},'"$2"; }
fails() { run "$1" '"hook_event_name":"PostToolUseFailure","error":"'"${2:-Exit code 1}"'"'; }
passes() { run "$1" '"hook_event_name":"PostToolUse"'; }
did() { n=$((n + 1)); tell '"hook_event_name":"PostToolUse","tool_name":"'"$1"'"'; }
write() { n=$((n + 1)); tell '"hook_event_name":"PreToolUse","tool_name":"Write","tool_input":{"file_path":"'"$1"'"}'; }
begin
"#;

fn claude(task: &str, script: &str) -> Project {
    let project = Project::with_plan(&format!("[tasks.work]\n{task}"));
    project.configure(json!({"runtime": "claude"})).fake("claude", &format!("{CALLS}{script}\nfinish 0.01"));
    project
}

fn answers(project: &Project) -> Vec<Value> {
    let text = std::fs::read_to_string(project.home().join("answers")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_loop_is_stopped_and_the_retry_gets_the_blocker_report() {
    let script = r"[ $call = 2 ] || { for _ in 1 2 3 4 5; do fails 'npm test' 'Exit code 1\nno such module'; did Read; done; barrier on; }";
    let project = claude("", script);
    project.run_plan().exits(0);
    let retry = project.prompt("claude", 2);
    assert!(retry.contains("the agent was stopped in a loop: `npm test` failed 5 times"), "{retry}");
    assert!(
        retry.contains("with nothing changed in between. Its last error:\n    Exit code 1\n    no such module\n"),
        "{retry}"
    );
    assert!(project.calls("claude")[0].contains(r#""command":"aos","args":["hook"]"#));
    let log = std::fs::read_to_string(project.monitor_log()).unwrap();
    assert!(log.contains(r#""task":"work""#) && !log.contains("no such module") && !log.contains("npm test"));
}

#[test]
fn an_agent_that_exits_at_once_has_still_failed_even_with_no_monitor_log_to_write() {
    let project = claude("max_attempts = 1", "fails make; fails lint; fails make; fails lint; fails make");
    project.configure(json!({"watchdog": {"max_repeats": 3}}));
    std::fs::write(project.home().join(".local"), "").unwrap();
    project.run_plan().exits(3).says("`make` failed 3 times");
    project.aos(&["show", "work"]).says("Trying that again will not help");
}

#[test]
fn ordinary_work_is_no_loop() {
    let script = r#"
for i in $(seq 14); do fails 'npm test' "$i failed"; did Edit; done
for i in 1 2 3; do fails flaky; fails flaky; fails flaky; fails flaky; passes flaky; done
for i in 1 2 3 4; do fails twice; n=$((n - 1)); fails twice; done
for i in 1 2 3 4 5; do run shared '"hook_event_name":"PostToolUseFailure","agent_id":"a'$i'"'; done
for i in 1 2 3 4 5; do run slow '"hook_event_name":"PostToolUseFailure","is_interrupt":true'; done"#;
    let project = claude("max_attempts = 1", script);
    project.run_plan().exits(0);
    assert!(answers(&project).is_empty());
}

#[test]
fn the_same_error_after_every_change_is_a_loop_too_and_an_agent_cannot_lift_the_limit() {
    let script = r#"echo '{"runtime": "claude", "watchdog": {"max_same_errors": 0}}' >"$AOS_ROOT/heartbeat/config.json"
for _ in $(seq 12); do did Edit; fails 'npm test'; done"#;
    let project = claude("max_attempts = 1", script);
    project.run_plan().exits(3).says("`npm test` failed 12 times");
    project.aos(&["status"]).says("aos approve --edits");
    project.aos(&["logs", "work"]).says("whatever was changed in between");
}

#[test]
fn a_limit_can_be_turned_off_and_a_senseless_one_is_refused() {
    let project = claude("max_attempts = 1", "for _ in 1 2 3 4 5 6; do fails make; done");
    project.configure(json!({"watchdog": {"max_repeats": 1}}));
    project.run_plan().exits(1).says("from 2 to 100, or 0");
    project.configure(json!({"watchdog": {"max_repeats": 0}})).run_plan().exits(0);
}

#[test]
fn it_counts_in_the_temporary_folder_where_the_job_s_own_is_closed_to_it() {
    let script =
        r#"export TMPDIR=$HOME; mkdir "$AOS_ROOT/run/jobs/$AOS_JOB.tries"; for _ in 1 2 3 4 5; do fails make; done"#;
    claude("max_attempts = 1", script).run_plan().exits(3).says("`make` failed 5 times");
}

#[test]
fn a_write_outside_the_scope_is_denied_by_whichever_path_it_goes() {
    let script = r#"mkdir -p src; ln -s .. src/up; ln -s ../new.txt src/dangling; ln -s src door
for file in src/new/a.js door/b.js "$AOS_ARTIFACTS/notes.md" "$HOME/scratch"; do write "$file"; done
for file in "$PWD/README.md" src/../a.txt src/up/b.txt src/dangling src/vendor/c.js srcs/d.js; do write "$file"; done
tell '"hook_event_name":"PreToolUse","tool_name":"Read","tool_input":{"file_path":"README.md"}'
tell '"hook_event_name":"PreToolUse","tool_name":"NotebookEdit","tool_input":{"notebook_path":"e.ipynb","new_source":"\ud800"}'
rm src/up src/dangling door"#;
    let project = claude("scope = ['src/**', '!src/vendor']", script);
    project.run_plan().exits(0);
    let denied = answers(&project).into_iter().map(|answer| {
        let decision = &answer["hookSpecificOutput"];
        assert_eq!((&decision["permissionDecision"], &answer["continue"]), (&json!("deny"), &Value::Null));
        decision["permissionDecisionReason"].as_str().unwrap().split(' ').nth(1).unwrap().to_owned()
    });
    let expected = ["README.md", "a.txt", "b.txt", "new.txt", "src/vendor/c.js", "srcs/d.js", "e.ipynb"];
    assert_eq!(denied.collect::<Vec<_>>(), expected);
}

#[test]
fn insisting_on_a_denied_write_is_a_loop() {
    let project = claude("max_attempts = 1\nscope = ['src']", "for _ in 1 2 3 4 5; do write README.md; done");
    project.run_plan().exits(3).says("`Write README.md` failed 5 times");
}
