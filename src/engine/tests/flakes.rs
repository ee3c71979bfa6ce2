//! A failed check runs again before an agent is paid, and a flaky test is blamed on whoever made it so.

use serde_json::json;

use super::suite::{ended, exit, guarded, results};
use super::world::World;
use crate::model::{Cause, ExitReason, Outcome, Step};

fn suite(fails: bool) -> Outcome {
    if fails { results(&["test_a"], &["test_flaky"]) } else { results(&["test_a", "test_flaky"], &[]) }
}

fn goal_of(ids: &[&str]) -> World {
    World::to_be_checked(json!({}), json!({}), guarded(ids))
}

fn flakes(world: &World) -> Vec<String> {
    world.state.evidence.flakes.iter().map(ToString::to_string).collect()
}

#[test]
fn a_test_that_fails_one_run_in_three_costs_no_attempt_and_is_named() {
    let ids = ["a", "b", "c", "d"];
    for phase in 0..3 {
        for (is_readable, name) in [(true, "`test_flaky`"), (false, "the check `test`")] {
            let mut world = World::to_be_checked(json!({}), json!({"max_parallel": 1}), guarded(&ids));
            world.run_suite(|run| {
                if is_readable { suite(run.number % 3 == phase) } else { exit((run.number % 3 == phase).into()) }
            });
            world.assert_achieved();
            assert_eq!((world.starts(), flakes(&world)), (ids.to_vec(), vec![name.to_owned()]));
            assert_eq!(ids.map(|id| world.standing(id)), ["verified"; 4]);
        }
    }
}

#[test]
fn a_known_flaky_test_gets_further_runs_and_still_fails_work_that_breaks_it() {
    let mut world = goal_of(&["a"]);
    world.run_suite(|run| suite(![1, 6].contains(&run.number)));
    assert_eq!((world.standing("a"), world.count("a", Step::Check)), ("verified".into(), 5));

    let mut world = goal_of(&["a"]);
    world.run_suite(|run| suite(run.number != 1));
    assert_eq!(world.failures("a"), [Cause::Check; 3]);
}

#[test]
fn a_steady_failure_runs_twice_and_a_time_out_once() {
    for (outcome, runs) in [(suite(true), 6), (ended(ExitReason::TimedOut { after_s: 9.0 }), 3)] {
        let mut world = goal_of(&["a"]);
        world.run_suite(|run| if run.commit == "base" { suite(false) } else { outcome.clone() });
        assert_eq!((world.failures("a").len(), world.count("a", Step::Check)), (3, runs));
    }
}

#[test]
fn work_that_makes_a_test_flaky_does_not_merge_even_on_a_lucky_retry() {
    let mut world = goal_of(&["a"]);
    let mut runs_with_change = 0;
    world.run_suite(|run| {
        runs_with_change += usize::from(run.commit != "base");
        suite(run.commit != "base" && runs_with_change % 3 == 1)
    });
    assert_eq!((world.failures("a"), world.tip()), (vec![Cause::Flaky; 3], "base"));
    assert!(world.last_failure("a").starts_with("the change made `test_flaky` flaky"), "{}", world.last_failure("a"));
    assert!(flakes(&world).is_empty());
}

#[test]
fn a_new_test_that_is_flaky_is_the_tasks_own() {
    let mut world = goal_of(&["a"]);
    world.run_suite(|run| if run.commit == "base" { results(&["test_a"], &[]) } else { suite(run.number % 2 == 1) });
    assert_eq!((world.failures("a")[0], world.count("a", Step::Comparison)), (Cause::Flaky, 0));
}

#[test]
fn one_failure_that_never_comes_back_merges_unverified() {
    for workspace in ["worktree", "shared"] {
        let mut world = World::to_be_checked(json!({}), json!({"workspace": workspace}), guarded(&["a"]));
        world.run_suite(|run| suite(run.number == 1));
        assert_eq!((world.standing("a"), world.starts()), ("unverified".into(), vec!["a"]));
        assert_eq!(flakes(&world), ["`test_flaky`"]);
    }
}

#[test]
fn a_flaky_test_beside_an_old_failure_is_told_from_it() {
    let mut world = goal_of(&["a"]);
    world.run_suite(|run| match run.number % 2 {
        0 => results(&["test_a"], &["test_flaky", "test_old"]),
        _ => results(&["test_a", "test_flaky"], &["test_old"]),
    });
    assert_eq!((world.tip(), flakes(&world)), ("base+a", vec!["`test_flaky`".into()]));
    world.assert_blocked(&["`test_old` failed before the start, and still fails"]);
}

#[test]
fn a_goals_check_runs_again_before_a_follow_up_task_is_paid_for() {
    let goal = json!({"success_criteria": [{"id": "checks", "text": "It works", "checks": ["test"]}]});
    let mut world = World::to_be_checked(goal, json!({}), json!([{"id": "a"}]));
    world.run_suite(|run| suite(run.number == 1));
    world.assert_achieved();
    assert_eq!((world.starts(), flakes(&world)), (vec!["a"], vec!["`test_flaky`".into()]));
}

#[test]
fn an_old_test_that_fails_twice_runs_without_the_change_before_the_agent_is_blamed() {
    let mut world = goal_of(&["a"]);
    world.run_suite(|run| suite([1, 2, 5].contains(&run.number)));
    assert_eq!((world.standing("a"), world.starts()), ("verified".into(), vec!["a"]));
    assert_eq!(flakes(&world), ["`test_flaky`"]);
}
