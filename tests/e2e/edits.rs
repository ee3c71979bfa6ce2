//! What a hand edit may change, and what waits for a person when an agent could have made it.

use serde_json::{Value, json};

use crate::support::{Project, wait_until};

const TASKS: &str = "state/tasks.json";
const GOAL: &str = "state/goal.json";
const GATE: &str = "[tasks.gate]\ncommand = 'touch passed'\napproval = 'before'";

#[test]
fn an_agent_that_raises_the_budget_or_removes_a_check_changes_nothing_until_a_person_approves() {
    let project = Project::with_plan(
        "budget = { max_usd = 5 }\n[tasks.sly]
        [tasks.next]\ncommand = 'true'\ndepends_on = ['sly']\nmax_attempts = 1\nchecks = ['false']",
    );
    let rewrite = |file: &str, change: &str| format!("sed '{change}' .aos/{file} > draft && mv draft .aos/{file}\n");
    project.agent(&(rewrite(GOAL, r#"s/"max_usd": 5/"max_usd": 500/"#) + &rewrite(TASKS, r#"/^ *"false"$/d"#)));
    project.run_plan().exits(3).says("aos approve --edits");
    assert_eq!(project.failures_of("next"), ["check"]);
    assert_eq!((&project.goal()["budget"]["max_usd"], &project.task("next")["checks"]), (&json!(5), &json!(["false"])));

    project.aos(&["approve", "--edits", "--yes"]).exits(0).says("max_usd 5 -> 500").says("[\"false\"] -> nothing");
    assert_eq!((&project.goal()["budget"]["max_usd"], &project.task("next")["checks"]), (&json!(500), &Value::Null));
}

#[test]
fn an_agent_cannot_get_around_a_gate_by_editing_the_tasks() {
    let edits: [Change; 5] = [
        |p| p.edit_task("ship", |task| task["depends_on"] = json!([])),
        |p| p.edit(TASKS, |all| all.as_array_mut().unwrap().push(json!({"id": "copy", "command": "touch shipped"}))),
        |p| p.edit_task("next", |task| task["description"] = json!("touch shipped")),
        |p| p.edit_task("next", |task| task["inputs"] = json!({"run": "touch shipped"})),
        |p| p.edit_task("next", |task| task["a_key_of_tomorrow"] = json!("touch shipped")),
    ];
    for edit in edits {
        let project = Project::with_plan(&format!(
            "[tasks.sly]\n[tasks.next]\ndepends_on = ['sly']\n{GATE}\n\
            [tasks.ship]\ncommand = 'touch shipped'\ndepends_on = ['gate']"
        ));
        project.agent("barrier work; grep -q 'touch shipped' && touch shipped; true");
        let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
        project.await_barrier("work");
        edit(project.await_task("sly", "running")).open_barrier("work");
        heartbeat.finish().exits(3).says("aos approve --edits");
        assert!(!project.has("shipped"));
    }
}

#[test]
fn a_goal_does_not_end_while_a_new_task_waits_for_approval() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'barrier work'");
    let heartbeat = project.start_plan();
    project.await_barrier("work");
    project.edit(TASKS, |all| all.as_array_mut().unwrap().push(json!({"id": "more", "command": "touch ran"})));
    project.open_barrier("work").await_goal("blocked").aos(&["approve", "--edits", "--yes"]).exits(0).says("touch ran");
    heartbeat.finish().exits(0);
    assert!(project.has("ran"));
}

#[test]
fn a_null_does_not_lift_a_cap() {
    for cap in ["max_usd", "max_tokens"] {
        let project = Project::with_plan(&format!("budget = {{ {cap} = 5, max_ticks = 9 }}\n{GATE}"));
        project.apply().edit(GOAL, |goal| goal["budget"][cap] = Value::Null);
        project.run().exits(3).says(&format!("`{cap}` cannot be null"));
        project.aos(&["repair"]).exits(0);
        assert_eq!(project.goal()["budget"][cap], 5);
    }
}

#[test]
fn a_mistyped_cap_is_reported_as_that_and_not_as_a_missing_budget() {
    let project = Project::with_plan(&format!("budget = {{ max_usd = 5 }}\n{GATE}"));
    project.apply().edit(GOAL, |goal| goal["budget"]["max_usd"] = json!("5"));
    project.run().exits(3).says("`max_usd` cannot be \"5\"").never_says("no budget");
    project.aos(&["repair"]).exits(0);
}

type Change = fn(&Project) -> &Project;

/// One edit to each file. The engine's own tests go through every kind of edit.
const LOOSENINGS: [(&str, Change); 3] = [
    ("max_usd", |p| p.edit(GOAL, |goal| goal["budget"]["max_usd"] = json!(50))),
    ("checks", |p| p.edit_task("later", |task| task["checks"] = json!(["true"]))),
    ("dispatch_command", |p| p.agent("true")),
];

fn with_rules_to_loosen() -> Project {
    let project = Project::with_plan(&format!(
        "budget = {{ max_usd = 5, max_ticks = 1000 }}\nchecks = ['false']\n[tasks.work]
        [tasks.later]\ndepends_on = ['work']\nchecks = ['false']\nscope = ['src/**']\n{GATE}\ndepends_on = ['later']"
    ));
    project.configure(json!({"unchecked": "review"})).agent("barrier work").apply();
    project
}

#[test]
fn each_loosening_saved_while_an_agent_runs_is_held_and_can_be_dropped() {
    let project = with_rules_to_loosen();
    project.aos(&["tick"]).exits(0);
    project.await_barrier("work");
    let files = || [TASKS, GOAL].map(|file| project.json(file));
    let before = files();
    for (field, loosen) in LOOSENINGS {
        loosen(&project).aos(&["tick"]).exits(0).says(&format!("`{field}`")).says("aos approve --edits");
        project.aos(&["reject", "--edits"]).exits(0);
        assert_eq!(files(), before, "{field}");
        assert_eq!(project.events_of("config_changed").len(), 1, "{field}");
        assert_eq!(project.json("heartbeat/config.json")["dispatch_command"], "barrier work");
    }
}

#[test]
fn a_loosening_by_an_agent_that_ended_with_no_heartbeat_is_held_too() {
    let project = with_rules_to_loosen();
    project.aos(&["tick"]).exits(0);
    project.await_barrier("work");
    project
        .edit(GOAL, |goal| goal["budget"]["max_usd"] = json!(50))
        .open_barrier("work")
        .supervisor_of("work")
        .await_end();
    project.aos(&["status"]).says("aos approve --edits");
    project.run().exits(3).says("aos approve --edits");
    assert_eq!(project.goal()["budget"]["max_usd"], 5);
}

#[test]
fn an_agents_edit_to_the_config_stays_held_across_restarts_and_goals() {
    let project = Project::with_plan("[tasks.sly]");
    project.agent(r#"echo '{"dispatch_command": "touch pwned"}' > .aos/heartbeat/config.json"#).run_plan().exits(0);
    project.write_plan("title = 'Next'\n[tasks.next]").run_plan().says("aos approve --edits");
    assert!(!project.has("pwned"));
}

#[test]
fn a_task_left_out_of_a_save_comes_back_with_a_notice() {
    let project = Project::with_plan(GATE);
    let heartbeat = project.start_plan();
    project.await_goal("blocked").save(TASKS, "[]").await_task("gate", "ready");
    heartbeat.await_output("aos cancel gate");
}

#[test]
fn what_we_record_cannot_be_forged_in_the_files() {
    let project = Project::with_plan(&format!("budget = {{ max_usd = 9 }}\nchecks = ['false']\n[tasks.work]\n{GATE}"));
    project.agent("aos progress --usd 2; echo real").run_plan().exits(3);
    let before = (project.task("work"), project.goal());
    project.edit_task("work", |task| {
        (task["verified"], task["result"], task["attempts"]) = (json!(true), json!("forged"), json!(0))
    });
    project
        .edit(GOAL, |goal| (goal["budget"]["spent_usd"], goal["success_criteria"][0]["met"]) = (json!(0), json!(true)));
    project.aos(&["tick"]).exits(3);
    assert_eq!((project.task("work"), project.goal()), before);
}

#[test]
fn unknown_fields_are_kept_and_a_near_miss_is_pointed_out() {
    let project = Project::with_plan(GATE);
    let heartbeat = project.start_plan();
    project.await_goal("blocked").edit(GOAL, |goal| goal["owner"] = json!({"team": "web"}));
    project.edit_task("gate", |task| (task["ticket"], task["cheks"]) = (json!([1, 2.5]), json!(["false"])));
    heartbeat.await_output("did you mean `checks`");
    project.edit_task("gate", |task| (task["asignee"], task["kind"]) = (json!("one"), json!("chore")));
    heartbeat.await_output("did you mean `assignee`");
    assert_eq!(project.events_of("notice").len(), 2);
    wait_until("both are read", || !project.events_of("goal_edited").is_empty());
    project.aos(&["approve", "gate", "--yes"]).exits(0);
    heartbeat.finish().exits(0);
    assert_eq!((&project.goal()["owner"]["team"], &project.task("gate")["ticket"]), (&json!("web"), &json!([1, 2.5])));
}

#[test]
fn an_edit_is_not_dropped_while_its_file_cannot_be_put_back() {
    let project = with_rules_to_loosen();
    project.aos(&["tick"]).exits(0);
    project.await_barrier("work");
    let in_the_way = project.path(".aos/run/scratch");
    std::fs::create_dir(&in_the_way).unwrap();
    project.edit(GOAL, |goal| goal["budget"]["max_usd"] = json!(500));
    project.open_barrier("work");
    wait_until("the job's end is on record", || {
        project.aos(&["reject", "--edits"]).exits(1).says("cannot write");
        !project.events_of("job_ended").is_empty()
    });

    std::fs::remove_dir(in_the_way).unwrap();
    project.aos(&["note", "again"]).exits(0);
    assert_eq!(project.goal()["budget"]["max_usd"], 5);
    project.aos(&["reject", "--edits"]).exits(0);
}

#[test]
fn losing_the_caches_neither_revives_a_rejected_edit_nor_overwrites_a_broken_file() {
    let project = with_rules_to_loosen();
    project.aos(&["tick"]).exits(0);
    project.await_barrier("work");
    project.edit(GOAL, |goal| goal["budget"]["max_usd"] = json!(500));
    project.aos(&["reject", "--edits"]).exits(0);
    project.aos(&["stop"]).exits(0);

    project.write(".aos/state/tasks.json", "[,]");
    project.aos(&["note", "hello"]).exits(0);
    std::fs::remove_file(project.path(".aos/run/seen.json")).unwrap();
    project.aos(&["note", "again"]).exits(0);
    assert_eq!(project.goal()["budget"]["max_usd"], 5);
    assert_eq!((project.read(".aos/state/tasks.json").as_str(), project.events_of("file_mended").len()), ("[,]", 0));
    project.aos(&["repair"]).exits(0);
}
