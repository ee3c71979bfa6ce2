//! Budgets stop work, in the middle of an attempt too.

use serde_json::json;

use crate::support::Project;

/// Spends a dollar and 1,000 tokens on each call to its model, for as long as it is allowed to.
const SPENDER: &str = r#"
    barrier spend
    n=0
    while [ ! -e enough ]; do
        n=$((n + 1)); echo call >> calls-$AOS_TASK_ID
        aos progress --usd $n --tokens ${n}000 || exit
    done"#;

fn calls(project: &Project, tasks: &[&str]) -> usize {
    tasks.iter().map(|task| project.lines(&format!("calls-{task}")).len()).sum()
}

#[test]
fn a_dollar_or_token_limit_stops_an_agent_at_no_cost_in_attempts_and_a_higher_one_goes_on() {
    for (limit, raise) in [("max_usd = 5", "--max-usd"), ("max_tokens = 5000, max_ticks = 100", "--max-tokens")] {
        let project = Project::with_plan(&format!("budget = {{ {limit} }}\n[tasks.work]"));
        project.agent(SPENDER).open_barrier("spend").run_plan().exits(3).says("budget is spent").says(raise);
        assert_eq!(calls(&project, &["work"]), 5);
        assert_eq!(project.await_event("budget_exceeded")["type"], "budget.exceeded");
        let (budget, task) = (project.goal()["budget"].take(), project.task("work"));
        assert_eq!(json!([budget["spent_usd"], budget["spent_tokens"], task["attempts"]]), json!([5.0, 5000, 0]));

        project.write("enough", "").aos(&["budget", raise, "9000"]).exits(0);
        assert_eq!(project.goal()["status"], "active");
        project.run().exits(0);
    }
}

#[test]
fn with_the_heartbeat_down_each_agent_stops_at_its_allowance() {
    let project = Project::with_plan("budget = { max_usd = 10 }\n[tasks.a]\n[tasks.b]");
    let heartbeat = project.agent(SPENDER).start_plan();
    project.await_barrier_times("spend", 2);
    heartbeat.kill();
    project.open_barrier("spend");
    ["a", "b"].iter().for_each(|task| project.supervisor_of(task).await_end());
    assert_eq!([calls(&project, &["a"]), calls(&project, &["b"])], [5, 5]);
    project.aos(&["status"]).says("$10.00 of $10.00");

    project.run().exits(3).says("dollar budget is spent");
    assert_eq!(project.starts().len(), 2);
}

#[test]
fn failed_and_lost_attempts_count_toward_the_spend() {
    let project = Project::with_plan(
        "budget = { max_usd = 10 }
        [tasks.work]\ncommand = 'aos progress --usd 1; aos progress --usd 1.5; case $AOS_ATTEMPT in 1) false;; 2) kill -9 $PPID;; esac'",
    );
    project.run_plan().exits(0).says("$4.50 of $10.00");
    assert_eq!(project.failures_of("work"), ["exit", "lost"]);
}

#[test]
fn lowering_a_limit_stops_the_attempt_under_way() {
    let project =
        Project::with_plan("budget = { max_usd = 10 }\n[tasks.work]\ncommand = 'aos progress --usd 3; barrier work'");
    let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    let shell = project.await_barrier("work");
    project.aos(&["budget", "--max-usd", "2"]).exits(0).says("$3.00 of $2.00");
    heartbeat.finish().exits(3);
    assert!(!shell.is_alive());
}

#[test]
fn a_cost_that_nobody_reported_is_unknown_and_never_zero() {
    let project = Project::with_plan("budget = { max_usd = 10 }\n[tasks.work]");
    project.agent("true").run_plan().exits(0).says("cost unknown").never_says("$0");
    project.aos(&["show", "work"]).never_says("$0");
    assert!(project.aos(&["budget", "--json"]).json()["budget"][0]["used"].is_null());
}

#[test]
fn the_time_limit_stops_work_with_a_heartbeat_or_without() {
    for start in ["run", "tick"] {
        let project = Project::with_plan("budget = { max_wall_clock = '2s' }\n[tasks.work]\ncommand = 'barrier work'");
        let _heartbeat = project.apply().start(&[start]);
        project.supervisor_of("work").await_end();
        project.aos(&["stop"]).exits(0);
        project.run().exits(3).says("time budget is spent").says("aos budget --max-wall-clock");
        assert_eq!(project.task("work")["attempts"], 0);

        project.open_barrier("work").aos(&["budget", "--max-wall-clock", "1h"]).exits(0);
        project.run().exits(0);
    }
}

/// Seconds and ticks.
#[cfg(target_os = "linux")]
fn time_used(project: &Project) -> [f64; 2] {
    let meters = &project.aos(&["budget", "--json"]).exits(0).json()["budget"];
    ["max_wall_clock_s", "max_ticks"].map(|limit| {
        meters.as_array().unwrap().iter().find(|meter| meter["limit"] == limit).unwrap()["used"].as_f64().unwrap()
    })
}

#[test]
#[cfg(target_os = "linux")]
fn a_gate_that_waits_over_a_weekend_uses_none_of_an_eight_hour_budget() {
    let project = Project::with_plan(
        "budget = { max_wall_clock = '8h', max_ticks = 480 }
        [tasks.build]\ncommand = 'true'\n[tasks.deploy]\ncommand = 'true'\ndepends_on = ['build']\napproval = 'before'",
    );
    let heartbeat = project.start_with_faults(&["run", "plan.toml"]);
    let before = time_used(project.await_goal("blocked"));
    project.let_time_pass(64 * 3600);
    // The heartbeat sleeps by the kernel's clock, so something must wake it to see the time.
    project.start_with_faults(&["note", "Monday"]).finish().exits(0);
    project.await_event("heartbeat_dead");
    assert_eq!(time_used(&project), before);

    project.start_with_faults(&["approve", "deploy", "--yes"]).finish().exits(0);
    heartbeat.finish().exits(0);
}

#[test]
#[cfg(target_os = "linux")]
fn time_stands_still_while_the_goal_is_paused_or_nothing_is_alive() {
    let exposed = |project: &Project, arguments: &[&str]| project.start_with_faults(arguments).finish();
    let project = Project::with_plan(
        "budget = { max_wall_clock = '1h', max_ticks = 9 }\n[tasks.a]\ncommand = 'true'\n[tasks.b]\ncommand = 'true'\ndepends_on = ['a']",
    );
    exposed(project.apply(), &["tick"]).exits(0);
    project.supervisor_of("a").await_end();
    project.let_time_pass(2 * 3600);
    exposed(&project, &["status"]).never_says("2h of 1h").never_says("budget is spent");
    exposed(&project, &["pause"]).exits(0);
    let before = time_used(&project);

    let heartbeat = project.start_with_faults(&["run"]);
    heartbeat.await_output("paused");
    project.let_time_pass(4 * 3600);
    assert_eq!(time_used(&project), before);
    exposed(&project, &["resume"]).exits(0);
    heartbeat.finish().exits(0);
}
