//! Everything that a supervisor is told about its job, and the environment that the command gets.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::cluster;
use super::files::{JobBudget, JobFiles};
use super::launch_kind::LaunchKind;
use super::supervision::approved::{self, Approved};
use crate::engine::attempt::gate::Inputs;
use crate::model::{GoalId, Isolation, Job, JobKind, Kubernetes, Prices, Sandbox, Scope, State, Task, Usd, records};
use crate::runtime;
use crate::secrets::Secrets;
use crate::store::Root;

pub const JOB_VARIABLE: &str = "AOS_JOB";
pub const ROOT_VARIABLE: &str = "AOS_ROOT";
/// Linux caps one variable at 128 KiB, and the agent may pass it on as an argument beside others.
const MAX_PROMPT_VARIABLE_BYTES: usize = 64 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub job: Job,
    pub kind: LaunchKind,
    pub terms: JobBudget,
    pub goal: GoalId,
    pub attempt: Option<u32>,
    pub scope: Scope,
    /// An imported plan. A tick in it, ours or the agent's, is not work.
    #[serde(default)]
    pub plan_file: Option<String>,
    pub stdin: String,
    pub prices: Prices,
    /// The first pause after a shortage of processes.
    #[serde(default)]
    pub retry_delay_s: f64,
    pub isolation: Isolation,
    /// The config's sandbox, as adapted to this command.
    pub sandbox: Option<Sandbox>,
    /// For the first job of an attempt that a person approved.
    pub approved: Option<Box<Approved>>,
    /// For a check of work that may wait for approval, so that a later change to these files is noticed.
    pub files_to_hash: Option<Box<Inputs>>,
    /// For a job that runs there, with the folders of artifacts that it takes along.
    pub cluster: Option<Box<Kubernetes>>,
    pub artifact_folders: Vec<String>,
    /// Its first supervisor has died.
    pub is_resumed: bool,
    /// The top of its worktree and the folder in it, once the supervisor has made them.
    #[serde(skip)]
    pub worktree: Option<PathBuf>,
    #[serde(skip)]
    pub workdir: Option<PathBuf>,
}

/// Where a job's command finds things, on the machine that it runs on.
pub struct Places {
    pub prompt: PathBuf,
    pub workspace: PathBuf,
    pub artifacts: Option<PathBuf>,
}

/// The cluster that the config sends this job to.
pub fn cluster_for<'a>(state: &'a State, job: &Job) -> Option<&'a Kubernetes> {
    let cluster = state.config.kubernetes.as_deref().filter(|_| job.kind.uses_worktrees() && !job.kind.is_claim())?;
    let agent = state.tasks.get(job.task()?)?.attempts.last()?.agent.as_ref();
    cluster.takes(job.step(), agent).then_some(cluster)
}

impl Launch {
    pub fn of(root: &Root, state: &State, job: &Job) -> Self {
        Self::placed(root, state, job, cluster_for(state, job))
    }

    pub fn resumed(root: &Root, state: &State, job: &Job, cluster: &Kubernetes) -> Self {
        Self { is_resumed: true, approved: None, ..Self::placed(root, state, job, Some(cluster)) }
    }

    fn placed(root: &Root, state: &State, job: &Job, cluster: Option<&Kubernetes>) -> Self {
        let task = job.task().and_then(|id| state.tasks.get(id));
        let goal =
            json!({"id": state.goal.id, "title": state.goal.spec.title, "description": state.goal.spec.description});
        let record = task.map(|task| records::task(state, task));
        let artifacts = |task: &Task| match cluster {
            Some(_) => Path::new(cluster::ARTIFACTS).join(task.id().file_name()),
            None => root.artifacts_of(task.id()),
        };
        let carried = task
            .filter(|_| cluster.is_some())
            .into_iter()
            .flat_map(|task| task.attempt_spec().depends_on.iter().take(runtime::MAX_DEPENDENCIES).chain([task.id()]));
        let mut launched = job.clone();
        if cluster.is_some() {
            // An agent CLI keeps a session only on the machine where it ran.
            launched.kind.forget_session();
        }
        Self {
            job: launched,
            kind: LaunchKind::of(state, job, &artifacts),
            terms: terms_for(state, job),
            goal: state.goal.id.clone(),
            attempt: task.map(|task| task.attempts_used),
            scope: task.map(|task| task.attempt_spec().scope.clone()).unwrap_or_default(),
            plan_file: state.imported.as_ref().map(|origin| origin.file.clone()),
            prices: job.kind.cli().map(|_| state.config.prices.clone()).unwrap_or_default(),
            retry_delay_s: state.config.retry_delay_s,
            isolation: state.config.isolation.clone(),
            sandbox: state.config.isolation.sandbox.clone(),
            files_to_hash: task.and_then(|task| approved::files_to_hash_after(state, task, job)).map(Box::new),
            approved: task.and_then(|task| Approved::of(state, task)).map(Box::new),
            cluster: cluster.cloned().map(Box::new),
            artifact_folders: carried.map(|task| task.file_name()).collect(),
            is_resumed: false,
            worktree: None,
            workdir: None,
            stdin: format!("{}\n", json!({"task": record, "goal": goal, "root": root.dir().to_string_lossy()})),
        }
    }

