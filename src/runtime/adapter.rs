//! The one interface behind which each agent CLI is a file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::run::Run;
use super::{claude, codex, gemini, opencode};
use crate::model::text::excerpt;
use crate::model::{Cli, ProviderErrorKind, Runtime, Timestamp, UsageWindow, Usd};

/// An agent's own shell sets these. A CLI that inherits them may refuse to start, or take itself to be sandboxed.
pub const NESTING_VARIABLES: [&str; 14] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
    "GEMINI_CLI_IN_SHELL",
    "GEMINI_CLI_NO_RELAUNCH",
    "OPENCODE",
    "OPENCODE_PID",
];

/// One run. Its prompt goes on stdin, where no text can pass for an option and none is too long.
pub struct Call<'a> {
    pub cli: &'a Cli,
    pub session: Option<&'a str>,
    pub allowance: Option<Usd>,
    /// What it may write besides the folder that it runs in.
    pub folders: &'a [PathBuf],
    /// Holds the adapter's `policy`, if it has one.
    pub policy_file: &'a Path,
    /// It runs inside our sandbox.
    pub is_confined: bool,
}

#[derive(Default)]
pub struct Invocation {
    pub arguments: Vec<OsString>,
    pub variables: Vec<(&'static str, String)>,
}

impl Invocation {
    pub fn add(&mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> &mut Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// `flag VALUE`, for each of the values.
    pub fn each(&mut self, flag: &str, values: impl IntoIterator<Item = impl Into<OsString>>) -> &mut Self {
        self.add(values.into_iter().flat_map(|value| [flag.into(), value.into()]))
    }
}

pub struct Traits {
    pub title: &'static str,
    pub tested_version: &'static str,
    /// It gives its own figure in dollars, for the models that it knows.
    pub reports_dollars: bool,
    /// Variables whose key it bills, in place of a subscription.
    pub api_keys: &'static [&'static str],
    pub login_command: &'static str,
    /// Prints whether it is logged in, and spends nothing. Empty if it has no such command.
    pub login_probe: &'static [&'static str],
    /// Where a shell finds its records of sessions, for a run in a pod. Empty if its output says all.
    pub session_folder: &'static str,
}

/// What a CLI keeps in the user's home, and so must write even in a sandbox.
#[derive(Default)]
pub struct Home {
    pub folders: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
    /// Inside those folders, but read-only: they can name commands that the user's own next session would run.
    pub settings: Vec<PathBuf>,
}

impl Home {
    pub fn in_one(folder: PathBuf, settings: &[&str]) -> Self {
        Self {
            settings: settings.iter().map(|name| folder.join(name)).collect(),
            folders: vec![folder],
            files: Vec::new(),
        }
    }
}

/// The most promising first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Login {
    Present,
    /// It may use a provider that needs none.
    Unknown,
    Missing,
}

pub trait Adapter: Sync {
    fn traits(&self) -> &'static Traits;

    /// What of `cli` it cannot enforce, and what else differs from what a person would assume.
    fn caveats(&self, cli: &Cli) -> Vec<&'static str>;

    /// `probe` is what `login_probe` printed, if that succeeded.
    fn login(&self, probe: Option<&str>) -> Login;

    fn home(&self) -> Home;

    /// Rules for its tools, for a CLI that takes them only from a file.
    fn policy(&self) -> Option<&'static str> {
        None
    }

    fn invocation(&self, call: &Call) -> Invocation;

    /// Takes in one line of its output. Unknown ones are passed over, since these CLIs change often.
    fn read(&self, record: &Value, run: &mut Run);

    /// Takes in one line that is no record, as on stderr. Returns whether that has dealt with it, so it is not shown.
    fn read_complaint(&self, _line: &str, _run: &mut Run) -> bool {
        false
    }

    /// What a failed run's exit code shows, where its output does not.
    fn hindrance_of_exit(&self, _code: i32) -> Option<ProviderErrorKind> {
        None
    }

    /// Where it records a session as that goes on, and the folder for its subagents' records.
    fn session_file(&self, _session: &str) -> Option<(PathBuf, Option<PathBuf>)> {
        None
    }

    /// Takes in one line of such a file. `is_earlier` says that an earlier run wrote it.
    fn read_session(&self, _record: &Value, _is_earlier: bool, _run: &mut Run) {}
}

pub fn adapter(runtime: Runtime) -> &'static dyn Adapter {
    match runtime {
        Runtime::Claude => &claude::Claude,
        Runtime::Codex => &codex::Codex,
        Runtime::Gemini => &gemini::Gemini,
        Runtime::Opencode => &opencode::Opencode,
    }
}

/// A CLI's own figure for some tokens. Zero means that it knows no price, and a negative one is refused.
pub fn own_dollars(value: &Value, run: &mut Run) -> Option<Usd> {
    let dollars = value.as_f64()?;
    if dollars < 0.0 {
        run.note(&format!("its cost of {dollars} dollars is refused, and the tokens are priced instead"));
    }
    (dollars > 0.0).then(|| Usd::from(dollars))
}

pub fn usage_window(name: &str, used_percent: Option<f64>, reset: &Value) -> Option<UsageWindow> {
    let (used_percent, resets_at) = (used_percent?.round() as u32, time_in_seconds(reset)?);
    Some(UsageWindow { name: excerpt(name, 40), used_percent, resets_at })
}

pub fn time_in_seconds(since_1970: &Value) -> Option<Timestamp> {
    let seconds = u32::try_from(since_1970.as_u64()?).ok()?;
    Some(Timestamp::from_millis(i64::from(seconds) * 1000))
}

pub fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// The folder that `variable` names, or else `usual` in the user's home.
pub fn home_folder(variable: &str, usual: &str) -> PathBuf {
    let named = std::env::var_os(variable).filter(|folder| !folder.is_empty());
    named.map_or_else(|| std::env::home_dir().unwrap_or_default().join(usual), PathBuf::from)
}

pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
