//! A seeded simulation of the real engine, store, heartbeat step and commands. The clock and the jobs are fake, and the
//! disk tears writes, fails and loses power. Each move is one random action, after which the invariants are checked.
//!
//! `AOS_SIM_SECONDS=60` runs new seeds for that long, starting at `AOS_SIM_FROM`. `AOS_SIM_SEED=N` replays one seed and
//! prints its moves.

mod agents;
mod audit;
mod editor;
mod machine;
mod person;
mod plans;
mod repository;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use self::world::World;

const QUICK_SEEDS: u64 = 25;
const MAX_FAILURES: usize = 8;

fn number_from_env(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("a whole number"))
}

/// Returns the number of moves made, or `None` if an invariant was broken.
fn run(seed: u64, verbose: bool) -> Option<u64> {
    let result = catch_unwind(AssertUnwindSafe(|| {
        let mut world = World::new(seed, verbose);
        for _ in 0..world.rng.u32(20..400) {
            world.make_any_move();
        }
        world.finish_without_faults();
        world.moves
    }));
    result
        .inspect_err(|_| println!("seed {seed} failed. Replay it: AOS_SIM_SEED={seed} cargo test --lib simulation"))
        .ok()
}

#[test]
fn the_promises_hold_under_faults() {
    if let Some(seed) = number_from_env("AOS_SIM_SEED") {
        return assert!(run(seed, true).is_some());
    }
    let started = Instant::now();
    let first = number_from_env("AOS_SIM_FROM").unwrap_or(0);
    let seconds = number_from_env("AOS_SIM_SECONDS");
    let (mut seeds, mut moves, mut failed) = (0, 0, Vec::new());
    while failed.len() < MAX_FAILURES
        && seconds.map_or(seeds < QUICK_SEEDS, |limit| started.elapsed().as_secs() < limit)
    {
        match run(first + seeds, false) {
            Some(made) => moves += made,
            None => failed.push(first + seeds),
        }
        seeds += 1;
    }
    println!("{seeds} seeds from {first}, {moves} moves, in {} s", started.elapsed().as_secs());
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
