//! Tasks are checked side by side, and a commit merges only if exactly it passed.

use serde_json::{Value, json};

use super::world::World;
use crate::engine::{JobStatus, requests};
use crate::model::{
    Candidate, Cause, Change, ExitReason, Job, JobKind, Outcome, Step, StopReason, Suspicion, SuspicionKind,
};

const SUCCESS: ExitReason = ExitReason::Exited { code: 0 };

/// A fake git, in which a commit is named for what it contains: `base+a+b` has the work of `a` and then that of `b`.
impl World {
    /// A goal in worktrees with eight slots, whose branch is open and whose first tasks have started.
    pub fn in_worktrees(config: Value, tasks: Value) -> Self {
        Self::goal_in_worktrees(json!({}), config, tasks)
    }

    pub fn goal_in_worktrees(goal: Value, changes: Value, tasks: Value) -> Self {
        let mut config = json!({"workspace": "worktree", "max_parallel": 8, "retry_delay_s": 0});
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let mut world = Self::unstarted(goal, config, Value::Null, tasks).started();
        world.run_git_jobs();
        world
    }

    /// Lets every merge and every job of the branch succeed, until none is left.
    pub fn run_git_jobs(&mut self) {
        let is_git = |job: &&Job| job.step() == Step::Merge || job.owner == crate::model::Owner::Branch;
        while let Some(job) = self.state.jobs.values().find(is_git) {
            self.seen.jobs.insert(job.id.clone(), JobStatus::Over(Box::new(success_of(job))));
            self.wake();
        }
    }

    /// The task's agent ends with a change, which is then merged into a candidate.
    pub fn finish_work(&mut self, task: &str) {
        self.pass(task);
    }

    /// The task's job succeeds, and so do the git jobs that follow.
    pub fn pass(&mut self, task: &str) {
        self.end_with(task, success_of(self.job(task)));
        self.run_git_jobs();
    }

    /// The task's job exits with 1, and the git jobs that follow succeed.
    pub fn fail(&mut self, task: &str) {
        self.end_with(task, Outcome { exit_reason: ExitReason::Exited { code: 1 }, ..success_of(self.job(task)) });
        self.run_git_jobs();
    }

    /// Ends each job that has been told to stop.
    pub fn end_stopped_jobs(&mut self) {
        while let Some(job) = self.state.jobs.values().find(|job| job.stop.is_some()) {
            let outcome = Outcome { exit_reason: ExitReason::Stopped, ..Outcome::default() };
            self.seen.jobs.insert(job.id.clone(), JobStatus::Over(Box::new(outcome)));
            self.wake();
        }
        self.run_git_jobs();
    }

    /// The commit that the task's running check is on.
    #[track_caller]
    pub fn checking(&self, task: &str) -> &str {
        assert_eq!(self.job(task).step(), Step::Check, "{task}");
        self.job(task).kind.checkout().unwrap().commit()
    }

    pub fn tip(&self) -> &str {
        self.state.branch.tip.as_deref().unwrap()
    }

    /// The task's agent ends, and its merge meets a conflict in `file`.
    fn finish_in_conflict(&mut self, task: &str, file: &str) {
        self.end_with(task, success_of(self.job(task)));
        assert_eq!(self.job(task).step(), Step::Merge);
        self.end(task, ExitReason::Conflict { files: vec![file.into()] });
    }

    /// Fails the task's check as often as it is run on this commit.
    fn fail_for_good(&mut self, task: &str) {
        let commit = self.checking(task).to_owned();
        let is_on_commit = |job: &Job| job.step() == Step::Check && job.kind.checkout().unwrap().commit() == commit;
        while self.state.job_of(&task.into()).is_some_and(is_on_commit) {
            self.fail(task);
        }
    }
}

/// How the job ends if all goes well.
pub fn success_of(job: &Job) -> Outcome {
    let mut outcome = Outcome { exit_reason: SUCCESS, ..Outcome::default() };
    outcome.commit = job.kind.checkout().map(|checkout| checkout.commit().to_owned());
    outcome.changed = job.step().is_work().then_some(true);
    match &job.kind {
        JobKind::Merge { onto, .. } => {
            let commit = format!("{onto}+{}", job.task().unwrap());
            let work = Candidate { onto: onto.clone(), tree: Some(commit.clone()), commit, ..Candidate::default() };
            outcome.candidate = Some(Box::new(work));
        }
        JobKind::Open { .. } => outcome.commit = Some("base".into()),
        JobKind::Cleanup { cleanup, .. } => outcome.commit = Some(cleanup.tip.clone()),
        _ => {}
    }
    outcome
}

fn checked(ids: &[&str]) -> Value {
    ids.iter().map(|id| json!({"id": id, "checks": ["test"]})).collect()
}

