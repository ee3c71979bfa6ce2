//! Rate limits, outages and missing logins put a runtime on cooldown, and cost no attempt.

use serde_json::json;

use crate::support::Project;

fn limit_event(status: &str) -> String {
    format!(
        r#"printf '{{"type":"rate_limit_event","rate_limit_info":{{"status":"{status}","resetsAt":%s}}}}\n' $(($(date +%s) + 7200))"#
    )
}

#[test]
fn a_cooldown_lasts_across_restarts_while_other_work_goes_on() {
    let plan = "[agents.one]\nruntime = 'claude'\n[agents.two]\ncommand = 'true'\n\
        [tasks.a]\nassignee = 'one'\nmax_attempts = 1\n[tasks.b]\nassignee = 'two'\ndepends_on = ['c']\n[tasks.c]\ncommand = 'barrier c'";
    let project = Project::with_plan(plan);
    project.fake(
        "claude",
        &format!("begin; if [ $call = 1 ]; then {}; refuse 429 'Limit hit'; fi; finish 0.1", limit_event("rejected")),
    );
    let heartbeat = project.start_plan();
    project.await_event("runtime_held");
    project.open_barrier("c").await_task("b", "done");
    heartbeat.kill();

    project.aos(&["tick"]).exits(0);
    project
        .aos(&["status"])
        .exits(0)
        .says("Cooldown")
        .says("claude has reached a rate limit (Limit hit), and is on cooldown until");
    assert_eq!((project.calls("claude").len(), &project.task("a")["attempts"]), (1, &json!(0)));
    assert_eq!(project.aos(&["status", "--json"]).json()["overview"]["holds"][0]["agents"], json!(["one"]));
    project.aos(&["resume"]).exits(0);
    project.run().exits(0).says("claude  on cooldown once, for ").says(", caused by a rate limit");
    assert!(project.calls("claude")[1].contains("--resume session-1"));
}

#[test]
fn an_allowed_event_or_the_same_words_in_a_tools_output_start_no_cooldown() {
    let quoted = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"}}).to_string();
    let result = json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": format!("hit your limit 429 {quoted}")}]}});
    let project = Project::with_plan("[tasks.a]\nmax_attempts = 1");
    project.configure(json!({"runtime": "claude"}));
    project
        .fake("claude", &format!("begin; {}; printf '%s\\n' '{result}'; exit 1", limit_event("allowed")))
        .run_plan()
        .exits(3);
    assert_eq!((project.failures_of("a"), project.events_of("runtime_held").len()), (vec!["exit".into()], 0));
}

#[test]
fn a_missing_program_login_or_credit_asks_a_person_once_and_keeps_every_attempt() {
    for (script, words) in [
        (None, "claude cannot run"),
        (Some("begin; refuse 401 'Invalid API key'"), "claude is not logged in (Invalid API key)"),
        (Some("begin; refuse 400 'Credit balance is too low'"), "claude is out of credit"),
    ] {
        let project =
            Project::with_plan("[tasks.a]\nscope = ['a']\n[tasks.b]\nscope = ['b']\n[tasks.c]\nscope = ['c']");
        project.configure(json!({"runtime": "claude", "notify_command": "echo \"$AOS_NOTICE_TEXT\" >>\"$HOME/told\""}));
        script.map(|script| project.fake("claude", script));
        project.run_plan().exits(3).says(words).says("aos resume").says("no cost reported");
        project.run().exits(3);
        assert!(project.await_lines("told", 1)[0].contains(words));
        assert_eq!((project.events_of("runtime_held").len(), project.events_of("notified").len()), (1, 1));
        assert!(project.tasks().iter().all(|task| task["attempts"] == 0));

        project.fake("claude", "begin; finish 0.1").aos(&["resume"]).exits(0);
        project.run().exits(0);
    }
}

#[test]
fn the_fallback_is_allowed_no_more_than_the_agent_that_it_stands_in_for() {
    let project = Project::with_plan("[agents.one]\nruntime = 'claude'\naccess = 'read'\nnetwork = false\n[tasks.a]");
    project.configure(json!({"fallback": "codex"})).fake("codex", "true").run_plan().exits(0);
    let call = &project.calls("codex")[0];
    assert!(call.contains("--sandbox read-only") && call.contains("network_access=false"), "{call}");
}

#[test]
fn a_program_that_goes_missing_does_not_lose_the_session() {
    let project = Project::with_plan("[tasks.a]\nmax_attempts = 1");
    let script = "case $call in 1) begin; refuse 529 Overloaded ;; 2) exit 127 ;; esac; begin; finish 0.1";
    project.configure(json!({"runtime": "claude"})).fake("claude", script);
    project.run_plan().exits(3).says("claude cannot run");
    project.aos(&["resume"]).exits(0);
    project.run().exits(0);
    assert!(project.calls("claude")[2].contains("--resume session-1"));
}
