//! A `Session` is how a command changes a root. It works the same with or without a heartbeat, and never starts a job.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rustix::process::Signal;

use super::background::Exporter;
use super::leftovers::Leftovers;
use super::write_back::WriteBack;
use super::{lock_owner, stopping};
use crate::engine::git::merge_queue;
use crate::engine::plan::{self, Applied, ApplyAction, Options, Plan};
use crate::engine::{self, Observed, Refusal, Transaction, edits, requests};
use crate::host::otlp::Setup;
use crate::job::process::Identity;
use crate::job::{self, ClaimStatus, JobFiles, LocalRunner, Runner, cluster, refuse_inside_job};
use crate::model::{EditTarget, FileHashes, InputFile, Remedy, State, TaskId, TaskStatus};
use crate::store::source::BadInput;
use crate::store::{self, Locked, Root, ScanMode, Store, clock, drafts, hinted, lock, no_goal};

/// Longer than a supervisor takes to end a job that ignores SIGTERM.
const MAX_STOP_WAIT: Duration = Duration::from_secs(40);
const POLL: Duration = Duration::from_millis(20);

pub struct Session<R = LocalRunner> {
    root: Root,
    store: Store,
    jobs: R,
    commit: Option<String>,
    input_files: BTreeMap<TaskId, FileHashes>,
    /// An approval or a cancel can end a span, and there may be no later heartbeat to export it.
    _exporter: Option<Exporter>,
    /// Errors from cleaning up worktrees and Kubernetes Jobs.
    pub warnings: Vec<String>,
}

impl Session {
    pub fn open(root: &Root) -> Result<Self> {
        let session = Self::with(root, LocalRunner::new(root))?;
        let must_export = Setup::from_environment().collector.is_some() && !lock::heartbeat_is_running(root);
        Ok(Self { _exporter: if must_export { Exporter::start(root).ok() } else { None }, ..session })
    }
}

impl<R: Runner> Session<R> {
    pub fn with(root: &Root, jobs: R) -> Result<Self> {
        refuse_inside_job(root)?;
        Ok(Self {
            root: root.clone(),
            store: Store::open(root)?,
            jobs,
            commit: None,
            input_files: BTreeMap::new(),
            _exporter: None,
            warnings: Vec::new(),
        })
    }

    /// Lets the requests that follow see the project's commit, as approvals must.
    pub fn look_up_commit(&mut self) {
        self.commit = self.jobs.commit();
    }

    /// Lets the requests that follow see the commit and the files that an approval of `id` covers.
    pub fn look_up_inputs(&mut self, id: &TaskId) -> Result<()> {
        // An empty request first records the jobs that have ended since a heartbeat last looked. The files are then
        // read without the lock.
        self.request(|_, _| Ok(()))?;
        self.look_up_commit();
        if let Some(state) = self.store.state()
            && let Some(task) = state.tasks.get(id)
        {
            self.input_files.insert(id.clone(), self.jobs.input_files(state, task));
        }
        Ok(())
    }

    /// The state after the last request.
    pub fn state(&self) -> Option<&State> {
        self.store.state()
    }

    pub fn into_state(self) -> Result<State> {
        self.store.into_state().ok_or_else(|| anyhow::anyhow!("the state was lost"))
    }

    /// Carries out one request. When it returns, the log is synced and the JSON files are current.
    pub fn request<T>(&mut self, decide: impl FnOnce(&mut Transaction, &Observed) -> Result<T, Refusal>) -> Result<T> {
        let mut done_before = 0;
        let answer = self.under_lock(|locked, seen| {
            done_before = locked.state().count(TaskStatus::Done);
            transact(locked, seen, decide)
        });
        // An approval can finish the last task, and then no heartbeat would tick its checkbox in the imported plan.
        if let Some(state) = self.state().filter(|state| state.count(TaskStatus::Done) > done_before)
            && let Err(error) = WriteBack::default().write_if_due(&self.root, state, /* may_retry */ true)
        {
            let record_error = |tx: &mut Transaction| tx.notice(format!("{error:#}"));
            self.under_lock(|locked, _| locked.transact(ScanMode::Changed, record_error))?;
        }
        answer
    }

