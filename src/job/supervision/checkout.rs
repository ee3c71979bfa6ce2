//! What a supervisor does in git before and after a job's command, as the job's site asks.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::job::cluster::Start;
use crate::job::files::JobFiles;
use crate::model::text::{excerpt, printable};
use crate::model::{Checkout, ExitReason, GoalId, Isolation, Job, Outcome, State, Step, Task, TaskId};
use crate::secrets::Secrets;
use crate::store::Root;
use crate::workspace::{self, DoneTasks, MergeRules, PreparedWorktree, Worktrees};

const MAX_SUBJECT_CHARS: usize = 100;
const MAX_BODY_CHARS: usize = 2000;

/// What the site's work needs to know of the state.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckoutSettings {
    settings: Isolation,
    rules: MergeRules,
    past: DoneTasks,
    /// The tip under the work that a reviewer is shown.
    onto: Option<String>,
}

impl CheckoutSettings {
    pub fn of(state: &State, job: &Job, task: Option<&Task>) -> Self {
        let rules = task.filter(|_| job.step == Step::Merge).map(|task| {
            let spec = task.attempt_spec();
            let body: String = spec.description.chars().take(MAX_BODY_CHARS).collect();
            let of_goal = state.goal.spec.success_criteria.iter().flat_map(|criterion| &criterion.checks);
            MergeRules {
                message: printable(&format!("{}\n\n{body}", excerpt(&spec.title, MAX_SUBJECT_CHARS))).into_owned(),
                scope: spec.scope.clone(),
                may_change_tests: spec.may_change_tests.clone(),
                checks: spec.checks.iter().chain(of_goal).cloned().collect(),
            }
        });
        let past = (job.step == Step::Open).then(|| DoneTasks {
            carried: state
                .tasks
                .values()
                .filter_map(|task| Some((task.id().clone(), (**task.merged.as_ref()?).clone())))
                .collect(),
            done: state
                .tasks
                .values()
                .filter(|task| task.is_done_here() && task.merged.is_none())
                .map(|task| task.id().clone())
                .collect(),
        });
        Self {
            settings: state.config.isolation.clone(),
            rules: rules.unwrap_or_default(),
            past: past.unwrap_or_default(),
            onto: task.and_then(Task::candidate).map(|work| work.onto.clone()),
        }
    }
}

pub struct JobCheckout<'a> {
    pub worktrees: Worktrees,
    checkout_settings: &'a CheckoutSettings,
    site: &'a Checkout,
    job: &'a Job,
    root: &'a Root,
}

impl<'a> JobCheckout<'a> {
    pub fn at(
        site: &'a Checkout,
        checkout_settings: &'a CheckoutSettings,
        goal: &GoalId,
        job: &'a Job,
        files: &'a JobFiles,
    ) -> Result<Self> {
        let root = &files.root;
        if job.step == Step::Open {
            workspace::check_git(root.workdir())?;
        }
        let mut worktrees = Worktrees::of(root, goal, &checkout_settings.settings, files.marks())?;
        worktrees.lease = job.lease;
        Ok(Self { worktrees, checkout_settings, site, job, root })
    }