    /// Where its command runs.
    pub fn folder<'a>(&'a self, files: &'a JobFiles) -> &'a Path {
        self.workdir.as_deref().unwrap_or(files.root.workdir())
    }

    /// `setup` may have written an env file of its own into the worktree.
    pub fn secrets(&self, files: &JobFiles) -> Secrets {
        let folders = [files.root.workdir().to_owned()].into_iter().chain(self.workdir.clone());
        Secrets::in_folders(folders.collect(), &self.isolation.copy)
    }

    /// The same job with `setup` as its command, which may fetch what it installs.
    pub fn for_setup(&self, setup: &str) -> Self {
        let checkout = self.job.kind.checkout().cloned();
        Self {
            job: Job { kind: JobKind::Check { command: setup.to_owned(), checkout }, ..self.job.clone() },
            kind: LaunchKind::Check,
            sandbox: self.sandbox.clone().map(|sandbox| Sandbox { network: true, ..sandbox }),
            ..self.clone()
        }
    }

    /// The sum at which its agent CLI is to stop by itself. None for a free model, for which the CLI would guess a price.
    pub fn dollars_for_cli(&self) -> Option<Usd> {
        let model = self.job.kind.cli()?.model.as_deref().unwrap_or_default();
        let is_free = runtime::known_price(&self.prices, model).is_some_and(|price| price.is_free());
        if is_free { None } else { self.terms.allowance.usd }
    }

    /// The rules that its agent CLI is given in a file.
    pub fn policy(&self) -> Option<&'static str> {
        runtime::adapter(self.job.kind.cli()?.runtime).policy()
    }

    /// What its command gets on stdin.
    pub fn input(&self) -> &str {
        if self.job.kind.cli().is_some() { self.kind.prompt().unwrap_or_default() } else { &self.stdin }
    }

    /// A variable without a value is removed, in case the heartbeat itself runs inside another root's job.
    pub fn environment(&self, files: &JobFiles) -> impl Iterator<Item = (&'static str, Option<OsString>)> + use<> {
        let root = &files.root;
        let artifacts = self.job.task().map(|task| root.artifacts_of(task));
        let places = Places { prompt: files.path("prompt"), workspace: self.folder(files).to_owned(), artifacts };
        let inherited = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        // `aos progress` must work however aos was installed.
        let path = std::env::join_paths(std::iter::once(root.run("bin")).chain(std::env::split_paths(&inherited)));
        let of_this_machine = [("PATH", Some(path.unwrap_or(inherited))), (ROOT_VARIABLE, Some(root.dir().into()))];
        self.facts(&places).into_iter().chain(of_this_machine)
    }

    /// The variables that a job gets wherever it runs.
    pub fn facts(&self, places: &Places) -> [(&'static str, Option<OsString>); 10] {
        let (task, prompt_file) = (self.job.task(), &places.prompt);
        let prompt = self.kind.prompt().map(|prompt| {
            let fits = prompt.len() <= MAX_PROMPT_VARIABLE_BYTES && !prompt.contains('\0');
            if fits {
                prompt.to_owned()
            } else {
                format!("Your task is in the file {}. Read it all first.", prompt_file.display())
            }
        });
        [
            (JOB_VARIABLE, Some(self.job.id.as_str().into())),
            ("AOS_GOAL_ID", Some(self.goal.as_str().into())),
            ("AOS_WORKSPACE", Some(places.workspace.clone().into())),
            ("AOS_SCOPE", (!self.scope.is_empty()).then(|| json!(self.scope).to_string().into())),
            ("AOS_TASK_ID", task.map(|task| task.as_str().into())),
            ("AOS_ATTEMPT", self.attempt.map(|attempt| attempt.to_string().into())),
            ("AOS_ARTIFACTS", places.artifacts.clone().map(OsString::from)),
            ("AOS_TASK_PROMPT_FILE", prompt.is_some().then(|| prompt_file.into())),
            ("AOS_TASK_PROMPT", prompt.map(OsString::from)),
            ("AOS_BUDGET_USD", self.terms.allowance.usd.map(|usd| f64::from(usd).to_string().into())),
        ]
    }
}

pub fn terms_for(state: &State, job: &Job) -> JobBudget {
    JobBudget {
        allowance: job.allowance,
        deadline: crate::engine::money::budget::deadline(state),
        reserve_percent: state.config.subscription_reserve_percent,
    }
}