    /// Runs `act` under the write lock, then passes stops and allowances on to the jobs and writes the JSON files.
    fn under_lock<T>(&mut self, act: impl FnOnce(&mut Locked, &Observed) -> Result<T>) -> Result<T> {
        let mut locked = self.store.lock()?;
        let attended = lock::heartbeat_is_running(&self.root);
        let (commit, input_files) = (self.commit.clone(), self.input_files.clone());
        let seen = Observed { attended, commit, input_files, ..self.jobs.observe(locked.state())? };
        let answer = act(&mut locked, &seen);
        if locked.matches_log() {
            self.jobs.apply_stops_and_budgets(locked.state(), &seen)?;
            locked.publish(|_| ())?;
            locked.checkpoint();
        }
        answer
    }

    /// Waits until the jobs that were told to stop are over, and records their ends.
    pub fn await_stops(&mut self) -> Result<()> {
        let began = Instant::now();
        while self.state().is_some_and(|state| state.jobs.values().any(|job| job.stop.is_some())) {
            ensure!(
                began.elapsed() < MAX_STOP_WAIT,
                hinted("a job is still ending", Remedy::Status.hint("shows which"))
            );
            std::thread::sleep(POLL);
            self.request(|_, _| Ok(()))?;
        }
        self.clean_up(self.state().and_then(Leftovers::of));
        self.clean_up_cluster()
    }

    /// Deletes finished Kubernetes Jobs, since after a stop or a cancel there may be no heartbeat to do it.
    fn clean_up_cluster(&mut self) -> Result<()> {
        let root = self.root.clone();
        if self.state().is_some_and(|state| !cluster::finished_placements(&root, state).is_empty())
            && !lock::heartbeat_is_running(&root)
        {
            let left = self.under_lock(|locked, _| Ok(cluster::finished_placements(&root, locked.state())))?;
            self.warnings.extend(cluster::delete_finished(&root, left).err().map(|error| format!("{error:#}")));
        }
        Ok(())
    }

    fn clean_up(&mut self, leftovers: Option<Leftovers>) {
        self.warnings.extend(leftovers.iter().flat_map(|leftovers| leftovers.clean_up(&self.root)));
    }

    /// Applies a plan. If it replaces a goal that has jobs, this first stops them and waits for them to end.
    pub fn apply(&mut self, plan: &Plan, options: Options) -> Result<(ApplyAction, Applied)> {
        loop {
            let mut leftovers = None;
            let applied =
                self.under_lock(|locked, seen| apply_unless_jobs_remain(locked, seen, plan, options, &mut leftovers))?;
            self.clean_up(leftovers);
            match applied {
                Some(applied) => return self.charge_drafts().map(|()| applied),
                None => self.await_stops()?,
            }
        }
    }

    /// Retries a task. Returns whether that started a successor goal, because the goal was already achieved.
    pub fn retry(&mut self, task: &TaskId, attempts: u32, checks_only: bool) -> Result<bool> {
        let retry = |tx: &mut Transaction| requests::retry(tx, task, attempts, checks_only);
        self.under_lock(|locked, seen| {
            transact(locked, seen, |_, _| Ok(()))?;
            let needs_a_successor = plan::retry_needs_a_successor(locked.state(), task);
            if needs_a_successor {
                locked.replace_goal(|tx, old, folder| {
                    plan::begin_successor(tx, old, folder);
                    retry(tx)
                })?;
            }
            transact(locked, seen, |tx, _| if needs_a_successor { Ok(()) } else { retry(tx) })?;
            Ok(needs_a_successor)
        })
    }

