//! Which reviewers are asked, and what their verdicts decide.

use serde_json::{Value, json};

use super::world::World;
use crate::model::{Answer, ExitReason, Outcome};

fn reviewers(commands: &[&str]) -> Value {
    commands.iter().map(|command| json!({"command": command})).collect()
}

/// Ends the review of task `a` with a verdict.
fn give_verdict(world: &mut World, approves: bool) {
    let answer = Some(Box::new(Answer::Verdict { approves, findings: Vec::new() }));
    world.end_with("a", Outcome { exit_reason: ExitReason::Exited { code: 0 }, answer, ..Outcome::default() });
}

#[test]
fn a_quorum_decides_and_nobody_is_asked_once_it_has() {
    let config = json!({"review": reviewers(&["one", "two", "three", "four"]), "review_quorum": 2});
    let mut world = World::with_config(config, json!([{"id": "a"}]));
    world.exit("a", 0);
    for approves in [false, true, true] {
        give_verdict(&mut world, approves);
    }
    world.assert_achieved();
    assert_eq!(world.commands_run("a"), ["agent", "one", "two", "three"]);
}

#[test]
fn with_no_quorum_the_first_objection_decides() {
    let config = json!({"review": reviewers(&["one", "two", "three"])});
    let mut world = World::with_config(config, json!([{"id": "a", "max_attempts": 1}]));
    world.exit("a", 0);
    give_verdict(&mut world, true);
    give_verdict(&mut world, false);
    world.assert_blocked(&["a needs your decision"]);
    assert_eq!(world.commands_run("a"), ["agent", "one", "two"]);
}

#[test]
fn an_approving_reviewer_does_not_replace_a_person() {
    let tasks = json!([{"id": "a", "approval": "after", "checks": ["test"]}]);
    let mut world = World::with_config(json!({"review": reviewers(&["one"])}), tasks);
    world.exit("a", 0);
    world.exit("a", 0);
    give_verdict(&mut world, true);
    world.assert_blocked(&["passed its checks and needs your approval"]);
}

#[test]
fn an_approving_reviewer_does_not_replace_checks() {
    let mut world =
        World::with_config(json!({"review": reviewers(&["one"]), "unchecked": "review"}), json!([{"id": "a"}]));
    world.exit("a", 0);
    give_verdict(&mut world, true);
    world.assert_blocked(&["nothing verified its work"]);
}

#[test]
fn work_that_fails_its_checks_is_not_reviewed() {
    let tasks = json!([{"id": "a", "max_attempts": 1, "checks": ["test"]}]);
    let mut world = World::with_config(json!({"review": reviewers(&["one"])}), tasks);
    world.run(&["test"]);
    world.assert_blocked(&["a failed"]);
    assert_eq!(world.commands_run("a"), ["agent", "test", "test"]);
}
