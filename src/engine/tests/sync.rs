//! A sync answers for what the merge breaks, and not for what either side had broken or removed already.

use serde_json::{Value, json};

use super::suite::{guarded, results};
use super::world::World;
use crate::engine::git::sync;
use crate::model::{Cause, Incoming, Outcome, Step};

/// Runs `tasks` and then a sync with `main`. The suite has these results on the base, the tip, `main` and the merge.
fn synced(tasks: Value, [base, tip, main, merged]: [Outcome; 4]) -> World {
    let mut tasks = tasks.as_array().unwrap().clone();
    tasks.push(json!({"id": "later", "command": "true", "approval": "before"}));
    let goal = json!({"success_criteria": [{"id": "checks", "text": "It works", "checks": ["test"]}]});
    let mut world = World::to_be_checked(goal, json!({"prove": false}), tasks.into());
    let suite = |commit: &str| match commit {
        "base" => base.clone(),
        "main" => main.clone(),
        _ if commit.ends_with("sync") => merged.clone(),
        _ => tip.clone(),
    };
    world.run_suite(|run| suite(run.commit));
    let incoming = Incoming { name: "main".into(), commit: "main".into(), is_base: true };
    world.request(|tx, _| sync::request(tx, incoming));
    world.run_suite(|run| suite(run.commit));
    world
}

fn green() -> Outcome {
    results(&["test_a", "test_b"], &[])
}

fn red() -> Outcome {
    results(&["test_a"], &["test_b"])
}

#[test]
fn tests_that_the_base_has_removed_need_no_person() {
    let fewer = || results(&["test_a"], &[]);
    let world = synced(guarded(&["a"]), [green(), green(), fewer(), fewer()]);
    assert_eq!((world.standing("sync").as_str(), world.count("sync", Step::Agent)), ("verified", 0));
}

#[test]
fn a_test_that_the_base_has_broken_leaves_the_sync_unverified_and_pays_no_agent() {
    let world = synced(guarded(&["a"]), [green(), green(), red(), red()]);
    assert_eq!((world.standing("sync").as_str(), world.count("sync", Step::Agent)), ("unverified", 0));
    assert_eq!(world.state.branch.base.as_deref(), Some("main"));
}

#[test]
fn a_check_of_the_goal_that_was_red_at_the_start_does_not_stop_a_sync() {
    let world = synced(json!([{"id": "a"}]), [red(), red(), red(), red()]);
    assert_eq!((world.standing("sync").as_str(), world.count("sync", Step::Agent)), ("unverified", 0));
}

#[test]
fn a_test_that_only_the_merge_breaks_or_that_the_goal_had_fixed_stops_the_sync() {
    for outcomes in [[green(), green(), green(), red()], [red(), green(), red(), red()]] {
        let world = synced(guarded(&["a"]), outcomes);
        assert_eq!((world.failures("sync"), world.tip()), (vec![Cause::Check; 3], "base+a"));
    }
}
