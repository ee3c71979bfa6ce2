//! The goal's limits, and how its money is shared among jobs.

use serde_json::{Value, json};

use super::world::World;
use crate::engine::requests;
use crate::model::{Budget, ExitReason, GoalStatus, StopReason};

fn with_dollars(max_usd: u32, tasks: Value) -> World {
    World::new(json!({"max_usd": max_usd}), 2, Value::Null, tasks)
}

#[test]
fn what_a_job_did_not_spend_goes_to_the_next() {
    let mut world = with_dollars(10, json!([{"id": "a"}, {"id": "b"}, {"id": "c"}]));
    assert_eq!([world.allowance("a"), world.allowance("b")], [5.0, 5.0]);
    world.spend("a", 1.0);
    world.exit("a", 0);
    assert_eq!(world.allowance("c"), 4.0);
}

#[test]
fn one_agents_overshoot_comes_out_of_the_others_share() {
    let mut world = with_dollars(10, json!([{"id": "a"}, {"id": "b"}]));
    world.spend("a", 7.0);
    assert_eq!(world.job("a").stop, Some(StopReason::Budget));
    assert_eq!(world.allowance("b"), 3.0);
}

#[test]
fn a_lowered_limit_shrinks_the_allowances_under_way() {
    let mut world = with_dollars(10, json!([{"id": "a"}, {"id": "b"}]));
    let limits = Budget { max_usd: Some(4.0.into()), ..Budget::default() };
    world.tx(|tx, _| requests::set_budget(tx, &limits)).unwrap();
    world.wake();
    assert_eq!([world.allowance("a"), world.allowance("b")], [2.0, 2.0]);
}

#[test]
fn shrinking_the_allowances_leaves_no_remainder_to_start_another_agent_on() {
    let mut world = World::new(json!({"max_usd": 9}), 3, Value::Null, json!([{"id": "a"}, {"id": "b"}, {"id": "c"}]));
    let limits = Budget { max_usd: Some(1.0.into()), ..Budget::default() };
    world.tx(|tx, _| requests::set_budget(tx, &limits)).unwrap();
    world.wake();
    assert_eq!(["a", "b", "c"].map(|task| world.allowance(task)), [0.333333, 0.333333, 0.333334]);
}

#[test]
fn a_command_that_spends_nothing_gives_up_its_share_and_is_not_cut_short() {
    let mut world = with_dollars(10, json!([{"id": "agent"}, {"id": "deploy", "command": "./deploy"}]));
    world.spend("agent", 5.0);
    assert_eq!(world.job("agent").stop, None);
    world.spend("agent", 10.0);
    world.end("agent", ExitReason::Stopped);
    assert_eq!(world.why("agent"), "waits because the dollar budget is spent");
    assert_eq!(world.job("deploy").stop, None);
}

#[test]
fn what_a_command_gives_up_starts_a_waiting_task_at_once() {
    let tasks = json!([{"id": "agent", "max_usd": 12}, {"id": "deploy", "command": "./deploy"}]);
    let mut world = World::new(json!({"max_usd": 12}), 3, Value::Null, tasks);
    let fields = json!({"id": "late", "title": "Late"}).as_object().unwrap().clone();
    world.tx(|tx, _| requests::add(tx, fields)).unwrap();
    world.wake();
    assert_eq!(world.why("late"), "waits because running tasks have reserved what is left of the dollar budget");
    world.spend("agent", 6.0);
    assert_eq!([world.allowance("agent"), world.allowance("late")], [8.0, 4.0]);
}

#[test]
fn the_last_tick_allowed_lasts_until_the_next_is_due() {
    let mut world = World::new(json!({"max_ticks": 2}), 1, Value::Null, json!([{"id": "a"}]));
    world.tick();
    assert_eq!(world.job("a").stop, None);
    world.tick();
    world.end("a", ExitReason::Stopped);
    assert_eq!(world.state.goal.status, GoalStatus::Blocked);
    assert_eq!((world.state.ticks_counted, world.state.tasks[0].attempts_used), (2, 0));
}

#[test]
fn a_week_of_pause_uses_no_time_and_no_ticks() {
    let mut world = World::new(json!({"max_wall_clock_s": 60, "max_ticks": 3}), 1, Value::Null, json!([{"id": "a"}]));
    world.wait(59);
    world.tx(|tx, _| requests::pause(tx)).unwrap();
    world.wake();
    for _ in 0..7 * 24 {
        world.wait(3600);
        world.tick();
    }
    world.tx(|tx, _| requests::resume(tx)).unwrap();
    world.wake();
    assert_eq!(world.job("a").stop, None);
    world.wait(1);
    assert_eq!(world.job("a").stop, Some(StopReason::Budget));
}

/// Each running agent spends another dollar in turn, until the budget has stopped them all. Returns the dollars spent.
fn spend_until_stopped(world: &mut World) -> u32 {
    let mut dollars = 0;
    while !world.running().is_empty() {
        for task in world.running().into_iter().map(String::from).collect::<Vec<_>>() {
            if world.job(&task).stop.is_some() {
                world.end(&task, ExitReason::Stopped);
            } else {
                let so_far: f64 = world.seen.spend(&world.job(&task).id).usd.unwrap_or_default().into();
                world.spend(&task, so_far + 1.0);
                dollars += 1;
            }
        }
    }
    dollars
}

#[test]
fn three_agents_share_one_cap_and_pass_it_by_at_most_a_call_each() {
    let mut world = World::new(json!({"max_usd": 20}), 3, Value::Null, json!([{"id": "a"}, {"id": "b"}, {"id": "c"}]));
    let dollars = spend_until_stopped(&mut world);
    assert!((20..=23).contains(&dollars), "{dollars}");
    world.assert_blocked(&["dollar budget is spent"]);
}

#[test]
fn what_one_job_does_not_spend_goes_to_one_that_is_running() {
    let mut world = with_dollars(10, json!([{"id": "thrifty", "command": "work"}, {"id": "hungry"}]));
    world.spend("thrifty", 1.0);
    world.exit("thrifty", 0);
    assert_eq!(spend_until_stopped(&mut world), 9);
    assert_eq!(world.commands_run("hungry").len(), 1);
    world.assert_blocked(&["dollar budget is spent"]);
}

#[test]
fn the_tick_limit_stops_work_until_it_is_raised() {
    let mut world = World::new(json!({"max_ticks": 2}), 1, Value::Null, json!([{"id": "a", "command": "work"}]));
    world.tick();
    world.tick();
    assert_eq!(world.job("a").stop, Some(StopReason::Budget));
    world.end("a", ExitReason::Stopped);
    world.assert_blocked(&["tick budget is spent (2 of 2)"]);
    world.request(|tx, _| requests::set_budget(tx, &Budget { max_ticks: Some(1000), ..Budget::default() }));
    world.run(&[]);
    world.assert_achieved();
}
