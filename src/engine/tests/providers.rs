//! Cooldowns after provider errors, fallbacks and prices.

use std::time::Duration;

use serde_json::{Value, json};

use super::world::World;
use crate::engine::{self, requests};
use crate::model::{ExitReason, Outcome, ProviderError, ProviderErrorKind, RunInfo, Runtime, Spend, UsageWindow};

/// The first task is done already, since it began before the runtime was configured.
fn with_claude(tasks: &[&str], reserve_percent: u32) -> World {
    let tasks: Value = ["first"].iter().chain(tasks).map(|id| json!({"id": id})).collect();
    let mut world = World::new(json!({"max_usd": 10}), 1, Value::Null, tasks);
    set_reserve(&mut world, reserve_percent);
    world.exit("first", 0);
    world
}

fn set_reserve(world: &mut World, percent: u32) {
    world.configure(json!({"runtime": "claude", "max_parallel": 1, "subscription_reserve_percent": percent}));
}

fn cooldown_seconds(world: &World) -> u64 {
    world.state.cooldowns[&Runtime::Claude].until.unwrap().since(world.now.wall).as_secs()
}

fn succeeded_with(run_info: RunInfo) -> Outcome {
    Outcome { exit_reason: ExitReason::Exited { code: 0 }, run_info: Some(Box::new(run_info)), ..Outcome::default() }
}

#[test]
fn a_limit_that_keeps_naming_a_reset_a_second_away_is_backed_off_though_calls_get_through() {
    let mut world = with_claude(&["a"], 0);
    for (worked_s, cooldown_s) in [(1, 5), (1, 10), (1, 20), (600, 5)] {
        let until = Some(world.now.wall.plus(Duration::from_secs(1)));
        let exit_reason = ExitReason::ProviderError {
            provider_error: ProviderError { until, ..ProviderError::new(ProviderErrorKind::RateLimit, "no") },
        };
        let spend = Spend { tokens: Some(1000), ..Spend::default() };
        world.end_with("a", Outcome { exit_reason, spend, duration_ms: worked_s * 1000, ..Outcome::default() });
        assert_eq!(cooldown_seconds(&world), cooldown_s);
        world.wait(cooldown_s);
    }
}

fn fail(world: &mut World, task: &str, error: &str, is_unknown: bool) {
    world.end(task, ExitReason::Erred { error: error.into(), is_unknown });
}

#[test]
fn the_same_unknown_error_on_three_tasks_starts_a_cooldown_until_a_person_resumes() {
    let mut world = with_claude(&["a", "b", "c", "d"], 0);
    for (n, task) in ["a", "b", "c"].into_iter().enumerate() {
        fail(&mut world, task, &format!("something new, request id: req_{n}"), true);
    }
    world.wait(3600);
    assert_eq!(world.state.tasks.values().map(|task| task.attempts_used).collect::<Vec<_>>(), [1, 1, 1, 0, 0]);
    let need = &engine::needs(&world.state, world.now)[0];
    assert!(need.text.starts_with("claude has failed in the same way on several tasks (something new"), "{need:?}");

    world.tx(|tx, _| requests::resume(tx)).unwrap();
    world.wake();
    fail(&mut world, "a", "something new, request id: req_9", true);
    assert!(world.state.cooldowns.is_empty());
}

