//! One job from its claim to its outcome: what is done around its command, in a shared folder or in a worktree.

use std::path::PathBuf;

use anyhow::Result;

use super::checkout::JobCheckout;
use super::checkout_watch::CheckoutWatch;
use super::{approved, artifacts, watchdog};
use crate::engine::attempt::gate;
use crate::job::files::JobFiles;
use crate::job::launch::Launch;
use crate::job::launch_kind::LaunchKind;
use crate::job::printed::listener::RunResult;
use crate::job::printed::log_file;
use crate::job::sandbox::{self, job_rules};
use crate::job::{cluster, logging};
use crate::model::text::{excerpt, fenced, last_bytes};
use crate::model::{Answer, ExitReason, Outcome, Step};
use crate::store::applied_plan::PlanWatch;
use crate::store::files;
use crate::workspace::{self, LeftOut, Snapshots};
use crate::{plan, runtime};

/// Runs a command under the job's limits, and ends all that it leaves running.
pub type Run<'a> = dyn FnMut(&Launch, &JobFiles) -> RunResult + 'a;

/// The supervisor adds the times.
pub fn carry_out(launch: &mut Launch, job: &JobFiles, run: &mut Run) -> Outcome {
    let mut outcome = Outcome { folder: job.root.workdir().display().to_string(), ..Outcome::default() };
    let plan_watch = if launch.job.step().is_by_an_agent() { PlanWatch::start(&job.root) } else { None };
    let needs_sandbox = launch.sandbox.is_some() && launch.job.step() != Step::Cleanup && launch.cluster.is_none();
    if let Some(Err(error)) = needs_sandbox.then(|| sandbox::probe(job_rules::has_network(launch))) {
        outcome.exit_reason = ExitReason::NoSandbox { error: format!("{error:#}") };
    } else if let Some(Err(error)) = launch.job.task().map(|task| job.root.prepare_artifacts(task)) {
        outcome.exit_reason = ExitReason::CouldNotStart { error: format!("{error:#}") };
    } else if let Some(exit_reason) = objection(launch, job) {
        outcome.exit_reason = exit_reason;
    } else if launch.job.kind.uses_worktrees() {
        if let Err(error) = in_worktree(launch, job, run, &mut outcome) {
            outcome.exit_reason = ExitReason::Refused { error: excerpt(&format!("{error:#}"), log_file::QUOTED_BYTES) };
        }
    } else {
        in_shared_folder(launch, job, run, &mut outcome);
    }
    job_rules::clean_up(launch, job);
    add_messages(launch, job, &mut outcome);
    if let Some(watch) = plan_watch {
        watch.mark_if_changed(&job.root);
    }
    if let Some(inputs) = &launch.files_to_hash {
        outcome.checked_files = Some(gate::hash_of_all(&approved::hash_inputs(&job.root, inputs)));
    }
    if let Some(task) = launch.job.task() {
        outcome.artifacts = artifacts::list(&job.root, task);
        outcome.warnings.extend(artifacts::warning(task, &outcome.artifacts));
    }
    outcome
}

pub fn add_messages(launch: &Launch, job: &JobFiles, outcome: &mut Outcome) {
    // An agent that has asked may exit as it likes, or be ended. Either way it waits for the answer.
    let may_ask = launch.job.step().is_work() && !launch.job.kind.is_claim();
    if let Some(question) = may_ask.then(|| job.question()).flatten() {
        (outcome.exit_reason, outcome.answer) = (ExitReason::Asked { question }, None);
    }
    outcome.notes = job.notes();
    mask_messages(launch, job, outcome);
}

/// For text that came by another way than the job's output: from git and its hooks, or through the report file.
fn mask_messages(launch: &Launch, job: &JobFiles, outcome: &mut Outcome) {
    let secrets = launch.secrets(job);
    if !matches!(outcome.exit_reason, ExitReason::Exited { .. }) {
        secrets.mask_in(&mut outcome.exit_reason);
    }
    for text in outcome.notes.iter_mut().chain(&mut outcome.warnings) {
        *text = secrets.mask(text);
    }
}

fn objection(launch: &Launch, job: &JobFiles) -> Option<ExitReason> {
    launch.approved.as_ref()?.objection(&job.root)
}

fn plan_files(launch: &Launch, job: &JobFiles) -> Vec<PathBuf> {
    launch.plan_file.iter().map(|file| job.root.workdir().join(file)).collect()
}

