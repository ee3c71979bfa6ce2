//! A seeded simulation: the real engine, store, heartbeat step and commands, on a pretend clock with pretend jobs
//! and a disk that tears, fails and loses power. After every move it checks the promises.
//!
//! `AOS_SIM_SECONDS=60` runs new seeds for that long, from `AOS_SIM_FROM`. `AOS_SIM_SEED=N` replays one, aloud.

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

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("a whole number"))
}

/// Returns how many moves it made, unless a promise was broken.
fn run(seed: u64, aloud: bool) -> Option<u64> {
    let story = catch_unwind(AssertUnwindSafe(|| {
        let mut world = World::new(seed, aloud);
        for _ in 0..world.rng.u32(20..400) {
            world.make_any_move();
        }
        world.calm_down();
        world.moves
    }));
    story
        .inspect_err(|_| println!("seed {seed} failed. Replay it: AOS_SIM_SEED={seed} cargo test --lib simulation"))
        .ok()
}

#[test]
fn the_promises_hold_under_faults() {
    if let Some(seed) = setting("AOS_SIM_SEED") {
        return assert!(run(seed, true).is_some());
    }
    let (began, first, seconds) = (Instant::now(), setting("AOS_SIM_FROM").unwrap_or(0), setting("AOS_SIM_SECONDS"));
    let (mut seeds, mut moves, mut failed) = (0, 0, Vec::new());
    while failed.len() < MAX_FAILURES && seconds.map_or(seeds < QUICK_SEEDS, |limit| began.elapsed().as_secs() < limit)
    {
        match run(first + seeds, false) {
            Some(made) => moves += made,
            None => failed.push(first + seeds),
        }
        seeds += 1;
    }
    println!("{seeds} seeds from {first}, {moves} moves, in {} s", began.elapsed().as_secs());
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
