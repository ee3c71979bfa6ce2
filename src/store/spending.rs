//! Reads what a goal has spent from its log, one charge at a time.

use std::fs::File;

use anyhow::{Context, Result};

use super::log::{self, Chain};
use super::system::files;
use super::{Root, Snapshot};
use crate::model::{Actor, Change, Event, JobKind, RunInfo, Spend, State, Timestamp};

/// What one job cost.
#[derive(Clone, Debug, Default)]
pub struct Expense {
    pub at: Timestamp,
    /// The model, or else the agent CLI. `None` if neither is known, as for a shell command.
    pub model: Option<String>,
    pub spend: Spend,
    /// An agent ran and reported no dollars.
    pub is_unknown: bool,
}

/// What a goal's finished jobs have cost.
#[derive(Default)]
pub struct Spending {
    /// The state after the last event that could be read.
    pub state: State,
    pub expenses: Vec<Expense>,
    /// What the goal's files said it had spent when aos adopted them. Spend that a goal took over from the one that it
    /// continues is nowhere in here, since it is in that goal's log.
    pub before_log: Option<Expense>,
    /// Why the rest of the log cannot be read.
    pub error: Option<anyhow::Error>,
}

impl Spending {
    pub fn read(root: &Root) -> Self {
        let mut spending = Self::default();
        spending.error = spending.read_log(root).err();
        spending
    }

    fn read_log(&mut self, root: &Root) -> Result<()> {
        let path = root.log();
        if let Some(file) = files::optional(File::open(&path)).with_context(|| files::cannot("open", &path))? {
            Chain::default().read_on(log::bytes_from(&file, 0), |event| self.add(&event))?;
        }
        // This fails for a log that was cut short, and reads the files of a root that aos has yet to adopt.
        let current = Snapshot::load(root)?.replay.state;
        if !self.state.has_goal() && current.has_goal() {
            let at = Timestamp::parse(&current.goal.created_at).unwrap_or_default();
            self.before_log = Some(Expense { at, spend: current.spent, ..Expense::default() });
            self.state = current;
        }
        Ok(())
    }

    fn add(&mut self, event: &Event) {
        let (mut expense, unpriced_before) = (Expense { at: event.ts, ..Expense::default() }, self.state.unpriced_jobs);
        match &event.change {
            Change::GoalCreated(start) if event.actor == Actor::File => {
                let at = start.created_at.as_deref().and_then(Timestamp::parse).unwrap_or(event.ts);
                self.before_log = Some(Expense { at, spend: start.spent, ..Expense::default() });
            }
            Change::DraftCharged { spend, .. } => expense.spend = *spend,
            Change::JobEnded { job, outcome, .. } if let Some(job) = self.state.jobs.get(job) => {
                // A job may have ended long before a heartbeat recorded that. A lost one has no time of its own.
                if (job.started_at..event.ts).contains(&outcome.ended_at) {
                    expense.at = outcome.ended_at;
                }
                expense.model = model_of(&job.kind, outcome.run_info.as_deref());
                expense.spend = outcome.spend;
            }
            _ => {}
        }
        self.state.apply(event);
        expense.is_unknown = self.state.unpriced_jobs > unpriced_before;
        if expense.is_unknown || expense.spend != Spend::default() {
            self.expenses.push(expense);
        }
    }
}

/// The model that a job reported, or else the one that it was told to use, or else its agent CLI.
pub fn model_of(job: &JobKind, run_info: Option<&RunInfo>) -> Option<String> {
    let reported = run_info.and_then(|run_info| run_info.model.clone()).filter(|model| !model.is_empty());
    reported.or_else(|| job.cli().map(|cli| cli.model.clone().unwrap_or_else(|| cli.runtime.to_string())))
}