    fn task(&self) -> Result<&'a TaskId> {
        self.job.task().context("this job has no task")
    }

    /// Readies the worktree that the job needs. `None` if it needs none, and then `outcome` says how it ended.
    pub fn begin(
        &self,
        plan_files: &[std::path::PathBuf],
        secrets: &Secrets,
        outcome: &mut Outcome,
    ) -> Result<Option<PreparedWorktree>> {
        let (worktrees, warnings) = (&self.worktrees, &mut outcome.warnings);
        let (commit, prepared) = match self.site {
            Checkout::Fresh { commit } => (commit.clone(), worktrees.prepare_at(self.task()?, commit)?),
            Checkout::Carried { commit } => (commit.clone(), worktrees.prepare_on_tip(self.task()?, commit)?),
            Checkout::AsLeft { commit } => (commit.clone(), worktrees.prepare_as_left(self.task()?, commit)?),
            Checkout::MergeWorktree { commit } => (commit.clone(), worktrees.prepare_merge_worktree(commit)?),
            Checkout::Merge { onto, work } => {
                match worktrees.merge(
                    self.task()?,
                    onto,
                    work.as_deref(),
                    &self.checkout_settings.rules,
                    secrets,
                    warnings,
                )? {
                    Ok(candidate) => {
                        let commit = outcome.candidate.insert(Box::new(candidate)).commit.clone();
                        if work.is_none() {
                            outcome.not_redone = worktrees.update_set_aside(self.task()?, &commit)?;
                        }
                        (commit.clone(), worktrees.prepare_merge_worktree(&commit)?)
                    }
                    Err(exit_reason) => {
                        if let ExitReason::Conflict { files } | ExitReason::OutOfScope { files } = &exit_reason {
                            outcome.tail = files.join("\n");
                        }
                        outcome.exit_reason = exit_reason;
                        return Ok(None);
                    }
                }
            }
            Checkout::Open { base } => {
                let ours = [&self.root.own_files()[..], plan_files].concat();
                let (base, tip) = worktrees.open(base.as_deref(), &self.checkout_settings.past, &ours, warnings)?;
                outcome.base = Some(base);
                (tip.clone(), worktrees.prepare_merge_worktree(&tip)?)
            }
            Checkout::Cleanup(tidy) => {
                (outcome.commit, outcome.exit_reason) =
                    (Some(worktrees.clean_up(tidy, warnings)?), ExitReason::Exited { code: 0 });
                return Ok(None);
            }
        };
        (outcome.commit, outcome.folder) = (Some(commit), prepared.workdir.display().to_string());
        Ok(Some(prepared))
    }

    pub fn setup(&self) -> Option<&str> {
        self.checkout_settings.settings.setup.as_deref()
    }

    /// An agent's own earlier work may be what breaks `setup`, and then it must be let in to mend that.
    pub fn forgives_setup(&self, prepared: &PreparedWorktree) -> bool {
        matches!(self.site, Checkout::Carried { commit } | Checkout::AsLeft { commit } if *commit != prepared.commit)
            && self.job.step == Step::Agent
    }

    pub fn start_in_a_pod<'s>(&'s self, prepared: &'s PreparedWorktree) -> Start<'s> {
        Start {
            commit: &prepared.commit,
            prefix: &self.worktrees.repository.prefix,
            setup: self.setup(),
            forgives_setup: self.forgives_setup(prepared),
            caches: &self.checkout_settings.settings.cache,
        }
    }

    /// Makes what came back from a pod the task's work so far.
    pub fn take_in(&self, work: &str) -> Result<()> {
        self.worktrees.repository.move_branch(&self.worktrees.work_branch(self.task()?), work, None)
    }

    pub fn finish_setup(&self, prepared: &PreparedWorktree) -> Result<()> {
        match self.job.task() {
            Some(task) if !self.site.uses_merge_worktree() => self.worktrees.finish_setup(task, &prepared.commit),
            _ => self.worktrees.finish_merge_worktree_setup(&prepared.commit),
        }
    }

    /// What a reviewer is to judge.
    pub fn changes(&self, prepared: &PreparedWorktree) -> Option<String> {
        let patch = self.worktrees.patch(self.checkout_settings.onto.as_ref()?, &prepared.commit).ok()?;
        Some(String::from_utf8_lossy(&patch).into_owned())
    }

    /// Saves the work or puts the files back, however the command ended.
    pub fn end(&self, prepared: &PreparedWorktree, imported: Option<&str>, outcome: &mut Outcome) -> Result<()> {
        let worktrees = &self.worktrees;
        match self.job.task().filter(|_| !self.site.uses_merge_worktree()) {
            Some(task) if self.job.step.is_work() => {
                ensure!(worktrees.is_in_pod || worktrees.is_ready(task)?, "its worktree was removed or replaced");
                let had_left_out = worktrees.left_out(task).is_some();
                let work = match worktrees.save(task) {
                    // A submission stands. The merge saves again, and reports the fault as the attempt's.
                    Err(_) if self.job.lease.is_some() => return Ok(()),
                    saved => saved?.context("the task's branch is gone")?,
                };
                // An agent that ticks its task off has not done it thereby.
                let ignored = imported.filter(|_| self.job.step == Step::Agent);
                outcome.changed = Some(worktrees.repository.differs(&prepared.commit, &work, ignored)?);
                outcome.not_redone = worktrees.update_set_aside(task, &work)?;
                if let Some(files) = worktrees.left_out(task) {
                    outcome.warnings.push(files.warning());
                } else if had_left_out {
                    outcome.warnings.push(format!("the ignored files of {task} have since been committed or removed"));
                }
                self.job.lease.map_or(Ok(()), |_| worktrees.remove_if_present(Some(task)))
            }
            Some(task) => worktrees.disown_changes(task, &prepared.commit),
            None => Ok(()),
        }
    }
}
