//! Property tests of the merge, over random histories. A definition is built from a row of small numbers, one for each
//! field that merges separately, so the right answer can be worked out on the numbers. Zero leaves a field out.

use std::fmt::Debug;

use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::merge;
use crate::model::{Budget, Criterion, GoalSpec, Object, TaskSpec, Usd};

type Row = [u8; 8];

fn set(value: u8) -> Option<u8> {
    (value > 0).then_some(value)
}

fn words(count: u8) -> Vec<String> {
    (0..count).map(|n| format!("word {n} of {count}")).collect()
}

fn object(values: &[u8]) -> Object {
    values.iter().enumerate().filter_map(|(n, value)| Some((format!("key{n}"), json!(set(*value)?)))).collect()
}

fn task(row: Row) -> TaskSpec {
    TaskSpec {
        title: words(row[0]).concat(),
        checks: words(row[1]),
        timeout_s: set(row[2]).map(f64::from),
        priority: row[3].into(),
        inputs: object(&row[4..6]),
        extra: object(&row[6..]),
        ..TaskSpec::default()
    }
}

fn goal(row: Row) -> GoalSpec {
    let criterion = |id: &str| Criterion { id: id.into(), ..Criterion::default() };
    let lasting = Criterion { checks: words(row[0]), extra: object(&row[1..3]), ..criterion("lasting") };
    let passing = set(row[3]).map(|count| Criterion { checks: words(count), ..criterion("passing") });
    let budget = Budget {
        max_usd: set(row[4]).map(|micros| Usd(micros.into())),
        max_ticks: set(row[5]).map(u64::from),
        extra: object(&row[6..]),
        ..Budget::default()
    };
    GoalSpec { success_criteria: [lasting].into_iter().chain(passing).collect(), budget, ..GoalSpec::default() }
}

fn edited(row: Row, rng: &mut Rng) -> Row {
    row.map(|value| if rng.u8(..4) == 0 { rng.u8(..4) } else { value })
}

/// Calls `check` with a save, and the versions from the one that its editor opened to the current one.
fn for_any_history(check: impl Fn(Row, &[Row], &mut Rng)) {
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let mut versions = vec![Row::default().map(|_| rng.u8(..3))];
        for latest in 0..rng.usize(..4) {
            versions.push(edited(versions[latest], &mut rng));
        }
        check(edited(versions[0], &mut rng), &versions, &mut rng);
    }
}

fn assert_merges_to(expected: Row, saved: Row, versions: &[Row]) {
    fn of<T>(build: fn(Row) -> T, expected: Row, saved: Row, versions: &[Row])
    where
        T: Clone + Debug + PartialEq + Serialize + DeserializeOwned,
    {
        let built: Vec<T> = versions.iter().copied().map(build).collect();
        assert_eq!(merge(&build(saved), &built), build(expected), "{saved:?} saved over {versions:?}");
    }
    of(task, expected, saved, versions);
    of(goal, expected, saved, versions);
}

fn field_by_field(saved: Row, versions: &[Row]) -> Row {
    let is_new = |field: usize| versions.iter().all(|version| version[field] != saved[field]);
    std::array::from_fn(|field| if is_new(field) { saved[field] } else { versions[versions.len() - 1][field] })
}

#[test]
fn a_field_takes_a_new_value_from_the_save_and_otherwise_stays() {
    for_any_history(|saved, versions, _| assert_merges_to(field_by_field(saved, versions), saved, versions));
}

#[test]
fn saving_any_earlier_version_rolls_nothing_back() {
    for_any_history(|_, versions, rng| {
        assert_merges_to(versions[versions.len() - 1], *rng.choice(versions).unwrap(), versions);
    });
}

#[test]
fn edits_to_different_fields_are_both_kept_in_either_order() {
    for_any_history(|both, versions, rng| {
        let (opened, is_ours) = (versions[0], Row::default().map(|_| rng.bool()));
        let half = |side| std::array::from_fn(|field| if is_ours[field] == side { both[field] } else { opened[field] });
        assert_merges_to(both, half(true), &[opened, half(false)]);
        assert_merges_to(both, half(false), &[opened, half(true)]);
    });
}

#[test]
fn the_same_buffer_saved_again_changes_nothing_whatever_came_between() {
    for_any_history(|saved, versions, rng| {
        let merged = field_by_field(saved, versions);
        let later = edited(merged, rng);
        assert_merges_to(later, saved, &[versions, &[merged, later]].concat());
    });
}
