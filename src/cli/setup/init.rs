//! `aos init`.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use crate::cli::page::{COMMAND, PLAIN, Page};
use crate::cli::start::plan;
use crate::cli::{Context, Exit, values};
use crate::conformance::schema;
use crate::host::agents;
use crate::job::refuse_inside_job;
use crate::model::{Config, Driver, InputFile, Runtime};
use crate::runtime::{self, Login};
use crate::store::lock::Lock;
use crate::store::source::Source;
use crate::store::{Root, Snapshot, files, hinted};
use crate::workspace::{self, Preparation, Repository};

pub const PLAN_NAME: &str = crate::plan::USUAL_NAME;
/// Under `run/`, which git ignores.
const PLAN_SCHEMA: &str = "schemas/plan.schema.json";
const CONFIG_SCHEMA: &str = "schemas/config.schema.json";

/// Set this project up: find its agent and its tests, and write .aos/ with a config, and a starter plan
#[derive(clap::Args, Default)]
#[command(after_help = "In a root that exists, only the agent is changed.\n\n\
    Examples:\n  aos init\n  aos init --runtime codex\n  aos init --agent-command './my-agent \"$AOS_TASK_PROMPT\"'")]
pub struct Args {
    /// The agent CLI to use [default: the first that is installed and logged in]
    #[arg(long, value_parser = ["claude", "codex", "gemini", "opencode"])]
    runtime: Option<String>,
    /// A shell command as the agent. It gets its brief in $AOS_TASK_PROMPT, and exits with 0 when done
    #[arg(long, value_name = "COMMAND", conflicts_with = "runtime", value_parser = values::command)]
    agent_command: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let root = context.root_to_initialise()?;
        let (is_new, mut page) = (!root.state().exists(), Page::default());
        let root = self.set_up(&root, &mut page)?;
        let plan = root.workdir().join(PLAN_NAME);
        if is_new && !plan.exists() {
            std::fs::write(&plan, starter_plan(&root, &config_of(&root)?))
                .with_context(|| files::cannot("write", &plan))?;
            page.line(&format!("Wrote {PLAN_NAME}, a starter plan."));
        }
        if is_new {
            let next = context.suggest(&format!("aos run {PLAN_NAME}"));
            page.blank().row(&[(PLAIN, "Try the plan as it is, or describe your goal in it: "), (COMMAND, &next)]);
        }
        page.print()?;
        Ok(Exit::Fine)
    }

    fn set_up(&self, root: &Root, page: &mut Page) -> Result<Root> {
        refuse_inside_job(root)?;
        let root = Context::create(root)?;
        write_schemas(&root)?;
        let path = root.input(InputFile::Config);
        let (name, is_new) = (root.shown(&path), !path.exists());
        let mut config = if is_new { new_config(&root, page) } else { Source::read(&path, &name)?.json()? };
        let settings = config.as_object_mut().with_context(|| format!("{name} must hold an object"))?;
        let has_agent = ["runtime", "dispatch_command"]
            .iter()
            .any(|key| settings.get(*key).is_some_and(|value| value.as_str().is_some_and(|text| !text.is_empty())));
        let chosen = match (&self.agent_command, &self.runtime) {
            (Some(command), _) => Some(("dispatch_command", json!(command))),
            (_, Some(runtime)) => {
                check_runtime(runtime, page);
                Some(("runtime", json!(runtime)))
            }
            _ if has_agent => None,
            _ => find_runtime(page).map(|runtime| ("runtime", json!(runtime))),
        };
        if let Some((key, value)) = &chosen {
            // Another CLI's model and flags would only fail.
            let stale = ["runtime", "dispatch_command", "model", "escalation", "args"];
            if settings.get(*key) != Some(value) {
                settings.retain(|other, _| !stale.contains(&other.as_str()));
            }
            settings.insert((*key).into(), value.clone());
        }
        if is_new || chosen.is_some() {
            write_config(&root, &config)?;
        }
        page.line(&match (is_new, chosen) {
            (true, _) => format!("Wrote {name}."),
            (false, Some(_)) => format!("Set the agent in {name}."),
            (false, None) => format!("{name} exists already, and was left as it is."),
        });
        Ok(root)
    }
}

/// The root for a command that needs an agent and no plan, and its config. It is set up first if it has none.
pub fn ensure(context: &Context) -> Result<(Root, Config)> {
    let mut root = context.root_for_plan()?;
    if !root.input(InputFile::Config).exists() {
        let mut page = Page::default();
        root = Args::default().set_up(&root, &mut page)?;
        page.comment();
    }
    let root = Context::create(&root)?;
    config_of(&root).map(|config| (root, config))
}

/// The config in force, or before there is a goal, the file.
pub fn config_of(root: &Root) -> Result<Config> {
    let (state, path) = (Snapshot::load(root)?.replay.state, root.input(InputFile::Config));
    if state.has_goal() || !path.exists() {
        return Ok(state.config);
    }
    let (source, mut problems) = (Source::read(&path, &root.shown(&path))?, Vec::new());
    let config = Config::read(source.json()?, &mut problems);
    if problems.is_empty() { Ok(config) } else { Err(source.report_json(problems).into()) }
}