    /// Charges the goal for what `aos plan` has spent. A draft's file is removed only once the log has its spend, which
    /// is never counted twice.
    fn charge_drafts(&mut self) -> Result<()> {
        let mut drafts = drafts::all(&self.root);
        drafts.retain(|draft| !matches!(JobFiles::new(&self.root, &draft.job).claim_status(), Ok(ClaimStatus::Alive)));
        if drafts.is_empty() || self.state().is_none_or(State::has_ended) {
            return Ok(());
        }
        self.request(|tx, _| {
            drafts.iter().for_each(|draft| requests::charge_draft(tx, &draft.job, draft.spend));
            Ok(())
        })?;
        drafts.iter().try_for_each(|draft| drafts::remove(&self.root, &draft.job))
    }

    /// Moves the JSON files that cannot be read aside. They are then rebuilt from the log.
    pub fn set_broken_files_aside(&mut self) -> Result<Vec<Repaired>> {
        self.under_lock(|locked, seen| {
            transact(locked, seen, |_, _| Ok(()))?;
            let mut repaired = Vec::new();
            for file in locked.state().refused_files.keys().copied().collect::<Vec<_>>() {
                repaired.push(Repaired::File { file, kept_as: locked.set_aside(file)? });
            }
            transact(locked, seen, |_, _| Ok(repaired))
        })
    }

    /// Drops the pending edits. A config with a pending edit is moved aside, since it would only be read again.
    pub fn reject_edits(&mut self) -> Result<Option<PathBuf>> {
        self.under_lock(|locked, seen| {
            transact(locked, seen, |_, _| Ok(()))?;
            // The files are rewritten first. One that still had the edit would later look like a new save by the user.
            locked.publish(|_| ())?;
            let config_has_pending_edit = edits::is_pending(locked.state(), &EditTarget::Config);
            let kept = config_has_pending_edit.then(|| locked.set_aside(InputFile::Config)).transpose()?;
            transact(locked, seen, |tx, _| edits::reject(tx)).map(|()| kept)
        })
    }
}

/// Runs `decide` in one transaction, after recording the jobs that have ended. Fails if the root has no goal.
fn transact<T>(
    locked: &mut Locked,
    seen: &Observed,
    decide: impl FnOnce(&mut Transaction, &Observed) -> Result<T, Refusal>,
) -> Result<T> {
    let answer = locked.transact(ScanMode::Everything, |tx| {
        tx.state().has_goal().then(|| {
            engine::record_results(tx, seen);
            let answer = decide(tx, seen);
            engine::finish_command(tx, seen);
            answer
        })
    })?;
    let Some(answer) = answer else { bail!(no_goal()) };
    Ok(answer?)
}

/// Applies the plan. Returns `None` if it replaces a goal whose jobs must end first, having asked them to stop.
fn apply_unless_jobs_remain(
    locked: &mut Locked,
    seen: &Observed,
    plan: &Plan,
    options: Options,
    leftovers: &mut Option<Leftovers>,
) -> Result<Option<(ApplyAction, Applied)>> {
    let (action, applied) = locked.transact(ScanMode::Everything, |tx| {
        if tx.state().has_goal() {
            engine::record_results(tx, seen);
        }
        let action = plan::choose_action(tx.state(), plan, options)?;
        let applied = match action {
            ApplyAction::Begin => plan::begin(tx, plan, options, None),
            ApplyAction::Update => plan::update(tx, plan)?,
            ApplyAction::Replace if !tx.state().has_ended() => {
                requests::cancel_goal(tx).map(|()| Applied::default())?
            }
            ApplyAction::Nothing if plan.continues => {
                plan::record_origin(tx, plan);
                Applied::default()
            }
            ApplyAction::Replace | ApplyAction::Nothing => Applied::default(),
        };
        Ok::<_, Refusal>((action, applied))
    })??;
    if action == ApplyAction::Replace && !locked.state().jobs.is_empty() {
        return Ok(None);
    }
    let applied = match action {
        ApplyAction::Replace => {
            *leftovers = Leftovers::of(locked.state());
            locked.replace_goal(|tx, old, folder| Ok(plan::begin(tx, plan, options, Some((old, folder)))))?
        }
        ApplyAction::Begin | ApplyAction::Update | ApplyAction::Nothing => applied,
    };
    // A new goal reads the config only now.
    transact(locked, seen, |_, _| Ok(Some((action, applied))))
}