#[test]
fn known_errors_different_errors_and_those_with_a_success_between_start_no_cooldown() {
    let mut world = with_claude(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"], 0);
    for task in ["a", "b", "c"] {
        fail(&mut world, task, "refusal", false);
    }
    fail(&mut world, "d", "one thing", true);
    for task in ["e", "f"] {
        fail(&mut world, task, "another", true);
    }
    world.exit("g", 0);
    for task in ["h", "i"] {
        fail(&mut world, task, "another", true);
    }
    assert_eq!(world.running(), ["j"]);
}

fn finish_with_usage(world: &mut World, task: &str, used_percent: u32) {
    let window =
        UsageWindow { name: "5-hour".into(), used_percent, resets_at: world.now.wall.plus(Duration::from_secs(3600)) };
    world.end_with(task, succeeded_with(RunInfo { usage_windows: vec![window], ..RunInfo::default() }));
}

#[test]
fn a_subscription_at_its_reserve_gets_no_work_until_its_window_resets() {
    let mut world = with_claude(&["a", "b", "c"], 20);
    finish_with_usage(&mut world, "a", 79);
    finish_with_usage(&mut world, "b", 80);
    assert!(world.why("c").contains("80% of its 5-hour window is used"));
    assert_eq!(cooldown_seconds(&world), 3600);
    world.wait(3600);
    assert_eq!(world.running(), ["c"]);
}

#[test]
fn a_lower_reserve_ends_the_cooldown_and_none_is_kept_by_default() {
    let mut world = with_claude(&["a", "b", "c"], 20);
    finish_with_usage(&mut world, "a", 85);
    set_reserve(&mut world, 0);
    finish_with_usage(&mut world, "b", 100);
    assert_eq!(world.running(), ["c"]);
}

#[test]
fn a_person_is_told_once_how_to_price_each_unknown_model() {
    let mut world = with_claude(&["a", "b", "c"], 0);
    for (task, model) in [("a", "novel"), ("b", "novel"), ("c", "other")] {
        world.end_with(task, succeeded_with(RunInfo { unknown_models: vec![model.into()], ..RunInfo::default() }));
    }
    let told: Vec<_> = world.state.notices.iter().filter(|notice| notice.text.contains("no price is known")).collect();
    assert_eq!(told.len(), 2);
    assert!(told[1].text.contains(r#""prices": {"novel": {"input""#));
}

#[test]
fn a_draft_is_charged_once() {
    let mut world = with_claude(&["a"], 0);
    let spend = Spend { usd: Some(2.0.into()), ..Spend::default() };
    for _ in 0..2 {
        world.tx(|tx, _| requests::charge_draft(tx, &"job".into(), spend));
    }
    world.wake();
    assert_eq!(world.allowance("a"), 8.0);
}

/// The provider turns the task's job away, and may name the seconds until it will take work again.
fn refuse(world: &mut World, task: &str, kind: ProviderErrorKind, reset_s: Option<u64>) {
    let until = reset_s.map(|seconds| world.now.wall.plus(Duration::from_secs(seconds)));
    let provider_error = ProviderError { until, ..ProviderError::new(kind, "no") };
    world.end(task, ExitReason::ProviderError { provider_error });
}

fn with_one_attempt_on_claude() -> World {
    World::with_config(json!({"runtime": "claude", "dispatch_command": null}), json!([{"id": "a", "max_attempts": 1}]))
}

#[test]
fn a_rate_limit_is_waited_out_until_its_reset_and_costs_no_attempt() {
    let mut world = with_one_attempt_on_claude();
    refuse(&mut world, "a", ProviderErrorKind::RateLimit, Some(7200));
    world.wait(7199);
    assert!(world.running().is_empty());
    world.wait(1);
    world.exit("a", 0);
    world.assert_achieved();
}

#[test]
fn an_outage_is_retried_with_a_growing_wait() {
    let mut world = with_one_attempt_on_claude();
    for seconds in [1, 2] {
        refuse(&mut world, "a", ProviderErrorKind::Outage, None);
        assert_eq!(cooldown_seconds(&world), seconds);
        world.wait(seconds);
    }
    world.exit("a", 0);
    world.assert_achieved();
}

#[test]
fn the_fallback_takes_over_while_a_runtime_is_on_cooldown() {
    let config = json!({"runtime": "claude", "dispatch_command": null, "fallback": {"command": "spare"}});
    let mut world = World::with_config(config, json!([{"id": "a", "max_attempts": 1}, {"id": "b", "depends_on": "a"}]));
    refuse(&mut world, "a", ProviderErrorKind::RateLimit, Some(7200));
    world.run(&[]);
    assert_eq!(world.commands_run("a")[1..], ["spare"]);
    assert_eq!(world.commands_run("b"), ["spare"]);
    world.assert_achieved();
}