/// Only what differs from the defaults, and what people most often change. The schema has the rest.
fn new_config(root: &Root, page: &mut Page) -> Value {
    let preparation = workspace::check_git(root.workdir())
        .and_then(|()| Repository::around(root.workdir(), Vec::new())?.check_folder())
        .map(|()| Preparation::of(root.workdir()));
    let tests = preparation.as_ref().map_or_else(|_| workspace::test_command(root.workdir()), |it| it.tests.clone());
    let usual = Config::default();
    page.line(&match &tests {
        Some(command) => format!("Found the tests: `{command}`"),
        None => "Found no test command. Name yours under `defaults.checks` in the config.".into(),
    });
    let mut config = json!({
        "$schema": format!("../run/{CONFIG_SCHEMA}"),
        "max_parallel": usual.max_parallel,
        "unchecked": "review",
        "defaults": {"checks": Vec::from_iter(tests), "max_usd": usual.defaults.max_usd, "max_wall_clock_s": usual.defaults.max_wall_clock_s as u64},
    });
    match preparation {
        Ok(preparation) => add_worktrees(&mut config, preparation, page),
        Err(_) if workspace::commit(root.workdir()).is_none() => {
            _ = page.line("This is no git repository, so agents will share this folder.")
        }
        Err(error) => _ = page.line(&format!("Agents will share this folder: {error:#}.")),
    }
    config
}

fn add_worktrees(config: &mut Value, preparation: Preparation, page: &mut Page) {
    let Preparation { setup, activation, copy, cache, .. } = preparation;
    page.line("Each task will work in a git worktree of its own, and checked work goes to one branch.");
    let steps = [
        setup.as_ref().map(|setup| format!("runs `{setup}`")),
        (!copy.is_empty()).then(|| format!("gets a copy of {}", copy.join(", "))),
    ];
    if let Some(steps) = steps.into_iter().flatten().reduce(|one, other| format!("{one}, and {other}")) {
        page.line(&format!("Each worktree first {steps}."));
    }
    if let Some(activation) = activation {
        page.line(&format!("To use those packages, begin a check of your own with `{activation} &&`."));
    }
    for (key, value) in [
        ("workspace", json!("worktree")),
        ("setup", json!(setup.unwrap_or_default())),
        ("copy", json!(copy)),
        ("cache", json!(cache)),
    ] {
        config[key] = value;
    }
}

fn find_runtime(page: &mut Page) -> Option<Runtime> {
    let found: Vec<_> =
        agents::probe(&Runtime::ALL).into_iter().filter_map(|(runtime, probe)| Some((runtime, probe.ok()?))).collect();
    let Some((chosen, installed)) = found.iter().min_by_key(|(_, installed)| installed.login) else {
        let (names, other) =
            ("claude, codex, gemini or opencode", "`aos init --agent-command COMMAND` names any other");
        page.line(&format!("Found no {names}, so only tasks with a `command` can run. {other}."));
        return None;
    };
    let all = found.iter().map(|(runtime, installed)| format!("{runtime} {}", installed.version)).collect::<Vec<_>>();
    let choice = if found.len() > 1 {
        format!(" Using {chosen}; `aos init --runtime NAME` picks another.")
    } else {
        String::new()
    };
    page.line(&format!("Found {}.{choice}", all.join(", ")));
    advise_login(*chosen, installed, page);
    Some(*chosen)
}

/// One that was asked for is set all the same, since it may be installed later.
fn check_runtime(name: &str, page: &mut Page) {
    let named: Vec<Runtime> = Runtime::ALL.into_iter().filter(|runtime| runtime.to_string() == name).collect();
    for (runtime, probe) in agents::probe(&named) {
        match probe {
            Ok(installed) => advise_login(runtime, &installed, page),
            Err(_) => _ = page.line(&format!("Found no {runtime} that runs. Install it before `aos run`.")),
        }
    }
}

fn advise_login(runtime: Runtime, installed: &agents::Installed, page: &mut Page) {
    if installed.login == Login::Missing {
        page.line(&format!("{runtime} is not logged in yet: `{}`.", runtime::adapter(runtime).traits().login_command));
    }
}

fn write_config(root: &Root, config: &Value) -> Result<()> {
    let _lock = Lock::for_writing(root)?;
    let (path, text) = (root.input(InputFile::Config), format!("{config:#}\n"));
    files::make_folder(path.parent().unwrap_or(&path))?;
    if path.is_symlink() {
        // A rename would replace the link, and leave the file that it names as it was.
        return files::write(&path, text.as_bytes()).map(drop).with_context(|| files::cannot("write", &path));
    }
    root.replace_file(&path, text.as_bytes())
}

/// A plan may take the place only of the untouched starter plan.
pub fn refuse_to_overwrite(path: &Path, root: &Root) -> Result<()> {
    let starter = starter_plan(root, &config_of(root)?);
    let is_free = !path.exists() || std::fs::read_to_string(path).is_ok_and(|text| text == starter);
    anyhow::ensure!(is_free, hinted(format!("{} exists already", path.display()), "name another file with `--output`"));
    Ok(())
}

pub fn schema_line(root: &Root) -> String {
    format!("#:schema ./{}\n\n", root.shown(&root.run(PLAN_SCHEMA)))
}

pub fn starter_plan(root: &Root, config: &Config) -> String {
    let has_agent = Driver::usual(config, 0).is_some();
    let first = if has_agent { include_str!("starter/agent.toml") } else { include_str!("starter/command.toml") };
    let head = plan::head("My first goal", &config.defaults);
    format!("{}{head}\n{first}\n{}", schema_line(root), include_str!("starter/more.toml"))
}

/// Editors complete the plan and the config from these. Each `aos init` brings them up to date.
fn write_schemas(root: &Root) -> Result<()> {
    for (name, text) in [(PLAN_SCHEMA, schema::PLAN), (CONFIG_SCHEMA, &Config::schema_text())] {
        let path = root.run(name);
        files::make_folder(path.parent().unwrap_or(&path))?;
        files::write(&path, text.as_bytes()).with_context(|| files::cannot("write", &path))?;
    }
    Ok(())
}