/// What applying the plan to `state` would do, and the state that would result. Nothing is written.
pub fn preview_plan(mut state: State, plan: &Plan, options: Options) -> Result<(ApplyAction, Applied, State), Refusal> {
    let (action, mut unwritten, now) = (plan::choose_action(&state, plan, options)?, Vec::new(), clock::now());
    let applied = match action {
        ApplyAction::Nothing => Applied::default(),
        ApplyAction::Update => plan::update(&mut Transaction::new(&mut state, &mut unwritten, now), plan)?,
        ApplyAction::Begin | ApplyAction::Replace => {
            let old = std::mem::take(&mut state);
            plan::begin(&mut Transaction::new(&mut state, &mut unwritten, now), plan, options, Some((&old, "")))
        }
    };
    Ok((action, applied, state))
}

/// Ends the heartbeat and every job. Returns whether there was a heartbeat, and how many jobs there were.
pub fn stop(root: &Root) -> Result<(bool, usize)> {
    refuse_inside_job(root)?;
    let jobs = store::Replay::open(root).map_or(0, |replay| replay.state.jobs.len());
    let heartbeat = lock_owner::running_heartbeat(root).filter(|process| process.signal(Signal::INT));
    // A suspended process gets the request only once it runs again.
    if let Some(heartbeat) = heartbeat {
        heartbeat.signal(Signal::CONT);
    }
    stopping::with_fallback(root, heartbeat, || await_stop(root, heartbeat))?;
    Ok((heartbeat.is_some(), jobs))
}

fn await_stop(root: &Root, heartbeat: Option<Identity>) -> Result<()> {
    let began = Instant::now();
    while heartbeat.is_some() && lock_owner::running_heartbeat(root) == heartbeat {
        ensure!(
            began.elapsed() < MAX_STOP_WAIT,
            hinted(
                "the jobs were told to end, but the heartbeat is still busy",
                Remedy::Status.hint("names its process")
            )
        );
        std::thread::sleep(POLL);
    }
    let recorded = Session::open(root).and_then(|mut session| {
        session.under_lock(|locked, seen| {
            if locked.state().has_goal() {
                transact(locked, seen, |tx, _| {
                    requests::stop(tx);
                    Ok(())
                })?;
                locked.write_beat(|beat| {
                    beat.status = crate::model::BeatStatus::Stopped;
                    beat.pid = None;
                })?;
            }
            Ok(())
        })?;
        session.await_stops()
    });
    // A log that cannot be read or written must not keep an agent spending.
    if recorded.is_err() {
        job::stop_every_job(root)?;
    }
    recorded
}

pub enum Repaired {
    Log { kept_in: PathBuf },
    File { file: InputFile, kept_as: PathBuf },
}

/// Sets aside what cannot be read, and rebuilds it from what can.
pub fn repair(root: &Root) -> Result<Vec<Repaired>> {
    refuse_inside_job(root)?;
    let mut repaired = Vec::new();
    match store::Replay::audit(root) {
        Err(damage) if damage.is::<BadInput>() => {
            let _only_writer = lock_owner::take_lock(root)?.ok_or_else(|| {
                hinted("the log is damaged, and a heartbeat is running", "`aos stop`, then `aos repair` again")
            })?;
            job::stop_every_job(root)?;
            repaired.push(Repaired::Log { kept_in: store::start_over_from_views(root)? });
            let reason = "the log was damaged, and the state was taken from the JSON files; look it over";
            Session::open(root)?.request(|tx, _| {
                requests::pause_with_reason(tx, reason);
                merge_queue::resubmit_after_repair(tx)
            })?;
        }
        other => other?,
    }
    repaired.extend(Session::open(root)?.set_broken_files_aside()?);
    Ok(repaired)
}
