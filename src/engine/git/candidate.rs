//! Queries about an attempt's candidate: its work as one commit, which is what gets checked and merged.

use crate::model::text::listed;
use crate::model::{Candidate, JobRecord, State, Step, Suspicion, Task, TestGuard};

/// Whether the attempt's work goes through the merge queue. A command that changed no file has nothing to merge, so its
/// checks run in its own worktree, where its build output is.
pub fn is_needed(task: &Task) -> bool {
    let changed_nothing = |job: &JobRecord| job.step == Step::Command && job.outcome.changed == Some(false);
    task.is_isolated() && !task.job_records().first().is_some_and(changed_nothing)
}

/// The attempt's latest merge job, however it ended.
pub fn latest_merge(task: &Task) -> Option<&JobRecord> {
    task.job_records().iter().rfind(|job| job.step == Step::Merge)
}

/// The candidate that is being checked. Unlike `Task::candidate`, it is `None` once a new one has been asked for.
pub fn current<'a>(state: &State, task: &'a Task) -> Option<&'a Candidate> {
    if state.job_of(task.id()).is_some_and(|job| job.step() == Step::Merge) {
        return None;
    }
    latest_merge(task)?.candidate()
}

/// The attempt's check jobs that count for its files as they are now, oldest first. If an earlier candidate had the
/// same tree and passed every check, those are its jobs.
pub fn check_records(task: &Task) -> Vec<&JobRecord> {
    let outdated_jobs = task.attempts.last().map_or(0, |attempt| attempt.jobs_before_approval);
    let mut passed_trees: Vec<(&String, Vec<&JobRecord>)> = Vec::new();
    let (mut tree, mut checks) = (None, Vec::new());
    for job in task.job_records().iter().skip(outdated_jobs) {
        if job.step == Step::Check {
            checks.push(job);
        } else if job.step == Step::Merge || job.outcome.changed == Some(true) {
            // A merge changes the files, and so may a reviewer.
            let earlier_checks = std::mem::take(&mut checks);
            if let Some(tree) = tree
                && has_all_checks_passed(task, &earlier_checks)
            {
                passed_trees.push((tree, earlier_checks));
            }
            tree = job.candidate().and_then(|work| work.tree.as_ref());
        }
    }
    match passed_trees.into_iter().find(|(passed, _)| Some(*passed) == tree) {
        Some((_, earlier_checks)) => [earlier_checks, checks].concat(),
        None => checks,
    }
}

/// Checks are reused only if all have passed, since a later check may need what an earlier one built.
fn has_all_checks_passed(task: &Task, records: &[&JobRecord]) -> bool {
    let has_passed = |check: &String| records.iter().rfind(|job| job.command == *check).is_some_and(|job| job.passed());
    task.attempt_spec().checks.iter().all(has_passed)
}

/// What the task's latest work has lost in a conflict, in words.
pub fn describe_lost_work(task: &Task) -> Option<String> {
    let files = task.lost_in_conflict();
    if files.is_empty() {
        None
    } else if task.is_sync() {
        Some(format!("it kept only one side of the conflict in {}", listed(files)))
    } else {
        Some(format!("its change to {} was lost in a conflict, and not made again", listed(files)))
    }
}

/// The test guard's findings that a person must see before the work merges.
pub fn blocking_suspicions<'a>(state: &State, task: &'a Task) -> impl Iterator<Item = &'a Suspicion> + use<'a> {
    let is_strict = state.config.isolation.test_guard == TestGuard::Strict;
    task.candidate()
        .into_iter()
        .flat_map(|work| &work.suspicions)
        .filter(move |found| is_strict || !found.kind.is_mild())
}