/// The agents of these tasks have finished in this order, and their checks are running.
fn queue_of(ids: &[&str]) -> World {
    let mut world = World::in_worktrees(json!({}), checked(ids));
    ids.iter().for_each(|id| world.finish_work(id));
    world
}

#[test]
fn tasks_are_checked_side_by_side_on_those_ahead_and_merge_in_order() {
    let mut world = queue_of(&["a", "b", "c"]);
    assert_eq!(["a", "b", "c"].map(|id| world.checking(id)), ["base+a", "base+a+b", "base+a+b+c"]);
    assert_eq!(["a", "b", "c"].map(|id| world.job(id).kind.check_worktree().unwrap()), [0, 1, 2]);
    world.pass("c");
    world.pass("b");
    assert_eq!((world.tip(), world.why("c").as_str()), ("base", "waits its turn to merge, after b"));
    world.pass("a");
    assert_eq!(world.tip(), "base+a+b+c");
    assert_eq!(world.commands_run("c").iter().filter(|command| **command == "test").count(), 1);
    world.assert_achieved();
}

#[test]
fn when_one_fails_those_behind_it_are_checked_again_without_it_at_no_attempt() {
    let mut world = queue_of(&["a", "b", "c"]);
    world.pass("b");
    world.fail_for_good("a");
    assert_eq!(world.job("c").stop, Some(StopReason::Outdated));
    world.end_stopped_jobs();
    assert_eq!((world.tip(), world.checking("b"), world.checking("c")), ("base", "base+b", "base+b+c"));
    world.pass("b");
    world.pass("c");
    assert_eq!((world.tip(), world.failures("a")), ("base+b+c", vec![Cause::Check]));
    assert_eq!(["b", "c"].map(|id| world.task(id).attempts.len()), [1, 1]);
}

#[test]
fn a_failure_on_top_of_a_task_that_then_leaves_is_not_blamed() {
    let fails: fn(&mut World) = |world| world.fail_for_good("a");
    let is_cancelled: fn(&mut World) = |world| world.request(|tx, _| requests::cancel_tasks(tx, &["a".into()]));
    for leave in [fails, is_cancelled] {
        let mut world = queue_of(&["a", "b"]);
        world.fail_for_good("b");
        assert_eq!(world.why("b"), "waits its turn to merge, after a");
        leave(&mut world);
        world.end_stopped_jobs();
        assert_eq!(world.checking("b"), "base+b");
        world.pass("b");
        assert_eq!((world.tip(), world.failures("b")), ("base+b", vec![]));
    }
}

#[test]
fn a_failure_on_top_of_work_that_merges_is_blamed_and_holds_up_nobody() {
    let mut world = queue_of(&["a", "b", "c"]);
    world.fail_for_good("b");
    world.end_stopped_jobs();
    assert_eq!(world.checking("c"), "base+a+c");
    world.pass("c");
    world.pass("a");
    assert_eq!((world.tip(), world.failures("b")), ("base+a+c", vec![Cause::Check]));
}

#[test]
fn work_that_waits_for_a_person_is_checked_on_the_tip_and_holds_up_nobody() {
    let tasks = json!([{"id": "a", "checks": ["test"]}, {"id": "gated", "checks": ["test"], "approval": "after"},
        {"id": "b", "checks": ["test"]}]);
    let mut world = World::in_worktrees(json!({}), tasks);
    ["a", "gated", "b"].iter().for_each(|id| world.finish_work(id));
    assert_eq!((world.checking("gated"), world.checking("b")), ("base+gated", "base+a+b"));
    ["a", "b", "gated"].iter().for_each(|id| world.pass(id));
    assert_eq!(world.summary(), "a: done, gated: needs_review, b: done");
    world.approve("gated");
    world.wake();
    world.run_git_jobs();
    assert_eq!(world.checking("gated"), "base+a+b+gated");
}

#[test]
fn work_in_review_holds_up_nobody() {
    let tasks = json!([{"id": "a", "checks": ["test"]}, {"id": "b", "command": "make", "checks": ["test"]}]);
    let mut world = World::in_worktrees(json!({"review": {"command": "reviewer"}}), tasks);
    world.finish_work("a");
    world.finish_work("b");
    world.pass("a");
    world.pass("b");
    assert_eq!((world.job("a").step(), world.tip()), (Step::Review, "base+b"));
}

#[test]
fn work_that_the_test_guard_flags_leaves_the_queue_before_its_checks() {
    let mut world = World::in_worktrees(json!({}), checked(&["a", "b"]));
    world.finish_work("a");
    world.end_with("b", success_of(world.job("b")));
    for own_commit in [Some("own".to_owned()), None] {
        let mut outcome = success_of(world.job("b"));
        let found = Suspicion { kind: SuspicionKind::DeletedTest, path: "t".into(), line: None, detail: "gone".into() };
        let work = outcome.candidate.as_mut().unwrap();
        (work.own_commit, work.suspicions) = (own_commit, vec![found]);
        world.end_with("b", outcome);
    }
    assert_eq!(world.checking("b"), "base+b");
}

