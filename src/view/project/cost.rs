//! Where a project's money went, for `aos cost`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::Serialize;

use crate::job::{ClaimStatus, JobFiles};
use crate::model::{GoalId, Job, JobId, Spend, Timestamp, Usd};
use crate::store::spending::{Expense, Spending, model_of};
use crate::store::{ErrorReport, Root, clock, drafts, files, goals};
use crate::view::commands::report_in;

/// The row for what `aos plan` has spent, until a goal is charged for it.
const DRAFTS: &str = "(aos plan)";
/// The row for jobs that are no agent CLI's, and for spend from before a goal's log.
const NO_MODEL: &str = "(other)";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum CostGrouping {
    #[default]
    Goal,
    Model,
    Day,
}

/// A sum of expenses, with how far it can be relied on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub spend: Spend,
    /// Agents' jobs that have reported no dollars, and so are missing from `spend`.
    pub unknown_runs: usize,
    /// The part of `spend` from jobs that are still running.
    pub running: Usd,
}

impl Cost {
    fn add(&mut self, expense: &Expense, progress: Progress) {
        self.spend = self.spend.plus(expense.spend);
        self.unknown_runs += usize::from(expense.is_unknown);
        if progress == Progress::Running {
            self.running = Usd(self.running.0.saturating_add(expense.spend.usd.unwrap_or_default().0));
        }
    }

    /// `None` if something was used and nothing is known of its cost.
    pub fn usd(&self) -> Option<Usd> {
        let usd = self.spend.usd.unwrap_or_default();
        let is_unknown = self.unknown_runs > 0 || (self.spend.usd.is_none() && self.spend.tokens.is_some());
        if usd == Usd(0) && is_unknown { None } else { Some(usd) }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.usd() {
            None => f.write_str("unknown"),
            Some(usd) if self.spend.estimated => write!(f, "about {usd}"),
            Some(usd) if self.unknown_runs > 0 => write!(f, "at least {usd}"),
            Some(usd) => usd.fmt(f),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Running,
    Over,
}

pub struct CostRow {
    /// A goal's id, a model's name or a local date.
    pub key: String,
    /// Set for a goal.
    pub title: Option<String>,
    pub cost: Cost,
}

/// A goal whose log cannot be read to its end. What could be read is counted.
#[derive(Serialize)]
pub struct UnreadGoal {
    pub root: String,
    pub error: String,
}

pub struct CostReport {
    pub total: Cost,
    /// Days are in their order. Other rows have the dearest first.
    pub rows: Vec<CostRow>,
    pub damaged: Vec<UnreadGoal>,
}

impl CostReport {
    pub fn of_goal(root: &Root, since: Option<Timestamp>, by: CostGrouping) -> Self {
        let mut tally = Tally { since, by, ..Tally::default() };
        tally.add_goal(root);
        tally.into_report()
    }

    pub fn of_project(root: &Root, since: Option<Timestamp>, by: CostGrouping) -> Self {
        let mut tally = Tally { since, by, ..Tally::default() };
        // A goal may move to the archive meanwhile, so that is listed last.
        goals::unarchived(root).iter().for_each(|goal| tally.add_goal(goal));
        goals::archived(root).iter().for_each(|goal| tally.add_goal(goal));
        let saved_at = files::changed_at(&root.run("drafts")).unwrap_or_default();
        for draft in
            drafts::all(root).into_iter().filter(|draft| !tally.charged_drafts.contains(&draft.job)).collect::<Vec<_>>()
        {
            let expense =
                Expense { at: saved_at, spend: draft.spend, is_unknown: draft.spend.usd.is_none(), model: None };
            tally.add(DRAFTS, "not yet charged to a goal", &expense, Progress::Over);
        }
        tally.into_report()
    }
}

#[derive(Default)]
struct Tally {
    since: Option<Timestamp>,
    by: CostGrouping,
    total: Cost,
    rows: BTreeMap<String, CostRow>,
    damaged: Vec<UnreadGoal>,
    /// Each goal with when it was created, since ids that other tools chose may repeat.
    counted_goals: HashSet<(GoalId, String)>,
    charged_drafts: HashSet<JobId>,
}

impl Tally {
    fn add_goal(&mut self, root: &Root) {
        let Spending { state, expenses, before_log, error } = Spending::read(root);
        // A goal that has just moved to the archive is not damaged.
        if let Some(error) = error.filter(|_| root.moved_to().is_none()) {
            let error = report_in(root, ErrorReport::of(&error)).to_string();
            self.damaged.push(UnreadGoal { root: root.shown(root.dir()), error });
        }
        let goal = &state.goal;
        let identity = (goal.id.clone(), goal.created_at.clone());
        if !state.has_goal() || self.counted_goals.contains(&identity) {
            return;
        }
        self.counted_goals.insert(identity);
        self.charged_drafts.extend(state.drafts.keys().cloned());
        for expense in expenses.iter().chain(&before_log) {
            self.add(goal.id.as_str(), &goal.spec.title, expense, Progress::Over);
        }
        for (expense, progress) in state.jobs.values().filter_map(|job| unrecorded_expense(root, job)) {
            self.add(goal.id.as_str(), &goal.spec.title, &expense, progress);
        }
    }

    fn add(&mut self, goal: &str, title: &str, expense: &Expense, progress: Progress) {
        let is_nothing = expense.spend == Spend::default() && !expense.is_unknown;
        if is_nothing || self.since.is_some_and(|since| expense.at < since) {
            return;
        }
        let (key, title) = match self.by {
            CostGrouping::Goal => (goal.to_owned(), Some(title.to_owned())),
            CostGrouping::Model => (expense.model.clone().unwrap_or_else(|| NO_MODEL.into()), None),
            CostGrouping::Day => (expense.at.local_date(), None),
        };
        let row = self.rows.entry(key.clone()).or_insert(CostRow { key, title, cost: Cost::default() });
        row.cost.add(expense, progress);
        self.total.add(expense, progress);
    }

    fn into_report(self) -> CostReport {
        let mut rows: Vec<CostRow> = self.rows.into_values().collect();
        if self.by != CostGrouping::Day {
            rows.sort_by_key(|row| Reverse(row.cost.usd()));
        }
        CostReport { total: self.total, rows, damaged: self.damaged }
    }
}

/// What a job has cost whose end is not in the log yet. `None` if it has not begun.
fn unrecorded_expense(root: &Root, job: &Job) -> Option<(Expense, Progress)> {
    let files = JobFiles::new(root, &job.id);
    let (status, report, now) = (files.claim_status().ok()?, files.latest_report(), clock::now().wall);
    let (at, spend, run_info, progress) = match status {
        ClaimStatus::NotBegun => return None,
        ClaimStatus::Alive => (now, report.spend, report.run_info, Progress::Running),
        ClaimStatus::Lost => (job.started_at, report.spend, report.run_info, Progress::Over),
        ClaimStatus::Over(outcome) => (outcome.ended_at, outcome.spend, outcome.run_info.map(|it| *it), Progress::Over),
    };
    let is_unknown = job.step().is_by_an_agent() && spend.usd.is_none();
    Some((Expense { at, model: model_of(&job.kind, run_info.as_ref()), spend, is_unknown }, progress))
}
