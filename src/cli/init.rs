//! `aos init`.

use anyhow::{Context as _, Result, anyhow};
use serde_json::json;

use super::page::{COMMAND, PLAIN, Page};
use super::{Context, Exit};
use crate::conformance::schema;
use crate::heartbeat::refuse_inside_job;
use crate::model::{Config, InputFile, Unchecked, fields};
use crate::store::lock::Lock;
use crate::store::source::Source;
use crate::store::{Root, files};

const PLAN_NAME: &str = "plan.toml";
const STARTER_PLAN: &str = include_str!("starter-plan.toml");
/// Under `run/`, which git ignores.
const PLAN_SCHEMA: &str = "schemas/plan.schema.json";
const CONFIG_SCHEMA: &str = "schemas/config.schema.json";

/// Set this project up: make .aos/ with a config, and a starter plan
#[derive(clap::Args)]
#[command(
    after_help = "The agent is any shell command. It gets its brief in $AOS_TASK_PROMPT, and exits with 0 when done.\n\n\
    Examples:\n  aos init\n  aos init --agent './my-agent \"$AOS_TASK_PROMPT\"'"
)]
pub struct Args {
    /// The shell command that works on a task. In a root that exists, only this is changed
    #[arg(long, value_name = "COMMAND")]
    agent: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if let Some(agent) = &self.agent {
            fields::command(&agent.as_str().into()).map_err(|wanted| anyhow!("the agent must be {wanted}"))?;
        }
        let root = context.root_to_initialise()?;
        refuse_inside_job(&root)?;
        let is_new = !root.state().exists();
        let root = Context::create(&root)?;
        let mut page = Page::default();
        page.line(&self.write_config(&root)?);
        write_schemas(&root)?;
        let plan = root.workdir().join(PLAN_NAME);
        if is_new && !plan.exists() {
            let text = format!("#:schema ./{}\n\n{STARTER_PLAN}", root.shown(&root.run(PLAN_SCHEMA)));
            std::fs::write(&plan, text).with_context(|| files::cannot("write", &plan))?;
            page.line(&format!("Wrote {PLAN_NAME}, a starter plan."));
        }
        if is_new {
            let next = context.suggest(&format!("aos run {PLAN_NAME}"));
            page.blank().row(&[(PLAIN, "Describe your goal in the plan, then: "), (COMMAND, &next)]);
        }
        page.print()?;
        Ok(Exit::Fine)
    }

    /// Returns what it did.
    fn write_config(&self, root: &Root) -> Result<String> {
        let _lock = Lock::for_writing(root)?;
        let path = root.input(InputFile::Config);
        let name = root.shown(&path);
        let (mut config, done) = match (path.exists(), &self.agent) {
            (true, None) => return Ok(format!("{name} exists already, and was left as it is.")),
            (true, Some(_)) => (Source::read(&path, &name)?.json()?, format!("Set the agent in {name}.")),
            (false, _) => {
                (Config { unchecked: Unchecked::Review, ..Config::default() }.to_document(), format!("Wrote {name}."))
            }
        };
        let settings = config.as_object_mut().with_context(|| format!("{name} must hold an object"))?;
        if !path.exists() {
            settings.shift_insert(0, "$schema".into(), json!(format!("../run/{CONFIG_SCHEMA}")));
        }
        settings.insert("dispatch_command".into(), json!(self.agent));
        files::make_folder(path.parent().unwrap_or(&path))?;
        let text = format!("{config:#}\n");
        if path.is_symlink() {
            // A rename would replace the link, and leave the file that it names as it was.
            files::write(&path, text.as_bytes()).with_context(|| files::cannot("write", &path))?;
        } else {
            files::replace(root, &path, text.as_bytes())?;
        }
        let no_agent =
            " It names no agent yet, so only tasks with a `command` can run; `aos init --agent COMMAND` sets one.";
        Ok(if self.agent.is_some() { done } else { done + no_agent })
    }
}

/// Editors complete the plan and the config from these. Each `aos init` brings them up to date.
fn write_schemas(root: &Root) -> Result<()> {
    for (name, text) in [(PLAN_SCHEMA, schema::PLAN), (CONFIG_SCHEMA, schema::CONFIG)] {
        let path = root.run(name);
        files::make_folder(path.parent().unwrap_or(&path))?;
        files::write(&path, text.as_bytes()).with_context(|| files::cannot("write", &path))?;
    }
    Ok(())
}
