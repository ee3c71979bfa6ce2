//! The goal's success criteria, and the follow-up tasks for those that are unmet.

use serde_json::{Value, json};

use super::world::World;
use crate::engine::requests;
use crate::model::{ExitReason, InputFile, Outcome};

/// A goal whose only task is done, and whose criterion `checks` has just failed twice.
fn with_failed_criterion() -> World {
    let goal = json!({"success_criteria": [{"id": "checks", "text": "It works", "checks": ["test"]}]});
    let mut world = World::unstarted(goal, json!({}), Value::Null, json!([{"id": "work"}])).started();
    world.exit("work", 0);
    world.exit("checks", 1);
    let exit_reason = ExitReason::Exited { code: 1 };
    world.end_with("checks", Outcome { exit_reason, tail: "made is missing".into(), ..Outcome::default() });
    world
}

#[test]
fn an_unmet_criterion_gets_one_follow_up_task_with_the_failing_output() {
    let mut world = with_failed_criterion();
    assert!(world.task("meet-checks").spec.description.contains("made is missing"));
    world.run(&[]);
    world.assert_achieved();
    assert_eq!(world.summary(), "work: done, meet-checks: done");
    assert_eq!(world.file(InputFile::Goal)["success_criteria"][0]["met"], true);
}

#[test]
fn a_criterion_that_its_follow_up_does_not_meet_blocks_the_goal() {
    let mut world = with_failed_criterion();
    // The follow-up's agent and its own check pass, but the goal's check fails again.
    world.exit("meet-checks", 0);
    world.exit("meet-checks", 0);
    world.exit("checks", 1);
    world.exit("checks", 1);
    world.tick();
    world.assert_blocked(&["unmet after its follow-up task meet-checks", "aos resume"]);
    assert_eq!(world.state.tasks.len(), 2);

    world.request(|tx, _| requests::resume(tx));
    world.run(&[]);
    world.assert_achieved();
}

#[test]
fn a_criterion_in_prose_is_met_by_the_task_planned_for_it() {
    let goal = json!({"success_criteria": [{"id": "docs", "text": "The API is documented"}]});
    let mut world = World::unstarted(goal, json!({}), Value::Null, json!([]));
    world.run(&[]);
    world.assert_achieved();
    let task = world.task("meet-docs");
    assert!(task.spec.description.contains("The API is documented") && !task.is_verified());
    assert_eq!(world.file(InputFile::Tasks)[0]["planned_for"], "docs");
}
