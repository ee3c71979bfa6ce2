//! A fake git repository, and the invariants about what reaches the branch.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;

use super::machine::Machine;
use super::plans::chance;
use crate::model::{
    Candidate, ExitReason, Gate, GoalStatus, Job, JobKind, Outcome, State, Step, Suspicion, SuspicionKind, Task,
};

#[derive(Default)]
pub struct Repository {
    /// Each check that passed, with the commit that it ran on.
    passed: HashSet<(String, String)>,
    /// For each merged commit, the first commit that was made of the same work, before any rebase.
    origins: HashMap<String, String>,
    pub published: Option<String>,
}

impl Repository {
    /// Adds the git result to a job's outcome. With no `rng`, git always succeeds.
    pub fn finish(&mut self, job: &Job, head: u32, outcome: &mut Outcome, mut rng: Option<&mut Rng>) {
        let mut by_chance = |percent| rng.as_mut().is_some_and(|rng| chance(rng, percent));
        let succeeded = outcome.exit_reason.is_success();
        match &job.kind {
            JobKind::Agent(_)
            | JobKind::Claim { .. }
            | JobKind::Command { .. }
            | JobKind::Check { .. }
            | JobKind::Review(_)
            | JobKind::Plan(_) => {
                let Some(checkout) = job.kind.checkout() else { return };
                let commit = checkout.commit().to_owned();
                outcome.commit = Some(commit.clone());
                outcome.changed = job.step().is_work().then(|| !by_chance(30));
                if succeeded && job.step() == Step::Check {
                    self.passed.insert((job.kind.command().to_owned(), commit.clone()));
                }
            }
            _ if !succeeded => {}
            JobKind::Merge { .. } if by_chance(15) => {
                outcome.exit_reason = ExitReason::Conflict { files: vec!["a".into()] }
            }
            JobKind::Merge { onto, work, .. } => {
                let commit = if by_chance(15) { onto.clone() } else { format!("merge-{}", job.id) };
                let found =
                    Suspicion { kind: SuspicionKind::DeletedTest, path: "t".into(), line: None, detail: "gone".into() };
                let suspicions = Vec::from_iter((work.is_none() && commit != *onto && by_chance(20)).then_some(found));
                let origin = work.as_ref().map_or(&commit, |work| &self.origins[work]).clone();
                self.origins.entry(commit.clone()).or_insert(origin);
                outcome.candidate =
                    Some(Box::new(Candidate { onto: onto.clone(), commit, suspicions, ..Candidate::default() }));
            }
            JobKind::Open { .. } => outcome.commit = Some(head.to_string()),
            JobKind::Cleanup { cleanup, .. } => {
                (outcome.commit, self.published) = (Some(cleanup.tip.clone()), Some(cleanup.tip.clone()))
            }
        }
    }
}

/// Checks that the goal's merges form one line from its base to its tip.
pub fn check_branch(machine: &Machine, state: &State) {
    let merges =
        state.tasks.values().filter_map(|task| task.merged.as_ref()).filter(|merge| merge.goal == state.goal.id);
    let mut next_commit: HashMap<&String, &String> = HashMap::new();
    for merge in merges {
        assert!(next_commit.insert(&merge.work.onto, &merge.work.commit).is_none(), "two tasks were merged on one tip");
    }
    let mut tip = state.branch.base.as_ref();
    while let Some(next) = tip.and_then(|tip| next_commit.remove(tip)) {
        tip = Some(next);
    }
    assert!(next_commit.is_empty() && tip == state.branch.tip.as_ref(), "a merge is not on the branch");
    if let (GoalStatus::Achieved, Some(tip)) = (state.goal.status, tip) {
        assert_eq!(machine.repository.published.as_ref(), Some(tip), "achieved, and the ref trails");
        for check in state.goal.spec.success_criteria.iter().flat_map(|criterion| &criterion.checks) {
            assert!(
                machine.repository.passed.contains(&(check.clone(), tip.clone())),
                "`{check}` did not run on the tip"
            );
        }
    }
}

/// Checks that a task that has just become done was merged with its checks passed and its approval given.
pub fn check_merge(machine: &Machine, task: &Task) {
    let (repository, id) = (&machine.repository, task.id());
    let Some(first) = task.job_records().iter().find_map(|job| job.candidate()).filter(|_| task.is_done_here()) else {
        return;
    };
    let Some(merge) = &task.merged else {
        let is_by_hand = task.attempts.last().is_some_and(|attempt| {
            attempt.failure.is_some() || attempt.ended_at.is_some_and(|end| end.to_string() != task.updated_at)
        });
        return assert!(
            is_by_hand || task.candidate().is_some_and(Candidate::is_empty),
            "{id} is done, and its work is not merged"
        );
    };
    for check in &task.attempt_spec().checks {
        assert!(
            repository.passed.contains(&(check.clone(), merge.work.commit.clone())),
            "{id} was merged without `{check}`"
        );
    }
    if task.attempt_spec().has_gate(Gate::After) || (!first.suspicions.is_empty() && merge.work == *first) {
        let mut shown = machine.approvals.iter().flat_map(|shown| &shown.candidate);
        let origin = &repository.origins[&merge.work.commit];
        assert!(shown.any(|work| repository.origins[&work.commit] == *origin), "{id} merged work that nobody approved");
    }
}
