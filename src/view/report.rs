//! What came of each task: its evidence, cost and setbacks, and what its agent said.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::{Mark, Overview};
use crate::model::text::{excerpt, text_of};
use crate::model::{Attempt, Digest, JobRecord, Spend, State, Step, Task, TaskId, TaskKind};
use crate::runtime;

/// A line of an agent's closing words that has one of these is likely to admit something.
#[rustfmt::skip]
const CAVEAT_SIGNS: [&str; 22] = [
    "could not", "couldn't", "cannot", "can't", "unable to", "not able to", "wasn't able", "did not", "didn't",
    "haven't", "have not", "not yet", "not tested", "untested", "not verified", "skipped", "todo", "caveat",
    "limitation", "workaround", "assum", "however",
];
const MAX_CAVEATS: usize = 5;
const CAVEAT_CHARS: usize = 300;

#[derive(Serialize)]
pub struct Report {
    pub overview: Overview,
    pub description: String,
    pub criteria: Vec<CriterionReport>,
    pub tasks: Vec<TaskReport>,
}

#[derive(Serialize)]
pub struct CriterionReport {
    pub text: String,
    pub met: bool,
    pub evidence: Vec<Proof>,
}

#[derive(Serialize)]
pub struct TaskReport {
    pub id: TaskId,
    pub title: String,
    pub mark: Mark,
    pub attempts: u32,
    /// Of all its jobs that are over, as is `spend`.
    pub duration_ms: u64,
    pub spend: Spend,
    /// Its agents' jobs that reported no dollars.
    pub unpriced_jobs: usize,
    /// The command and checks of its latest attempt.
    pub evidence: Vec<Proof>,
    pub artifacts: Vec<Value>,
    /// On the branch.
    pub commit: Option<String>,
    pub failures: Vec<Setback>,
    /// What aos noticed around its jobs, such as a write to the user's own checkout.
    pub warnings: BTreeSet<String>,
    /// For a decision.
    pub answer: Option<String>,
    /// The end of what its agent last printed.
    pub closing_words: Option<String>,
    /// Lines of those, picked by their wording.
    pub caveats: Vec<String>,
}

#[derive(Serialize)]
pub struct Proof {
    pub command: String,
    pub passed: bool,
    pub ending: String,
    pub output_sha256: Option<Digest>,
    /// What it ran on, in a worktree.
    pub commit: Option<String>,
}

#[derive(Serialize)]
pub struct Setback {
    pub attempt: u32,
    pub reason: String,
}

impl Report {
    pub fn of(state: &State, overview: Overview) -> Self {
        let goal = &state.goal;
        let criteria = goal.spec.success_criteria.iter().map(|criterion| CriterionReport {
            text: criterion.text.clone(),
            met: goal.is_met(&criterion.id),
            evidence: proofs(goal.criteria.get(&criterion.id).map_or(&[], |progress| progress.fresh_job_records())),
        });
        Self {
            overview,
            description: goal.spec.description.clone(),
            criteria: criteria.collect(),
            tasks: state.tasks.values().map(|task| TaskReport::of(state, task)).collect(),
        }
    }
}

impl TaskReport {
    fn of(state: &State, task: &Task) -> Self {
        let jobs = || task.attempts.iter().flat_map(|attempt| &attempt.job_records);
        let agents = || jobs().filter(|job| job.step == Step::Agent).map(|job| &job.outcome);
        // Work that came from another tool, or from the goal before, has only its result.
        let inherited = || task.result.as_ref().filter(|_| task.spec.is_for_an_agent()).map(text_of);
        let said = agents().next_back().map(|job| job.tail.clone()).or_else(inherited);
        let closing_words = said.map(|said| runtime::closing_words(&said)).filter(|words| !words.is_empty());
        let setback = |attempt: &Attempt| {
            Some(Setback { attempt: attempt.number, reason: attempt.failure.as_ref()?.reason.clone() })
        };
        Self {
            id: task.id().clone(),
            title: task.spec.title.clone(),
            mark: Mark::of(state, task),
            answer: task.result.as_ref().filter(|_| task.spec.kind == TaskKind::Decision).map(text_of),
            attempts: task.attempts_used,
            duration_ms: jobs().map(|job| job.outcome.duration_ms).sum(),
            spend: task.spend(),
            unpriced_jobs: jobs().filter(|job| job.is_unpriced()).count(),
            commit: task.merged.as_ref().map(|merge| merge.work.commit.clone()),
            evidence: proofs(task.attempts.last().map_or(&[], |attempt| &attempt.job_records)),
            artifacts: task.artifacts.clone(),
            failures: task.attempts.iter().filter_map(setback).collect(),
            warnings: warnings(task),
            caveats: closing_words.as_deref().map(caveats).unwrap_or_default(),
            closing_words,
        }
    }
}

/// A later attempt may have mended what an earlier one was warned of, but not a write to the user's checkout.
fn warnings(task: &Task) -> BTreeSet<String> {
    let of_checkout = task.all_job_records().filter_map(|job| job.outcome.checkout_warning(job.step, Some(task.id())));
    task.job_records().iter().flat_map(|job| job.outcome.warnings.clone()).chain(of_checkout).collect()
}

/// An agent's own exit proves nothing, and neither does a check that was cut short.
fn proofs(jobs: &[JobRecord]) -> Vec<Proof> {
    let proof = |job: &JobRecord| Proof {
        command: job.command.clone(),
        passed: job.passed(),
        ending: job.verdict(),
        commit: job.outcome.commit.clone(),
        output_sha256: job.outcome.log.as_ref().map(|log| log.sha256.clone()),
    };
    jobs.iter()
        .filter(|job| !matches!(job.step, Step::Agent | Step::Merge) && !job.is_inconclusive())
        .map(proof)
        .collect()
}

/// The lines with a sign in them, and the items of a list whose heading has one.
fn caveats(words: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut is_under_heading = false;
    for line in words.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let plain = line.to_lowercase().replace('’', "'");
        let has_sign = CAVEAT_SIGNS.iter().any(|sign| plain.contains(sign));
        let item = ["- ", "* ", "• "].iter().find_map(|bullet| line.strip_prefix(bullet));
        let is_heading = item.is_none() && (line.starts_with('#') || line.trim_end_matches('*').ends_with(':'));
        let is_bare_heading = is_heading && line.split_whitespace().count() <= 3;
        if item.is_none() {
            is_under_heading = is_heading && has_sign;
        }
        if (has_sign || is_under_heading) && !is_bare_heading {
            found.push(excerpt(item.unwrap_or(line), CAVEAT_CHARS));
        }
    }
    found.split_off(found.len().saturating_sub(MAX_CAVEATS))
}

#[cfg(test)]
mod tests {
    use super::caveats;

    #[test]
    fn admissions_are_picked_out_with_the_lists_that_they_head() {
        let words =
            "Added coupons.\nI couldn’t run the browser tests.\n\n**Caveats:**\n- Euros only\n\nChanged:\n- cart.js";
        assert_eq!(caveats(words), ["I couldn’t run the browser tests.", "Euros only"]);
    }
}
