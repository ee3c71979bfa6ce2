//! A fake test suite for stories about evidence, and a way to run a whole goal with it.

use serde_json::{Value, json};

use super::merge_queue::success_of;
use super::world::World;
use crate::engine::JobStatus;
use crate::model::{ExitReason, Job, Outcome, Proof, Step, TestChanges, TestResults};

/// One run of a check, as the suite sees it.
pub struct Run<'a> {
    /// Named for what it contains, as in `base+a`. With only the tests of `a`, that is `base+tests-of-a`. It is empty in
    /// a shared folder.
    pub commit: &'a str,
    pub check: &'a str,
    /// How many runs there have been before, on any commit.
    pub number: usize,
}

pub fn exit(code: i32) -> Outcome {
    ended(ExitReason::Exited { code })
}

pub fn ended(exit_reason: ExitReason) -> Outcome {
    Outcome { exit_reason, ..Outcome::default() }
}

pub fn results(passed: &[&str], failed: &[&str]) -> Outcome {
    with_results(TestResults::of(passed, failed))
}

pub fn with_results(results: TestResults) -> Outcome {
    let code = (results.failed > 0).into();
    Outcome { tests: Some(Box::new(results)), ..exit(code) }
}

/// Tasks that each have the guard `test`.
pub fn guarded(ids: &[&str]) -> Value {
    ids.iter().map(|id| json!({"id": id, "checks": ["test"], "guards": ["test"]})).collect()
}

impl World {
    /// A goal in worktrees in which no job has ended. `config` needs only the keys that matter to the story.
    pub fn to_be_checked(goal: Value, config: Value, tasks: Value) -> Self {
        let mut all = json!({"workspace": "worktree", "max_parallel": 8, "retry_delay_s": 0});
        all.as_object_mut().unwrap().extend(config.as_object().unwrap().clone());
        Self::unstarted(goal, all, Value::Null, tasks).started()
    }

    /// Ends jobs until none is left. No task changes any test.
    pub fn run_suite(&mut self, suite: impl FnMut(Run) -> Outcome) {
        self.run_suite_with(None, suite);
    }

    /// Like `run_suite`, where each task changes the tests in this way.
    pub fn run_suite_with(&mut self, changes: Option<TestChanges>, mut suite: impl FnMut(Run) -> Outcome) {
        let seq = |job: &&Job| job.id.as_str().split('-').next().unwrap().parse::<u64>().unwrap();
        let mut number = 0;
        self.wake();
        while let Some(job) = self.state.jobs.values().min_by_key(seq) {
            let mut outcome = success_of(job);
            if job.stop.is_some() {
                outcome = ended(ExitReason::Stopped);
            } else if let Some(work) = &mut outcome.candidate {
                let commit = format!("{}+tests-of-{}", work.onto, job.task().unwrap());
                let none = TestChanges { commit: work.onto.clone(), ..TestChanges::default() };
                work.test_changes = Some(Box::new(changes.clone().map_or(none, |all| TestChanges { commit, ..all })));
            } else if matches!(job.step(), Step::Check | Step::Comparison) {
                let commit = outcome.commit.as_deref().unwrap_or_default();
                let run = suite(Run { commit, check: job.kind.command(), number });
                outcome = Outcome { commit: outcome.commit, ..run };
                number += 1;
                assert!(number < 500, "the checks never end");
            }
            self.seen.jobs.insert(job.id.clone(), JobStatus::Over(Box::new(outcome)));
            self.wake();
        }
    }

    pub fn standing(&self, task: &str) -> String {
        self.task(task).standing().map_or_else(|| self.task(task).status().to_string(), |it| it.to_string())
    }

    pub fn proof(&self, task: &str) -> String {
        self.task(task).proof().map(Proof::to_string).unwrap_or_default()
    }

    /// How many jobs of this step the task has had.
    pub fn count(&self, task: &str, step: Step) -> usize {
        self.task(task).all_job_records().filter(|job| job.step == step).count()
    }

    pub fn last_failure(&self, task: &str) -> &str {
        &self.task(task).last_failure.as_ref().unwrap().reason
    }
}
