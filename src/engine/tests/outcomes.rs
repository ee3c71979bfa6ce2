//! How attempts fail, and how a task gets another.

use serde_json::json;

use super::world::World;
use crate::engine::requests;
use crate::model::{GoalStatus, TaskStatus};

#[test]
fn a_failing_command_runs_no_check_and_the_first_failing_check_ends_the_attempt() {
    let tasks = json!([
        {"id": "exits", "max_attempts": 1, "command": "work", "checks": ["never"]},
        {"id": "missing", "max_attempts": 1, "command": "no-such-program"},
        {"id": "checks", "max_attempts": 1, "command": "work", "checks": ["first", "second", "never"]},
    ]);
    let mut world = World::with_tasks(tasks);
    world.exit("exits", 7);
    world.exit("missing", 127);
    world.run(&["second"]);
    world.assert_blocked(&["exited with 7", "command not found"]);
    assert_eq!(world.commands_run("exits"), ["work"]);
    assert_eq!(world.commands_run("checks"), ["work", "first", "second", "second"]);
}

#[test]
fn cancelling_one_parent_of_a_diamond_blocks_only_the_child() {
    let tasks = json!([
        {"id": "top"}, {"id": "left", "depends_on": "top"}, {"id": "right", "depends_on": "top"},
        {"id": "bottom", "depends_on": ["left", "right"]},
    ]);
    let mut world = World::with_tasks(tasks);
    world.request(|tx, _| requests::cancel_tasks(tx, &["left".into()]));
    world.run(&[]);
    assert_eq!(world.summary(), "top: done, left: cancelled, right: done, bottom: pending");
    world.assert_blocked(&["bottom waits for left, which was cancelled", "aos retry left"]);

    world.request(|tx, _| requests::cancel_tasks(tx, &["bottom".into()]));
    world.assert_achieved();
    assert_eq!(world.state.count(TaskStatus::Done), 2);
}

#[test]
fn a_task_out_of_attempts_blocks_the_goal_and_gets_no_fresh_set() {
    let tasks = json!([{"id": "work", "max_attempts": 2, "checks": ["test"]}]);
    let goal = json!({"success_criteria": [{"id": "checks", "text": "It works", "checks": ["test"]}]});
    let mut world = World::unstarted(goal, json!({"retry_delay_s": 0}), json!(null), tasks.clone());
    world.run(&["test"]);
    world.tick();
    world.apply_plan(&[], tasks);
    world.run(&["test"]);
    world.assert_blocked(&["failed after 2 attempts", "aos retry work"]);
    assert_eq!((world.summary().as_str(), world.starts().len()), ("work: failed", 2));
    assert!(world.state.goal.blocked_reason.as_ref().unwrap().contains("work failed"));

    world.request(|tx, _| requests::retry(tx, &"work".into(), 1, false));
    assert_eq!(world.state.goal.status, GoalStatus::Active);
    world.run(&[]);
    world.assert_achieved();
    assert_eq!(world.task("work").attempts_used, 3);
}

#[test]
fn fixing_a_failed_task_in_the_plan_runs_it_again() {
    let mut world = World::with_tasks(json!([{"id": "work", "command": "ture"}]));
    world.run(&["ture"]);
    world.assert_blocked(&["work failed"]);
    world.apply_plan(&[], json!([{"id": "work", "command": "true"}]));
    world.run(&["ture"]);
    world.assert_achieved();
}

#[test]
fn a_persons_own_fix_is_verified_without_running_the_work_again() {
    let mut world = World::with_tasks(json!([{"id": "work", "max_attempts": 1, "checks": ["test"]}]));
    world.run(&["test"]);
    world.assert_blocked(&["work failed"]);
    world.request(|tx, _| requests::retry(tx, &"work".into(), 1, true));
    world.run(&[]);
    world.assert_achieved();
    assert_eq!(world.commands_run("work"), ["agent", "test", "test", "test"]);
    assert!(world.task("work").is_verified());
}

#[test]
fn the_wait_before_a_retry_is_shown_and_a_person_can_cut_it_short() {
    let mut world = World::with_config(json!({"retry_delay_s": 1000}), json!([{"id": "work", "max_attempts": 5}]));
    for wait in ["retries in 16m", "retries in 33m"] {
        world.exit("work", 1);
        assert!(world.why("work").starts_with(wait), "{}", world.why("work"));
        world.request(|tx, _| requests::retry(tx, &"work".into(), 1, false));
        assert_eq!(world.running(), ["work"]);
    }
}
