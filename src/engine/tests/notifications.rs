//! When a person is notified, and that each need is sent once.

use serde_json::{Value, json};

use super::world::World;
use crate::engine::waiting::needs::NeedKind;
use crate::engine::{self, Need, requests};
use crate::model::Remedy;

fn with_notifications(tasks: Value) -> World {
    World::with_config(json!({"notify_command": "notify"}), tasks)
}

/// The needs that the heartbeat would send now.
fn new_needs(world: &mut World, is_tick: bool) -> Vec<Need> {
    world.tx(|tx, _| engine::notify(tx, is_tick)).map(|notification| notification.needs).unwrap_or_default()
}

#[test]
fn a_need_is_sent_once_while_other_work_runs_and_again_when_it_comes_back() {
    let mut world = with_notifications(json!([{"id": "slow"}, {"id": "bad", "command": "false", "max_attempts": 2}]));
    world.exit("bad", 1);
    world.exit("bad", 1);
    let [need] = &new_needs(&mut world, false)[..] else { panic!("expected one need") };
    assert_eq!(need.text, "bad failed after 2 attempts: `false` exited with 1");
    assert_eq!(need.remedy, Some(Remedy::Retry("bad".into())));
    assert_eq!(new_needs(&mut world, true), []);

    world.request(|tx, _| requests::retry(tx, &"bad".into(), 1, false));
    world.exit("bad", 1);
    assert_eq!(new_needs(&mut world, false)[0].kind, NeedKind::Failure);
}

#[test]
fn a_pause_that_the_person_chose_is_not_sent() {
    let mut world = World::unstarted(json!({}), json!({"notify_command": "notify"}), Value::Null, json!([{"id": "a"}]));
    world.request(|tx, _| requests::pause(tx));
    world.assert_needs(&["the goal is paused"]);
    assert_eq!(new_needs(&mut world, true), []);
    assert!(world.events_of("notified").is_empty());
}

#[test]
fn a_large_plan_sends_a_need_at_the_next_tick_while_work_goes_on() {
    let mut tasks = vec![json!({"id": "slow"}), json!({"id": "bad", "max_attempts": 1})];
    tasks.extend((0..500).map(|n| json!({"id": format!("t{n}"), "depends_on": "slow"})));
    let mut world = with_notifications(tasks.into());
    world.exit("bad", 1);
    assert_eq!(new_needs(&mut world, false), []);
    assert_eq!(new_needs(&mut world, true)[0].task, Some("bad".into()));
}
