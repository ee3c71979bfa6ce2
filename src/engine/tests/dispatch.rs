//! Which task starts when, and on which agent.

use serde_json::{Value, json};

use super::world::World;
use crate::model::Step;

fn world(max_parallel: u32, agents: Value, tasks: Value) -> World {
    World::new(json!({"max_usd": 10}), max_parallel, agents, tasks)
}

#[test]
fn priority_goes_first_then_the_longest_chain_then_the_order_of_the_plan() {
    let tasks = json!([
        {"id": "first"}, {"id": "second", "command": "true"}, {"id": "chain"},
        {"id": "link", "depends_on": "chain"}, {"id": "urgent", "priority": 1, "command": "true"},
    ]);
    let mut world = world(1, Value::Null, tasks);
    for task in ["urgent", "chain", "first", "second", "link"] {
        assert_eq!(world.running(), [task]);
        world.exit(task, 0);
    }
    assert!(world.state.has_ended());
}

#[test]
fn a_task_whose_scope_is_taken_lets_the_next_go_ahead() {
    let tasks = json!([{"id": "a", "scope": "src/**"}, {"id": "b", "scope": "src/b.rs"}, {"id": "c", "scope": "docs"}]);
    let mut world = world(3, Value::Null, tasks);
    assert_eq!(world.running(), ["a", "c"]);
    assert_eq!(world.why("b"), "waits for a, whose scope may overlap its own");
    world.exit("a", 0);
    assert_eq!(world.running(), ["b", "c"]);
}

#[test]
fn a_busy_specialist_delays_only_the_tasks_that_need_it() {
    let agents = json!([{"id": "dba", "capabilities": ["sql"]}, {"id": "anyone"}]);
    let tasks = json!([{"id": "a", "capabilities": "sql"}, {"id": "b", "capabilities": "sql"}, {"id": "c"}]);
    let world = world(3, agents, tasks);
    assert_eq!(world.running(), ["a", "c"]);
    assert_eq!(world.why("b"), "waits for a free agent (dba)");
}

#[test]
fn the_delay_before_a_retry_doubles() {
    let mut world = world(1, Value::Null, json!([{"id": "a"}]));
    for delay in [5, 10] {
        world.exit("a", 1);
        world.wait(delay - 1);
        assert!(world.running().is_empty());
        world.wait(1);
        assert_eq!(world.running(), ["a"]);
    }
}

#[test]
fn a_retry_that_was_scheduled_before_a_reboot_is_due_at_once() {
    for next_boot in [3, 9] {
        let mut world = world(1, Value::Null, json!([{"id": "a"}]));
        (world.now.awake.boot, world.now.awake.awake_ms) = (5, 1_000_000);
        world.exit("a", 1);
        (world.now.awake.boot, world.now.awake.awake_ms) = (next_boot, 0);
        world.wake();
        assert_eq!(world.running(), ["a"]);
    }
}

#[test]
fn nothing_starts_in_the_shared_folder_while_the_branch_is_being_opened() {
    let mut world = world(1, Value::Null, json!([{"id": "a"}, {"id": "b"}]));
    world.configure(json!({"dispatch_command": "agent", "workspace": "worktree", "max_parallel": 1}));
    world.exit("a", 0);
    assert_eq!(world.state.jobs.values().map(|job| job.step()).collect::<Vec<_>>(), [Step::Open]);
    world.configure(json!({"dispatch_command": "agent", "max_parallel": 2}));
    assert_eq!(world.why("b"), "waits for the goal's branch to be ready");
}

#[test]
fn a_negative_priority_goes_after_tasks_that_become_ready_later() {
    let tasks = json!([
        {"id": "plain"}, {"id": "later"}, {"id": "last", "priority": -1},
        {"id": "head"}, {"id": "tail", "depends_on": "head"}, {"id": "urgent", "priority": 5},
    ]);
    let mut world = world(1, Value::Null, tasks);
    world.run(&[]);
    assert_eq!(world.starts(), ["urgent", "head", "plain", "later", "tail", "last"]);
    world.assert_achieved();
}

#[test]
fn a_task_goes_to_an_agent_that_has_its_capabilities_and_waits_while_that_is_busy() {
    let agents = json!([{"id": "writer", "command": "write"}, {"id": "coder", "command": "code", "capabilities": ["rust", "sql"]}]);
    let tasks = json!([
        {"id": "first", "capabilities": ["rust"]}, {"id": "second", "capabilities": ["rust", "sql"]},
        {"id": "prose", "assignee": "writer"}, {"id": "design", "capabilities": ["drawing"]},
    ]);
    let mut world = world(3, agents, tasks);
    world.exit("prose", 0);
    assert_eq!(world.why("second"), "waits for a free agent (coder)");
    world.run(&[]);
    world.assert_blocked(&["design needs an agent that has drawing"]);
    assert_eq!(["first", "second", "prose"].map(|task| world.commands_run(task)), [["code"], ["code"], ["write"]]);
}

#[test]
fn globs_that_may_overlap_never_run_together() {
    let tasks = json!([
        {"id": "all", "scope": "src/**"}, {"id": "cart", "scope": "src/cart/*.rs"}, {"id": "docs", "scope": "docs/**"},
    ]);
    let mut world = world(3, Value::Null, tasks);
    assert_eq!(world.starts(), ["all", "docs"]);
    assert_eq!(world.why("cart"), "waits for all, whose scope may overlap its own");
    world.run(&[]);
    world.assert_achieved();
}
