//! The files that tell a pod what to do, and the receipt that it leaves.

use std::path::{Path, PathBuf};

use crate::job::environment::push;
use crate::job::files::JobBudget;
use crate::job::launch::{Launch, Places};
use crate::job::supervision::shell;
use crate::model::Kubernetes;
use crate::model::text::shell_word;
use crate::runtime;
use crate::store::clock;
use crate::workspace::MAX_ARTIFACT_BYTES;

/// In a pod, the folder that holds each task's artifacts.
pub const ARTIFACTS: &str = "/aos/artifacts";
/// `Limits` looks four times before it calls a job stalled, and must find a new sample each time.
const CPU_SAMPLES: f64 = 16.0;

/// What a job's worktree would have been readied with.
pub struct Start<'a> {
    pub commit: &'a str,
    /// From the repository's top to the folder where commands run.
    pub prefix: &'a Path,
    pub setup: Option<&'a str>,
    pub forgives_setup: bool,
    /// Never committed.
    pub caches: &'a [String],
}

impl Start<'_> {
    pub(super) fn workdir(&self) -> PathBuf {
        Path::new("/aos/work").join(self.prefix).components().collect()
    }
}

/// Begins each line of ours in the pod's log.
pub fn mark(name: &str) -> String {
    format!("#{name}")
}

pub fn texts(launch: &Launch, name: &str, start: &Start, tells_stderr_apart: bool) -> Vec<(&'static str, String)> {
    let artifacts = launch.job.task().map(|task| Path::new(ARTIFACTS).join(task.file_name()));
    let call = shell::call_for(launch, artifacts.as_slice(), Path::new("/aos/job/policy.toml"), true);
    let sessions = launch.job.kind.cli().map(|cli| runtime::adapter(cli.runtime).info().session_folder);
    let quoted = |text: &str| shell_word(text).into_owned();
    let words: Vec<String> = call.arguments.iter().map(|word| quoted(&word.to_string_lossy())).collect();
    let settings = [
        format!("mark={}", quoted(&mark(name))),
        format!("setup={}", quoted(start.setup.unwrap_or_default())),
        format!("forgives_setup={}", start.forgives_setup),
        format!("job_started_at={}", launch.job.started_at.millis() / 1000),
        format!("timeout_s={}", launch.job.timeout_s.ceil()),
        format!("cpu_every_s={}", (launch.job.stall_after_s / CPU_SAMPLES).ceil()),
        format!("errors_stream={}", if tells_stderr_apart { "err" } else { "out" }),
        format!("sessions=\"{}\"", sessions.unwrap_or_default()),
        format!("artifacts={}", quoted(&artifacts.clone().unwrap_or_default().to_string_lossy())),
        format!("max_artifacts_kib={}", MAX_ARTIFACT_BYTES >> 10),
        format!("set -- /bin/sh {}", words.join(" ")),
    ];

    let places = Places { prompt: "/aos/job/prompt".into(), workspace: start.workdir(), artifacts };
    let facts = launch
        .facts(&places)
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?.to_string_lossy().into_owned())));
    let exports = facts.chain(call.variables).map(|(name, value)| format!("export {name}={}\n", quoted(&value)));
    let caches = start.caches.iter().map(|name| format!("/{}\n", start.prefix.join(name).display()));
    let mut environment: String = exports.chain(["export PATH=\"/aos/job/bin:$PATH\"\n".into()]).collect();
    let mut git_files = Vec::new();
    if launch.job.step().is_by_an_agent() {
        environment += &format!("export {}=\"'include.path=/aos/job/gitconfig'\"\n", push::SETTINGS_VARIABLE);
        let settings = push::settings(Path::new("/aos/work/.git"), &[], Path::new("/aos/job/no-push"));
        git_files = vec![("gitconfig", String::from_utf8_lossy(&settings).into()), ("no-push", push::REFUSAL.into())];
    }
    let mut texts = vec![
        ("run", include_str!("pod/run.sh").into()),
        ("relay", include_str!("pod/relay.sh").into()),
        ("bin/aos", include_str!("pod/aos.sh").into()),
        ("settings", settings.join("\n") + "\n"),
        ("environment", environment),
        ("exclude", caches.collect()),
        ("prompt", launch.kind.prompt().unwrap_or_default().to_owned()),
        ("stdin", launch.input().to_owned()),
    ];
    texts.extend(git_files);
    texts.extend(launch.policy().map(|policy| ("policy.toml", policy.into())));
    texts
}

/// How long a pod keeps trying the remote. Less than we wait, so that it is the pod that says what went wrong.
pub fn patience_s(cluster: &Kubernetes) -> String {
    (cluster.start_timeout_s / 2.0).floor().to_string()
}

/// Dollars, tokens, and the seconds that the goal has left from the job's start. A dash is no limit.
pub fn terms_line(launch: &Launch, terms: JobBudget) -> String {
    let now = clock::now();
    let seconds = terms.deadline.map(|deadline| deadline.since(now.awake) + now.wall.since(launch.job.started_at));
    let limits = [
        terms.allowance.usd.map(|usd| f64::from(usd).to_string()),
        terms.allowance.tokens.map(|tokens| tokens.to_string()),
        seconds.map(|seconds| (seconds.as_secs() + 1).to_string()),
    ];
    limits.map(|limit| limit.unwrap_or("-".into())).join(" ")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    Exited,
    Stopped,
    TimedOut,
    OutOfTime,
    SetupFailed,
    /// Another had the job's ticket, or the job was withdrawn.
    Taken,
    Unsent,
}

#[derive(Debug, PartialEq)]
pub struct Receipt<'a> {
    pub how: Parting,
    pub code: i32,
    /// The commit that it pushed.
    pub result: Option<&'a str>,
    /// What it could not send.
    pub remark: &'a str,
}

impl<'a> Receipt<'a> {
    pub fn read(message: &'a str) -> Option<Self> {
        let (first, remark) = message.split_once('\n')?;
        let [how, code, result] = first.split(' ').collect::<Vec<_>>()[..] else { return None };
        let how = match how {
            "exited" => Parting::Exited,
            "stopped" => Parting::Stopped,
            "timed_out" => Parting::TimedOut,
            "out_of_time" => Parting::OutOfTime,
            "setup_failed" => Parting::SetupFailed,
            "taken" => Parting::Taken,
            "unsent" => Parting::Unsent,
            _ => return None,
        };
        let is_a_commit = [40, 64].contains(&result.len()) && result.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(Self { how, code: code.parse().ok()?, result: is_a_commit.then_some(result), remark: remark.trim() })
    }
}
