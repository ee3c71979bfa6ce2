//! Runs the planner for `aos plan`. The engine drives it on a goal that exists only in memory, and only the spend is
//! saved.

use anyhow::{Result, bail, ensure};

use crate::engine::git::branch;
use crate::engine::goal::planner;
use crate::engine::money::budget;
use crate::engine::project::wallet;
use crate::engine::{self, JobStatus, Observed, Transaction};
use crate::job::{self, JobFiles, refuse_inside_job};
use crate::model::{Budget, Config, Job, Outcome, ProviderError, Remedy, Spend, State, Usd};
use crate::plan;
use crate::store::{ProjectLog, Root, clock, drafts, hinted};
use crate::workspace::Worktrees;

pub struct Draft {
    /// The tasks, as a plan's tables.
    pub text: String,
    pub tasks: usize,
    pub spend: Spend,
    pub warnings: Vec<String>,
}

/// The dollars that the planner may spend: `wanted`, or less if the wallet has less left.
pub fn planning_cap(root: &Root, config: &Config, wanted: Usd) -> Result<Usd> {
    let uncharged = drafts::all(root).iter().fold(Spend::default(), |sum, draft| sum.plus(draft.spend));
    let project = ProjectLog::open(root)?;
    Ok(wallet::for_planning(project.state(), config, wanted, uncharged.usd.unwrap_or_default(), clock::now().wall)?)
}

/// Asks the planner for tasks that fulfil `wish`. `watch` is called repeatedly while each job runs.
pub fn draft(root: &Root, config: &Config, wish: &str, budget: Budget, watch: impl FnMut(&JobFiles)) -> Result<Draft> {
    refuse_inside_job(root)?;
    let mut state = planner::state_for_drafting(config, wish, budget, clock::now());
    ensure!(
        planner::exists(&state),
        hinted("there is no agent to plan with", Remedy::Init.hint("finds those that are installed"))
    );
    let draft = run_planner(root, &mut state, watch);
    // No log names this goal, so `aos clean` would never find its worktree.
    let remove_worktree = || {
        Worktrees::of(root, state.branch_goal(), &config.isolation, Vec::new())?.abandon(state.branch.tip.as_deref())
    };
    let failure = if branch::is_used(&state) { remove_worktree().err() } else { None };
    let mut draft = draft?;
    draft.warnings.extend(failure.map(|error| format!("the planner's worktree stays: {error:#}")));
    Ok(draft)
}

fn run_planner(root: &Root, state: &mut State, mut watch: impl FnMut(&JobFiles)) -> Result<Draft> {
    let mut seen = Observed { attended: true, ..Observed::default() };
    loop {
        let mut unwritten_events = Vec::new();
        engine::run_between_ticks(&mut Transaction::new(state, &mut unwritten_events, clock::now()), &seen);
        if let Some(proposal) = state.proposals.first() {
            return Ok(Draft {
                text: plan::tasks_as_toml(&proposal.tasks),
                tasks: proposal.tasks.len(),
                spend: state.spent,
                warnings: state.unknown_models.iter().map(|model| budget::how_to_price(model)).collect(),
            });
        }
        let Some(job) = state.jobs.values().next() else {
            // Nothing here is recorded, so the end time of a cooldown would mean nothing.
            let cooldown = state.cooldowns.iter().next().map(|(runtime, provider_error)| {
                engine::describe_cooldown(*runtime, &ProviderError { until: None, ..provider_error.clone() })
            });
            let reason = cooldown.or(state.goal.blocked_reason.take()).unwrap_or_default();
            let message = format!("{reason} (spent: {})", state.spent);
            ensure!(state.exceeded.is_empty(), hinted(message, "`--planning-usd` allows more"));
            bail!(message);
        };
        let outcome = run_and_record(root, state, job, &mut watch)?;
        ensure!(
            outcome.exit_reason != crate::model::ExitReason::Stopped,
            "the planner was stopped ({})",
            state.spent.plus(outcome.spend)
        );
        seen.jobs = [(job.id.clone(), JobStatus::Over(Box::new(outcome)))].into();
    }
}

/// Runs one job to its end. The spend is saved as it grows, so that it counts even if this command is killed.
fn run_and_record(root: &Root, state: &State, job: &Job, mut watch: impl FnMut(&JobFiles)) -> Result<Outcome> {
    let save = |spend| drafts::save(root, &drafts::Draft { job: job.id.clone(), spend });
    let mut saved = Spend::default();
    let outcome = job::run_once(root, state, job, |files| {
        let spend = files.latest_report().spend;
        if spend != saved && save(spend).is_ok() {
            saved = spend;
        }
        watch(files);
    })?;
    if job.step().may_spend() && (outcome.spend != Spend::default() || outcome.exit_reason.is_success()) {
        save(outcome.spend)?;
    }
    Ok(outcome)
}