fn in_shared_folder(launch: &mut Launch, job: &JobFiles, run: &mut Run, outcome: &mut Outcome) {
    let root = &job.root;
    if let LaunchKind::Review { base, .. } = &launch.kind {
        let diff = base.as_ref().and_then(|base| Snapshots::of(root).diff_since(base, &launch.scope).ok());
        show_changes(launch, job, diff);
    }
    if let LaunchKind::Work { takes_snapshot: true, .. } = launch.kind {
        outcome.base = Snapshots::of(root).take().ok();
    }
    let ours = [&root.own_folders()[..], &plan_files(launch, job)].concat();
    let fingerprint = || workspace::fingerprint(root.workdir(), &launch.scope, &ours);
    let before = matches!(launch.job.step(), Step::Agent | Step::Review).then(fingerprint).flatten();
    record(run(launch, job), launch, job, outcome);
    outcome.changed = before.and_then(|before| Some(fingerprint()? != before));
}

fn in_worktree(launch: &mut Launch, job: &JobFiles, run: &mut Run, outcome: &mut Outcome) -> Result<()> {
    let checkout = JobCheckout::new(launch, job)?;
    let plans = [plan_files(launch, job), vec![job.root.workdir().join(plan::USUAL_NAME)]].concat();
    let Some(mut prepared) = checkout.begin(&launch.kind, &plans, &launch.secrets(job), outcome)? else {
        return Ok(());
    };
    (launch.worktree, launch.workdir) = (Some(prepared.top.clone()), Some(prepared.workdir.clone()));
    logging::set_secrets(launch.secrets(job));
    if prepared.needs_setup {
        let exit_reason = checkout.setup().map(|setup| set_up(setup, launch, job, run));
        match exit_reason.filter(|exit_reason| !exit_reason.is_success()) {
            Some(exit_reason @ (ExitReason::Stopped | ExitReason::OutOfBudget | ExitReason::Lost)) => {
                outcome.exit_reason = exit_reason;
                return Ok(());
            }
            Some(exit_reason) if !checkout.forgives_setup(&prepared) => {
                let exit_reason = ExitReason::SetupFailed { exit_reason: Box::new(exit_reason) };
                record(RunResult { exit_reason, ..RunResult::default() }, launch, job, outcome);
                return Ok(());
            }
            Some(_) | None => checkout.finish_setup(&prepared)?,
        }
    }
    // Making the worktree and setting it up can take minutes.
    if let Some(exit_reason) = objection(launch, job) {
        outcome.exit_reason = exit_reason;
        return Ok(());
    }
    let is_briefed = matches!(launch.job.step(), Step::Agent | Step::Review);
    if let Some(files) = launch.job.task().filter(|_| is_briefed).and_then(|task| checkout.worktrees.left_out(task)) {
        launch.kind.edit_prompt(|prompt| with_left_out(prompt, &files, launch.job.step()));
    }
    match (&launch.kind, launch.job.task()) {
        (LaunchKind::Merge { .. } | LaunchKind::Open { .. } | LaunchKind::Cleanup(_), _) => {
            outcome.exit_reason = ExitReason::Exited { code: 0 };
            return Ok(());
        }
        (LaunchKind::Review { base, .. }, _) => {
            let diff = base.as_ref().and_then(|base| checkout.changes_since(base, &prepared));
            show_changes(launch, job, diff);
        }
        (LaunchKind::Work { .. }, Some(task)) if launch.job.step() == Step::Agent => {
            checkout.worktrees.note_files_before_agent(task)?;
            let set_aside = checkout.worktrees.set_aside(task)?;
            let secrets = launch.secrets(job);
            let patches: Vec<_> =
                set_aside.iter().map(|file| (file.file.as_str(), secrets.mask(&file.patch))).collect();
            launch.kind.edit_prompt(|prompt| runtime::with_conflicts(prompt, &patches));
        }
        (LaunchKind::Work { .. } | LaunchKind::Check | LaunchKind::Plan { .. }, _) => {}
    }
    let watch = CheckoutWatch::start(launch, &job.root);
    let run_result = match &launch.cluster {
        None => run(launch, job),
        Some(cluster) => {
            let returned = cluster::run(launch, job, cluster, &checkout.start_in_a_pod(&prepared))?;
            (outcome.commit, outcome.folder, outcome.node) =
                (Some(returned.base.clone()), returned.folder, returned.node);
            prepared.commit = returned.base;
            // What it spent counts, even if its work cannot be kept.
            let refusal = returned.work.and_then(|work| checkout.take_in(&work).err());
            let refused = refusal.map(|error| ExitReason::Refused { error: format!("{error:#}") });
            RunResult { exit_reason: refused.unwrap_or(returned.run_result.exit_reason), ..returned.run_result }
        }
    };
    record(run_result, launch, job, outcome);
    outcome.changed_in_checkout = watch.map(|watch| watch.changed_files(&job.root)).unwrap_or_default();
    match checkout.end(&prepared, launch.plan_file.as_deref(), outcome) {
        Err(error) if outcome.exit_reason.is_success() && launch.job.step().is_work() => Err(error),
        // How the command itself ended says more.
        Err(error) => {
            tracing::warn!("cannot save or reset the worktree: {error:#}");
            Ok(())
        }
        Ok(()) => Ok(()),
    }
}

