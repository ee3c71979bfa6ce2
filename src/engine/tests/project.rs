//! The project's rules: the wallet's rolling windows, and who gets the next slot.

use serde_json::{Value, json};

use super::world::World;
use crate::engine::project::report::{self, Place};
use crate::engine::project::share::{Share, Turn};
use crate::engine::project::turns::{Contender, next_turn};
use crate::engine::project::wallet;
use crate::model::{
    Config, GoalSource, GoalStatus, GoalSummary, ProjectChange, ProjectState, QueueEntry, Timestamp, Usd,
};

const HOUR: u64 = 3600;

fn report(project: &mut ProjectState, goal: GoalSummary) {
    project.apply(goal.spent_at, &ProjectChange::GoalReported { goal: Box::new(goal) });
}

/// Another goal, which has spent this much in all by that hour.
fn other_goal(usd: f64, hour: u64) -> GoalSummary {
    let spent_at = Timestamp::from_millis((hour * HOUR * 1000) as i64);
    GoalSummary {
        id: "other".into(),
        status: GoalStatus::Achieved,
        spent: usd.into(),
        spent_at,
        ..GoalSummary::default()
    }
}

/// A goal of one task, with an hour and $5, that has not started.
fn goal_under(limits: Value) -> World {
    let goal = json!({"budget": {"max_usd": 5, "max_wall_clock_s": HOUR}});
    World::unstarted(goal, json!({"limits": limits}), Value::Null, json!([{"id": "a"}]))
}

/// One step of the goal, with what the project allows it.
fn step(world: &mut World, project: &mut ProjectState) {
    world.seen.share = Share::of(project, &world.state, Turn::default(), world.now.wall);
    world.wake();
    for change in report::changes(project, &world.state, Place::Main, &[]) {
        project.apply(world.now.wall, &change);
    }
}

#[test]
fn work_waits_until_enough_spend_has_left_the_window_and_its_clock_stands_still() {
    let (mut world, mut project) = (goal_under(json!({"usd_per_day": 10})), ProjectState::default());
    report(&mut project, other_goal(1.0, 0));
    report(&mut project, other_goal(4.0, 2));
    report(&mut project, other_goal(12.0, 5));
    step(&mut world, &mut project);
    assert!(world.why("a").contains("`limits.usd_per_day` is spent ($12.00 of $10.00)"), "{}", world.why("a"));
    assert_eq!(world.state.goal.status, GoalStatus::Active);

    // The first dollar leaves the window at hour 24, which is not enough.
    world.wait(25 * HOUR);
    step(&mut world, &mut project);
    assert!(world.running().is_empty());
    world.wait(HOUR + 60);
    step(&mut world, &mut project);
    assert_eq!((world.allowance("a"), world.state.clock.used_ms), (2.0, 0));
}

#[test]
fn the_tighter_of_the_two_limits_binds_and_other_goals_reservations_count() {
    let (mut world, mut project) =
        (goal_under(json!({"usd_per_day": 10, "usd_per_week": 12})), ProjectState::default());
    report(&mut project, GoalSummary { reserved: Usd::from(1.5), ..other_goal(8.0, 0) });
    world.wait(48 * HOUR);
    step(&mut world, &mut project);
    assert_eq!(world.allowance("a"), 2.5);
}

#[test]
fn a_job_gives_up_half_of_its_allowance_to_a_goal_that_has_none() {
    let (mut world, mut project) = (goal_under(json!({"usd_per_day": 4})), ProjectState::default());
    step(&mut world, &mut project);
    assert_eq!(world.allowance("a"), 4.0);
    report(&mut project, GoalSummary { status: GoalStatus::Active, ..other_goal(0.0, 0) });
    step(&mut world, &mut project);
    assert_eq!(world.allowance("a"), 2.0);
}

#[test]
fn only_scheduled_runs_count_toward_the_default_limit_and_are_bound_by_it() {
    let (mut project, config, now) = (ProjectState::default(), Config::default(), Timestamp::default());
    let source = GoalSource::Schedule { name: "nightly".into(), due: now };
    let entry = Some(QueueEntry { source, ..QueueEntry::default() });
    report(&mut project, other_goal(100.0, 0));
    assert_eq!(wallet::reached(&wallet::windows(&project, &config, true, now)), None);
    report(&mut project, GoalSummary { id: "run".into(), entry, ..other_goal(50.0, 0) });
    assert!(wallet::reached(&wallet::windows(&project, &config, true, now)).is_some());
    assert_eq!(wallet::windows(&project, &config, false, now), []);
}

#[test]
fn a_slot_goes_by_priority_then_to_work_under_way_then_to_whoever_has_least() {
    let started = |ms| Contender { last_start: Some(Timestamp::from_millis(ms)), ..Contender::default() };
    let chosen = |contenders: &[Contender]| next_turn(contenders, 3).map(|(position, _)| position);
    let (finishing, busy) = (Contender { is_finishing: true, ..started(9) }, Contender { slots_used: 1, ..started(1) });
    assert_eq!(chosen(&[finishing.clone(), Contender { priority: 1, ..busy.clone() }]), Some(1));
    assert_eq!(chosen(&[Contender::default(), finishing]), Some(1));
    assert_eq!(chosen(&[busy.clone(), started(5), started(3)]), Some(2));
    assert_eq!(chosen(&[Contender { has_declined: true, ..started(1) }, started(5)]), Some(1));
    assert_eq!(chosen(&[busy.clone(), busy.clone(), busy, started(1)]), None);
}

#[test]
fn the_goal_in_the_users_folder_only_finishes_its_attempts_while_a_more_urgent_one_waits() {
    let waiting = |priority| Contender { shares_folder: true, priority, ..Contender::default() };
    let occupant = Contender { occupies_folder: true, slots_used: 1, ..waiting(0) };
    let turn = |only_finishes| Some((1, Turn { slots: Some(2), only_finishes }));
    assert_eq!(next_turn(&[waiting(0), occupant.clone()], 4), turn(false));
    assert_eq!(next_turn(&[waiting(1), occupant], 4), turn(true));
}
