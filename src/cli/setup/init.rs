//! `aos init`.

use anyhow::{Context as _, Result};

use crate::cli::page::{COMMAND, PLAIN, Page};
use crate::cli::{Context, Exit, values};
use crate::engine::trust;
use crate::host::project_setup::{self, AgentChoice, Sharing};
use crate::model::{Config, InputFile, Remedy};
use crate::plan::{USUAL_NAME as PLAN_NAME, starter};
use crate::store::{Root, current_config, files, read_config_file};

/// Set this project up: find its agent and its tests, and write aos.toml, .aos/ and a starter plan
#[derive(clap::Args)]
#[command(
    after_help = "In a root that exists, only the agent is changed. An aos.toml that exists is left as it is.\n\n\
    Examples:\n  aos init\n  aos init --runtime codex\n  aos init --agent-command './my-agent \"$AOS_TASK_PROMPT\"'"
)]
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
        let is_new = !root.state().exists();
        let agent = match (self.agent_command, self.runtime) {
            (Some(command), _) => AgentChoice::Command(command),
            (None, Some(runtime)) => AgentChoice::Runtime(runtime),
            (None, None) => AgentChoice::Detect,
        };
        let (root, mut page) = set_up(&root, &agent, Sharing::Shared)?;
        // The checks in `aos.toml` are ignored until it is trusted, so a starter plan written now would have none.
        if let Some(untrusted) = read_config_file(&root).ok().as_ref().and_then(Config::untrusted) {
            let next = context.suggest(Remedy::Trust);
            page.blank().whole_row(&[(PLAIN, &format!("{untrusted}. Next: ")), (COMMAND, &next)]).print()?;
            return Ok(Exit::Success);
        }
        let plan = root.workdir().join(PLAN_NAME);
        if is_new && !plan.exists() {
            std::fs::write(&plan, starter::text(&root, &current_config(&root)?))
                .with_context(|| files::cannot("write", &plan))?;
            page.line(&format!("Wrote {PLAN_NAME}, a starter plan."));
        }
        if is_new {
            let next = context.suggest(format!("aos run {PLAN_NAME}"));
            page.blank().row(&[(PLAIN, "Try the plan as it is, or describe your goal in it: "), (COMMAND, &next)]);
        }
        page.print()?;
        Ok(Exit::Success)
    }
}

/// Returns the root and its config, for a command that needs an agent. A root with no config is set up first. It fails
/// while the config's `defaults` wait for trust.
pub fn set_up_and_require_trust(context: &Context) -> Result<(Root, Config)> {
    let (root, config) = set_up_if_new(context, Sharing::Local)?;
    trust::defaults(&config)?;
    Ok((root, config))
}

/// Returns the root and its config, after setting up a root that has none.
pub fn set_up_if_new(context: &Context, sharing: Sharing) -> Result<(Root, Config)> {
    let root = context.root_for_plan()?;
    if !root.input(InputFile::Config).exists() {
        let (_, page) = set_up(&root, &AgentChoice::Detect, sharing)?;
        page.eprint();
    }
    let root = project_setup::create_root(&root)?;
    let config = current_config(&root)?;
    Ok((root, config))
}

fn set_up(root: &Root, agent: &AgentChoice, sharing: Sharing) -> Result<(Root, Page)> {
    let mut notes = Vec::new();
    let root = project_setup::set_up(root, agent, sharing, &mut notes)?;
    let mut page = Page::default();
    for note in &notes {
        page.line(note);
    }
    Ok((root, page))
}
