//! Checks that the commands which are still to run can be found, from this shell and from the service.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::findings::Level::{Problem, Warning};
use super::findings::{Findings, Level};
use crate::engine;
use crate::host::program;
use crate::host::service::{Service, secrets};
use crate::job::environment::active::UserFolders;
use crate::model::text::{counted, listed};
use crate::model::{Config, State, Step, Workspace};
use crate::store::{Root, hinted};
use crate::workspace::{Repository, Worktrees};

/// Names the one command that runs in the user's own checkout, and not in a worktree.
const NOTIFY_COMMAND: &str = "`notify_command`";
const SEARCH_TIMEOUT: Duration = Duration::from_secs(30);
/// Prints each name from stdin that cannot be run. `command -v` knows the shell's built-ins, but in some shells it
/// accepts any path, so paths are tested separately.
const PRINT_MISSING: &str = r#"while IFS= read -r name; do
    case $name in */*) [ -f "$name" ] && [ -x "$name" ] ;; *) command -v -- "$name" >/dev/null ;; esac ||
        printf '%s\n' "$name"
done"#;

/// Each program, with the first thing that uses it and how much its absence matters.
type ProgramUses = BTreeMap<String, (String, Level)>;

pub fn check(findings: &mut Findings, root: &Root, state: Option<&State>, config: &Config, service: &Service) {
    // An unreadable config may name an agent, so a missing agent is not reported then.
    let has_config = !findings.all.iter().any(|finding| finding.area == "config" && finding.level == Problem);
    if has_config
        && let Some(state) = state
        && let Some(task) =
            state.tasks.values().find(|task| task.is_open() && engine::drivers_for(state, &task.spec).is_empty())
    {
        let fix = findings.suggest("aos init");
        findings.add(Problem, "commands", format!("no agent can run task {}", task.id()), fix);
    }
    if let Err(error) = jobs_find_aos(root) {
        findings.error(Warning, "commands", &error, "make sure that /bin/sh runs");
    }
    let uses = program_uses(state, config);
    if let Err(error) = check_path(findings, root, &uses, service) {
        findings.error(Problem, "commands", &error, "make sure that /bin/sh runs");
    }
    // Errors from git are ignored here, since the check of worktrees reports them.
    if config.isolation.workspace == Workspace::Worktree {
        let _ = check_worktree_path(findings, root, &uses);
    }
    if let Some(state) = state {
        let _ = check_branch(findings, root, state, &uses);
    }
}

/// Warns of programs that are only in the user's checkout or virtual environment, which jobs in worktrees do not get.
fn check_worktree_path(findings: &mut Findings, root: &Root, uses: &ProgramUses) -> Result<()> {
    let checkout = Repository::around(root.workdir(), Vec::new())?.top;
    let shell_path = std::env::var_os("PATH").unwrap_or_default();
    let jobs_path = UserFolders::find(&checkout, root, &std::env::vars_os().collect()).other_entries(&shell_path);
    for (name, (used_by, level)) in uses {
        let is_missing_in_worktree =
            program::find(name, &shell_path).is_some() && program::find(name, &jobs_path).is_none();
        if *level == Warning && is_missing_in_worktree && !name.contains('/') {
            let text = format!("`{name}`, which {used_by} runs, is only in your checkout or active environment");
            findings.add(Warning, "commands", text, "have `setup` install it in each worktree, and run it from there");
        }
    }
    Ok(())
}

/// Warns of scripts that are in the user's checkout but not on the goal's branch, so that no worktree has them.
fn check_branch(findings: &mut Findings, root: &Root, state: &State, uses: &ProgramUses) -> Result<()> {
    let Some(tip) = state.branch.tip.as_ref().filter(|_| !state.has_ended()) else { return Ok(()) };
    let goal = &state.goal.id;
    let (worktrees, branch) = (Worktrees::of(root, goal, &state.config.isolation, Vec::new())?, goal.branch());
    let is_a_script = |name: &str| {
        name.contains('/') && !name.starts_with('/') && !name.contains("..") && root.workdir().join(name).is_file()
    };
    for (name, (used_by, _)) in
        uses.iter().filter(|(name, (used_by, _))| is_a_script(name) && used_by != NOTIFY_COMMAND)
    {
        if worktrees.lacks(tip, name)? {
            let fix = format!("commit it on {branch}, switch away, then {}", findings.suggest("aos resume"));
            findings.add(
                Warning,
                "commands",
                format!("`{name}`, which {used_by} runs, is not on the goal's branch"),
                fix,
            );
        }
    }
    Ok(())
}

/// Fails if jobs will not find `aos`. They get it from a folder in the root, which PATH cannot name if it has a colon.
pub fn jobs_find_aos(root: &Root) -> Result<()> {
    ensure!(
        !root.dir().to_string_lossy().contains(':') || missing(root, ["aos"].into_iter(), None)?.is_empty(),
        hinted(
            "jobs will not find `aos` to report their spend, since this project's path has a `:`",
            "add the folder that holds `aos` to your PATH, or rename the project's folder"
        )
    );
    Ok(())
}

fn check_path(findings: &mut Findings, root: &Root, uses: &ProgramUses, service: &Service) -> Result<()> {
    let absent = missing(root, uses.keys().map(String::as_str), None)?;
    for (name, (used_by, level)) in absent.iter().filter_map(|name| uses.get_key_value(name)) {
        let (what, fix) = if name.contains('/') {
            ("is not an executable file", "check the path, and `chmod +x` the file")
        } else {
            ("is not on PATH", "install it, or add its folder to PATH")
        };
        let unless = if *level == Warning { ", unless earlier work makes it" } else { "" };
        findings.add(*level, "commands", format!("`{name}`, which {used_by} runs, {what}"), format!("{fix}{unless}"));
    }
    let present = || uses.keys().filter(|name| !absent.contains(name)).map(String::as_str);
    if present().next().is_some() {
        findings.ok("commands", format!("found {}: {}", counted(present().count(), "program"), listed(present())));
    }
    let Some(captured) = service.captured() else { return Ok(()) };
    let own_path =
        secrets::read(&service.secrets_file()).unwrap_or_default().into_iter().rfind(|(name, _)| name == "PATH");
    let path = own_path.map_or(captured.path, |(_, path)| path);
    for name in missing(root, present(), Some(path.as_ref()))? {
        let fix = format!("{} again, from this shell", findings.suggest("aos service install"));
        findings.add(Problem, "commands", format!("`{name}` is on this shell's PATH, but not on the service's"), fix);
    }
    Ok(())
}

/// Those of `names` that a job would not find, on `path` or else on our own.
pub fn missing<'a>(root: &Root, names: impl Iterator<Item = &'a str>, path: Option<&OsStr>) -> Result<Vec<String>> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", PRINT_MISSING]).current_dir(root.workdir()).envs(path.map(|path| ("PATH", path)));
    let names: String = names.map(|name| format!("{name}\n")).collect();
    Ok(program::run(&mut shell, names.as_bytes(), SEARCH_TIMEOUT)?.lines().map(String::from).collect())
}

fn program_uses(state: Option<&State>, config: &Config) -> ProgramUses {
    let mut uses = ProgramUses::new();
    let mut add = |command: &String, used_by: &dyn Fn() -> String, level| {
        // Jobs are given `aos`, wherever it is installed.
        if let Some(name) = program::first_in(command).filter(|name| name != "aos") {
            uses.entry(name).or_insert_with(|| (used_by(), level));
        }
    };
    let runs_in_cluster = |step| config.kubernetes.as_ref().is_some_and(|cluster| cluster.takes(step, None));
    if let Some(command) = &config.dispatch_command
        && !runs_in_cluster(Step::Agent)
    {
        add(command, &|| "`dispatch_command`".into(), Problem);
    }
    if config.kubernetes.is_some() {
        add(&"kubectl".into(), &|| "`kubernetes`".into(), Problem);
    }
    for (role, driver) in super::agents::local_drivers(state, config) {
        let program = driver.runtime().map_or_else(|| driver.to_string(), |runtime| runtime.to_string());
        add(&program, &|| format!("the {role}"), Problem);
    }
    if let Some(command) = &config.notify_command {
        add(command, &|| NOTIFY_COMMAND.into(), Problem);
    }
    let Some(state) = state.filter(|state| !state.has_ended()) else { return uses };
    for task in state.tasks.values().filter(|task| task.is_open()) {
        let local_command = if runs_in_cluster(Step::Command) { &None } else { &task.spec.command };
        let commands = local_command.iter().chain(&task.spec.checks);
        commands.for_each(|command| add(command, &|| format!("task {}", task.id()), Warning));
    }
    let checks = state.goal.spec.success_criteria.iter().flat_map(|criterion| &criterion.checks);
    checks.for_each(|command| add(command, &|| "a check of the goal".into(), Warning));
    uses
}