fn set_up(setup: &str, launch: &Launch, job: &JobFiles, run: &mut Run) -> ExitReason {
    job.say("setting up its worktree");
    let exit_reason = run(&launch.for_setup(setup), &job.during_setup()).exit_reason;
    job.say("");
    exit_reason
}

fn record(run_result: RunResult, launch: &Launch, job: &JobFiles, outcome: &mut Outcome) {
    if matches!(run_result.exit_reason, ExitReason::SetupFailed { .. })
        && let Err(error) = files::optional(std::fs::rename(job.during_setup().log(), job.log()))
    {
        tracing::warn!("cannot make the output of `setup` the job's log: {error}");
    }
    let (log, end_of_log) = log_file::evidence(job);
    let words = run_result.words.filter(|_| run_result.exit_reason.is_success());
    outcome.tail = words.as_ref().map_or(end_of_log, |words| last_bytes(words, log_file::QUOTED_BYTES).to_owned());
    outcome.answer = words.and_then(|words| answer(&launch.kind, &words)).map(Box::new);
    (outcome.exit_reason, outcome.log, outcome.spend, outcome.run_info) =
        (run_result.exit_reason, log, run_result.spend, run_result.account.map(Box::new));
    watchdog::keep(launch, outcome);
}

fn show_changes(launch: &mut Launch, job: &JobFiles, diff: Option<String>) {
    let file = job.path("diff");
    let diff = diff.map(|diff| launch.secrets(job).mask(&diff));
    let diff = diff.filter(|diff| files::write(&file, diff.as_bytes()).is_ok());
    launch.kind.edit_prompt(|prompt| runtime::with_changes(prompt, diff.as_deref(), &file));
}

/// Tells an agent or a reviewer of the files that are missing from the task's commit.
fn with_left_out(prompt: &str, left_out: &LeftOut, step: Step) -> String {
    const MAX_NAMED: usize = 50;
    let mut names: Vec<String> = left_out.files.iter().take(MAX_NAMED).cloned().collect();
    if left_out.files.len() > MAX_NAMED {
        names.push(format!("and {} more", left_out.files.len() - MAX_NAMED));
    }
    let advice = match step {
        Step::Review => "If the work needs one of them, it is incomplete.",
        _ => "If the work needs one, move it, change `.gitignore` or add it with `git add -f`. Never commit secrets.",
    };
    format!(
        "{prompt}\n## Files that are not in the commit\nThese files were written for this task, and git ignores them or cannot \
         commit them. The checks do not see them, and they will not be merged:\n{}They are kept in {}. {advice}\n",
        fenced(&names.join("\n")),
        left_out.folder.display()
    )
}

/// Reads the verdict or the proposed tasks in an agent's final message.
fn answer(kind: &LaunchKind, words: &str) -> Option<Answer> {
    match kind {
        LaunchKind::Review { .. } => Some(runtime::verdict(words)),
        LaunchKind::Plan { .. } if !words.contains("[tasks.") => Some(Answer::Unusable {
            errors: vec!["the answer has no block of TOML with `[tasks.NAME]` tables".into()],
            words: words.into(),
        }),
        LaunchKind::Plan { .. } => Some(plan::proposed_tasks(plan::proposed_text(words).as_deref().unwrap_or(words))),
        LaunchKind::Work { may_delegate: true, .. } => {
            plan::proposed_text(words).map(|text| plan::proposed_tasks(&text))
        }
        LaunchKind::Work { may_delegate: false, .. }
        | LaunchKind::Check
        | LaunchKind::Merge { .. }
        | LaunchKind::Open { .. }
        | LaunchKind::Cleanup(_) => None,
    }
}
