//! A task's own dollar cap, and its share of the goal's.

use serde_json::{Value, json};

use super::world::World;
use crate::engine::{self, requests};
use crate::model::{ExitReason, GoalStatus, Remedy, Step, StopReason};

fn with_ten_dollars(max_parallel: u32, tasks: Value) -> World {
    World::new(json!({"max_usd": 10}), max_parallel, Value::Null, tasks)
}

/// The task's job spends this much, and is stopped for it.
#[track_caller]
fn assert_stopped_at(world: &mut World, task: &str, dollars: f64) {
    world.spend(task, dollars);
    assert_eq!(world.job(task).stop, Some(StopReason::Budget));
    world.end(task, ExitReason::Stopped);
}

fn set_cap(world: &mut World, task: &str, dollars: f64) {
    world.tx(|tx, _| requests::set_task_budget(tx, &task.into(), dollars.into())).unwrap();
    world.wake();
}

#[test]
fn a_task_at_its_cap_waits_for_a_person_while_the_others_go_on() {
    let mut world = with_ten_dollars(1, json!([{"id": "a", "max_usd": 2}, {"id": "b"}]));
    world.spend("a", 1.5);
    world.exit("a", 1);
    world.exit("b", 0);
    world.wait(5);
    assert_eq!(world.allowance("a"), 0.5);
    assert_stopped_at(&mut world, "a", 0.6);
    assert_eq!(world.why("a"), "has reached its own dollar cap ($2.10 of $2.00)");
    assert_eq!((world.state.goal.status, world.state.tasks[0].attempts_used), (GoalStatus::Blocked, 1));
    assert_eq!(engine::needs(&world.state, world.now)[0].remedy, Some(Remedy::RaiseTaskDollars("a".into(), 5)));
    set_cap(&mut world, "a", 5.0);
    assert_eq!(world.allowance("a"), 2.9);
}

#[test]
fn a_task_at_its_cap_delays_no_task_behind_it() {
    let mut world = with_ten_dollars(1, json!([{"id": "none", "max_usd": 0}, {"id": "a", "max_usd": 1}, {"id": "b"}]));
    assert_stopped_at(&mut world, "a", 1.0);
    assert_eq!((world.running(), world.allowance("b")), (vec!["b"], 9.0));
}

#[test]
fn a_cap_binds_in_a_goal_with_no_dollar_limit_and_follows_changes() {
    let mut world = World::new(json!({"max_ticks": 9}), 1, Value::Null, json!([{"id": "a", "max_usd": 2}]));
    assert_eq!(world.allowance("a"), 2.0);
    set_cap(&mut world, "a", 3.0);
    assert_eq!(world.allowance("a"), 3.0);
    set_cap(&mut world, "a", 1.0);
    assert_stopped_at(&mut world, "a", 1.0);
}

#[test]
fn a_review_counts_toward_the_cap_and_frees_the_agent_when_it_is_reached() {
    let mut world = with_ten_dollars(1, json!([{"id": "a", "max_usd": 2}, {"id": "b"}]));
    world.configure(json!({"dispatch_command": "agent", "max_parallel": 1, "review": true}));
    world.spend("a", 1.5);
    world.exit("a", 0);
    assert_eq!((world.job("a").step(), world.allowance("a")), (Step::Review, 0.5));
    assert_stopped_at(&mut world, "a", 0.5);
    assert_eq!((world.running(), world.state.tasks[0].attempts_used), (vec!["b"], 0));
}

#[test]
fn a_task_that_finishes_at_its_cap_still_gets_its_checks() {
    let mut world = with_ten_dollars(1, json!([{"id": "a", "max_usd": 1, "checks": ["test"]}]));
    world.spend("a", 1.2);
    world.exit("a", 0);
    world.exit("a", 0);
    assert!(world.state.tasks[0].is_verified());
}

#[test]
fn one_task_leaves_half_for_those_yet_to_start_and_then_gets_the_rest() {
    let mut world = with_ten_dollars(1, json!([{"id": "a"}, {"id": "b"}]));
    assert_stopped_at(&mut world, "a", 5.0);
    assert_eq!(world.running(), ["b"]);
    world.spend("b", 1.0);
    world.exit("b", 0);
    assert_eq!((world.allowance("a"), world.state.tasks[0].attempts_used), (4.0, 1));
}

#[test]
fn two_tasks_side_by_side_leave_money_for_a_third() {
    let mut world = with_ten_dollars(2, json!([{"id": "a"}, {"id": "b"}, {"id": "c"}, {"id": "d"}]));
    world.spend("b", 3.0);
    assert_stopped_at(&mut world, "a", 3.5);
    assert_eq!(
        world.why("a"),
        "has spent its share of the budget ($3.50), and goes on once the other tasks have started"
    );
    assert_eq!(world.running(), ["b", "c"]);
}

#[test]
fn nothing_is_kept_back_for_tasks_that_cannot_start_without_it() {
    let tasks = json!([{"id": "a"}, {"id": "next", "depends_on": "a"}, {"id": "optional", "hold": "later"}]);
    let mut world = with_ten_dollars(1, tasks);
    world.spend("a", 9.9);
    assert_eq!((world.allowance("a"), world.job("a").stop), (10.0, None));
}

#[test]
fn money_is_kept_for_what_follows_another_running_task() {
    let mut world = with_ten_dollars(2, json!([{"id": "a"}, {"id": "b"}, {"id": "c", "depends_on": "b"}]));
    assert_stopped_at(&mut world, "a", 5.0);
    assert!(world.why("a").contains("its share"));
    world.exit("b", 0);
    assert_eq!(world.running(), ["a", "c"]);
}

#[test]
fn a_cap_of_its_own_replaces_the_share() {
    let world = with_ten_dollars(1, json!([{"id": "a", "max_usd": 8}, {"id": "b"}]));
    assert_eq!(world.allowance("a"), 8.0);
}