#[test]
fn a_tasks_checks_share_one_worktree_and_the_head_of_the_queue_goes_first() {
    let tasks: Value = ["c", "b", "a"].iter().map(|id| json!({"id": id, "checks": ["build", "test"]})).collect();
    let mut world = World::in_worktrees(json!({"max_parallel_checks": 1}), tasks);
    ["a", "b", "c"].iter().for_each(|id| world.finish_work(id));
    assert_eq!(world.why("b"), "waits for another check to end (max_parallel_checks is 1)");
    let worktree = world.job("a").kind.check_worktree();
    world.pass("a");
    assert_eq!((world.job("a").kind.command(), world.job("a").kind.check_worktree()), ("test", worktree));
    world.pass("a");
    assert_eq!(world.checking("b"), "base+a+b");
}

#[test]
fn a_tree_that_has_passed_is_not_checked_again_in_a_new_candidate() {
    let mut world = queue_of(&["a", "b"]);
    world.pass("b");
    world.request(|tx, _| requests::cancel_tasks(tx, &["a".into()]));
    // The work of `b` included that of `a`, so the tree is the same without it.
    let mut outcome = success_of(world.job("b"));
    outcome.candidate.as_mut().unwrap().tree = Some("base+a+b".into());
    world.end_with("b", outcome);
    assert_eq!(world.tip(), "base+b");
}

#[test]
fn the_goal_runs_only_the_checks_that_have_not_passed_on_the_tip_since_the_last_work() {
    let goal = json!({"success_criteria": [{"id": "works", "text": "It works", "checks": ["test", "e2e"]}]});
    let mut world = World::goal_in_worktrees(goal.clone(), json!({}), checked(&["a"]));
    world.finish_work("a");
    world.pass("a");
    assert_eq!(world.job("works").kind.command(), "e2e");
    assert!(matches!(world.events_of("check_reused")[0].change, Change::CheckReused { .. }));
    world.pass("works");
    world.assert_achieved();

    let tasks = json!([{"id": "a", "checks": ["test"]}, {"id": "deploy", "command": "deploy", "depends_on": ["a"]}]);
    let mut world = World::goal_in_worktrees(goal, json!({}), tasks);
    world.finish_work("a");
    world.pass("a");
    world.end_with("deploy", Outcome { changed: Some(false), ..success_of(world.job("deploy")) });
    world.run_git_jobs();
    assert_eq!(world.job("works").kind.command(), "test");
}

#[test]
fn a_conflict_with_work_that_never_merges_costs_nothing() {
    let mut world = World::in_worktrees(json!({}), checked(&["a", "b"]));
    world.finish_work("a");
    world.finish_in_conflict("b", "log");
    assert_eq!(world.why("b"), "waits its turn to merge, after a");
    world.fail_for_good("a");
    assert_eq!((world.checking("b"), world.task("b").attempts.len()), ("base+b", 1));
}

#[test]
fn conflicts_use_no_attempt_and_those_in_one_file_are_resolved_one_after_another() {
    let tasks: Value = ["a", "b", "c", "d"].iter().map(|id| json!({"id": id, "max_attempts": 1})).collect();
    let mut world = World::in_worktrees(json!({}), tasks);
    world.finish_work("a");
    world.finish_in_conflict("b", "log");
    world.finish_in_conflict("c", "log");
    world.finish_in_conflict("d", "other");
    assert_eq!(
        (world.running(), world.why("c").as_str()),
        (vec!["b", "d"], "waits for b to resolve its conflict first")
    );
    ["b", "c", "d"].iter().for_each(|id| world.finish_work(id));
    assert_eq!((world.tip(), world.task("c").attempts_used), ("base+a+b+c+d", 1));
    world.assert_achieved();
}

#[test]
fn after_two_conflicts_a_task_merges_before_other_work() {
    let mut world = World::in_worktrees(json!({}), json!([{"id": "a"}, {"id": "b"}]));
    world.finish_in_conflict("a", "log");
    world.finish_in_conflict("a", "log");
    world.finish_work("b");
    assert_eq!(world.why("b"), "waits for a to resolve its conflict first");
    world.finish_work("a");
    assert_eq!(world.tip(), "base+a+b");
}

#[test]
fn past_max_conflicts_a_task_waits_for_a_person() {
    let mut world = World::in_worktrees(json!({"max_conflicts": 2}), json!([{"id": "a"}]));
    (0..3).for_each(|_| world.finish_in_conflict("a", "log"));
    world.assert_blocked(&["conflict in log, after the 2 resolutions that `max_conflicts` allows", "aos retry a"]);
    world.request(|tx, _| requests::retry(tx, &"a".into(), 1, /* checks_only */ false));
    world.finish_in_conflict("a", "log");
    assert_eq!(world.running(), ["a"]);
}
