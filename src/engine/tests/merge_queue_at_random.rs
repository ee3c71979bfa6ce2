//! The merge queue with its jobs ending in any order. With no disk, this tries far deeper queues than the simulation.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::merge_queue::success_of;
use super::world::World;
use crate::engine::{JobStatus, requests};
use crate::model::{ExitReason, Job, Outcome, Phase, Step, TaskId};

const SEEDS: u64 = 150;
const MAX_MOVES: usize = 3000;
/// `bad` always fails, and `left` and `right` fail only together. Every other task must merge on its first attempt.
const TASKS: [&str; 9] = ["bad", "left", "right", "gated", "a", "b", "c", "d", "e"];

fn is_green(commit: &str) -> bool {
    let has = |task: &str| commit.split('+').any(|part| part == task);
    !(has("bad") || (has("left") && has("right")))
}

struct Run {
    world: World,
    rng: Rng,
    passed: HashSet<String>,
    /// The commit that each check worktree has been built for.
    built: HashMap<u32, String>,
    interrupted: HashSet<(TaskId, &'static str)>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let task = |id: &&str| {
            let approval = (*id == "gated").then_some("after");
            json!({"id": id, "checks": ["build", "test"], "max_attempts": 2, "approval": approval})
        };
        let config = json!({"max_parallel": rng.u8(1..=9), "max_parallel_checks": rng.choice([None, None, Some(1), Some(2)]), "prove": rng.bool()});
        let world = World::in_worktrees(config, TASKS.iter().map(task).collect::<Value>());
        Self { world, rng, passed: HashSet::new(), built: HashMap::new(), interrupted: HashSet::new() }
    }

    /// Whether to trouble the job in this way, which happens to each task at most once.
    fn troubles(&mut self, job: &Job, how: &'static str) -> bool {
        self.rng.u8(..8) == 0 && job.task().is_some_and(|task| self.interrupted.insert((task.clone(), how)))
    }

    fn outcome_of(&mut self, job: &Job) -> Outcome {
        let ended = |exit_reason| Outcome { exit_reason, candidate: None, ..success_of(job) };
        if job.stop.is_some() && self.rng.bool() {
            return ended(ExitReason::Stopped);
        }
        if !job.step().is_work() && self.troubles(job, "lost") {
            return ended(ExitReason::Lost);
        }
        if job.step() == Step::Merge && self.troubles(job, "conflict") {
            return ended(ExitReason::Conflict { files: vec!["log".into()] });
        }
        let (Some(worktree), Some(checkout)) = (job.kind.check_worktree(), job.kind.checkout()) else {
            return success_of(job);
        };
        let commit = checkout.commit().to_owned();
        if job.step() == Step::Comparison {
            // It runs the earlier checks itself, and may end before it has built anything.
            self.built.remove(&worktree);
            return if is_green(&commit) { success_of(job) } else { ended(ExitReason::Exited { code: 1 }) };
        }
        if job.kind.command() == "build" {
            self.built.insert(worktree, commit);
        } else if self.built.get(&worktree) != Some(&commit) {
            panic!("the test of {commit} lacks its build");
        } else if is_green(&commit) {
            self.passed.insert(commit);
        } else {
            return ended(ExitReason::Exited { code: 1 });
        }
        success_of(job)
    }

    /// Ends a job or acts as a person. Returns false once nothing is left to do.
    fn make_a_move(&mut self) -> bool {
        let job = self.rng.choice(self.world.state.jobs.values()).cloned();
        let awaits_approval = matches!(self.world.task("gated").phase, Phase::NeedsReview { .. });
        if awaits_approval && (job.is_none() || self.rng.u8(..10) == 0) {
            self.world.approve("gated");
        } else if self.world.task("e").is_open() && self.rng.u8(..100) == 0 {
            self.world.request(|tx, _| requests::cancel_tasks(tx, &["e".into()]));
        } else if let Some(job) = job {
            let outcome = self.outcome_of(&job);
            self.world.seen.jobs.insert(job.id, JobStatus::Over(Box::new(outcome)));
        } else {
            return false;
        }
        self.world.wake();
        true
    }

    fn check_invariants(&self) {
        let state = &self.world.state;
        for tip in state.branch.tips.iter().filter(|tip| *tip != "base") {
            assert!(self.passed.contains(tip), "{tip} merged without having passed");
        }
        let worktrees: Vec<u32> = state.jobs.values().filter_map(|job| job.kind.check_worktree()).collect();
        assert_eq!(worktrees.len(), HashSet::<&u32>::from_iter(&worktrees).len(), "two jobs share a worktree");
    }
}

#[test]
fn only_green_trees_merge_and_only_the_guilty_fail_in_whatever_order_jobs_end() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let (mut run, mut moves) = (Run::new(seed), 0);
        while run.make_a_move() {
            run.check_invariants();
            moves += 1;
            assert!(moves < MAX_MOVES, "the queue never empties");
        }
        let world = &run.world;
        for id in &TASKS[3..] {
            let is_cancelled = *id == "e" && !world.task(id).is_open();
            assert!(
                world.failures(id).is_empty() && (world.task(id).is_done() || is_cancelled),
                "{id}: {}",
                world.summary()
            );
        }
        assert_eq!(world.failures("bad").len(), 2);
        assert_ne!(world.task("left").is_done(), world.task("right").is_done(), "{}", world.summary());
    }
}
