//! A task's cap, a subscription's reserve and the cost of `aos plan`, through the real commands.

use serde_json::json;

use super::{SPENDS_FOR_EVER, with_claude};
use crate::support::{Project, wait_until};

#[test]
fn a_task_at_the_cap_from_defaults_waits_while_the_next_runs_and_goes_on_once_it_is_raised() {
    let script = format!("if [ $call = 1 ]; then {SPENDS_FOR_EVER}; fi; begin; finish 0.1");
    let project = with_claude("budget = { max_usd = 10 }\n[defaults]\nmax_usd = 1\n[tasks.a]\n[tasks.b]", &script);
    project.configure(json!({"prices": {"small": {"input": 600, "output": 0}}}));
    project
        .run_plan()
        .exits(3)
        .says("a has reached its own dollar cap ($1.20 of $1.00)")
        .says("aos budget --max-usd 3 a");
    assert_eq!(project.summary(), "a: ready, b: done");
    project.aos(&["show", "a"]).says("Dollar cap").says("about $1.20");
    project.aos(&["claim", "a"]).exits(1).says("its own dollar cap");
    project.aos(&["budget", "nobody", "--max-usd", "3"]).exits(1).says("nobody");
    project.aos(&["budget", "a", "--max-usd", "3"]).exits(0).says("about $1.20 of $3.00");
    // The plan has not changed, so it does not take the higher cap back.
    project.run_plan().exits(0);
    assert!(project.calls("claude")[2].contains("--max-budget-usd 1.8 --resume session-1"));
}

#[test]
fn an_agent_may_lower_its_tasks_cap_and_not_raise_it() {
    for (cap, is_held) in [(1, false), (9, true)] {
        let project = Project::with_plan("[tasks.a]\nmax_usd = 2");
        project.agent("barrier work");
        let heartbeat = project.start_plan();
        project.await_barrier("work");
        wait_until("the file shows the start", || project.task("a")["status"] == "running");
        let edited = project.read(".aos/state/tasks.json").replace("\"max_usd\": 2", &format!("\"max_usd\": {cap}"));
        project.write(".aos/state/tasks.json", edited);
        project.await_event(if is_held { "edit_held" } else { "task_edited" });
        project.aos(&["budget", "a"]).says(if is_held { "cap $2.00" } else { "cap $1.00" });
        project.open_barrier("work");
        heartbeat.finish();
    }
}

#[test]
fn an_unknown_model_is_stopped_at_the_cap_and_its_remedy_is_told_once() {
    let project = with_claude("budget = { max_usd = 0.025 }\n[tasks.a]", SPENDS_FOR_EVER);
    project.run_plan().exits(3).says("about $0.03 of").says(r#""prices": {"small": {"input""#);
    project.fake("claude", "begin; spend m; finish -2").aos(&["budget", "--max-usd", "1"]).exits(0);
    project.run().exits(0).says("about $0.04 of $1.00");
    project.aos(&["logs", "a"]).says("its cost of -2 dollars is refused");
    assert_eq!(project.events_of("notice").len(), 1);
}

#[test]
fn a_subscription_shows_in_mid_run_and_is_left_alone_at_its_reserve() {
    let script = r#"
        used() {
            printf '{"type":"rate_limit_event","rate_limit_info":{"status":"allowed","unifiedWindows":'
            printf '{"five_hour":{"utilization":%s,"resetsAt":%s}}}}\n' "$1" $(($(date +%s) + 7200))
        }
        begin; if [ $call = 1 ]; then used 0.42; barrier low; used 0.8; sleep 600; fi; finish 0.1"#;
    let project = with_claude("[tasks.a]\nmax_attempts = 1", script);
    project.configure(json!({"subscription_reserve_percent": 25}));
    let heartbeat = project.start_plan();
    wait_until("the window shows", || project.aos(&["status"]).stdout.contains("claude: 42% of its 5-hour window"));
    project.open_barrier("low").await_event("runtime_held");
    project.aos(&["budget"]).says("80% of its 5-hour window").says("aos stops at 75%");
    project.configure(json!({"subscription_reserve_percent": 10}));
    heartbeat.finish().exits(0);
    assert!(project.calls("claude")[1].contains("--resume session-1"));
}

/// Its first `aos plan` has failed after spending $0.25, and its second has written the plan for $0.50.
fn planned_twice() -> Project {
    let project = Project::new();
    let answer = "printf '```toml\\n[tasks.make]\\ncommand = \"true\"\\nmax_usd = 1\\n```\\n'";
    project.aos(&["init", "--agent-command", "aos progress --usd 0.25"]).exits(0);
    project.aos(&["plan", "Make it", "--planning-usd", "0.2"]).exits(1);
    project
        .agent(&format!("aos progress --usd 0.5; {answer}"))
        .aos(&["plan", "Make it"])
        .exits(0)
        .says("counts toward");
    project
}

#[test]
fn what_aos_plan_spent_counts_toward_the_goal_that_follows_and_no_later_one() {
    let project = planned_twice();
    project.run_plan().exits(0).says("$0.75 of $5.00");
    project.aos(&["events"]).says("writing the plan counts toward the budget: $0.50");
    project.aos(&["plan", "More", "-o", "more.toml"]).exits(0);
    project.aos(&["status"]).says("the next plan that is applied is charged for `aos plan` ($0.50)");
    project.aos(&["apply", "more.toml", "--fresh"]).exits(0);
    assert_eq!(project.goal()["budget"]["spent_usd"], 0.5);
}

#[test]
#[cfg(target_os = "linux")]
fn whichever_step_apply_dies_at_the_planning_is_charged_once() {
    for step in 1.. {
        let project = planned_twice();
        if let Some(uncut) = project.run_unless_cut_at(step, &["apply", "plan.toml"]) {
            uncut.exits(0);
            return assert!(step > 5, "only {step} steps were found");
        }
        project.run_plan().exits(0);
        assert_eq!(project.goal()["budget"]["spent_usd"], 0.75, "after a crash at step {step}");
    }
}
