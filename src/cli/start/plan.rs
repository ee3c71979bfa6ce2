//! `aos plan`.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::briefing;
use super::goal_flags::GoalFlags;
use crate::cli::page::{COMMAND, DIM, PLAIN, Page, warn};
use crate::cli::setup::init;
use crate::cli::{Context, Exit, values};
use crate::engine::goal::planner;
use crate::job::JobFiles;
use crate::model::text::{counted, excerpt, shell_word};
use crate::model::{Budget, Defaults, Usd};
use crate::store::{clock, files};
use crate::view::Briefing;
use crate::{engine, heartbeat, plan};

/// Have an agent look at the project and write a plan, for you to edit and then run
#[derive(clap::Args)]
#[command(after_help = "The agent is the config's `planner`, or else its usual one. It may only read.\n\n\
    Examples:\n  aos plan 'Add coupons to the cart'\n  aos plan 'Port the parser' --max-usd 30 -o parser.toml")]
pub struct Args {
    /// What the plan is to achieve
    #[arg(value_parser = values::filled_text)]
    goal: String,
    /// Where to write it. An existing file is kept, unless it is the untouched starter plan
    #[arg(short, long, value_name = "FILE", default_value = init::PLAN_NAME)]
    output: PathBuf,
    /// The most dollars that writing the plan may cost
    #[arg(long, value_name = "DOLLARS", value_parser = values::dollars, default_value = "2")]
    planning_usd: Usd,
    #[command(flatten)]
    terms: GoalFlags,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (root, config) = init::ensure(context)?;
        let name = self.output.to_string_lossy();
        init::refuse_to_overwrite(&self.output, &root)?;
        let folder = self.output.parent().filter(|folder| !folder.as_os_str().is_empty());
        ensure!(folder.is_none_or(|folder| folder.is_dir()), "the folder of {name} does not exist");

        let limit = Budget { max_usd: Some(self.planning_usd), ..Budget::default() };
        let (state, mut facts) =
            (planner::state_for_drafting(&config, &self.goal, limit.clone(), clock::now()), Briefing::default());
        for (part, driver) in engine::drivers_by_role(&state).iter().filter(|(part, _)| *part == "planner") {
            facts.introduce(&state, part, driver);
            facts.facts.push(("cap", format!("{} for the planning itself", self.planning_usd)));
        }
        briefing::page(&facts).comment();
        let mut shown = None;
        let draft = heartbeat::draft(&root, &config, &self.goal, limit, |job: &JobFiles| {
            let activity = job.latest_report().text.filter(|text| !text.is_empty());
            if let Some(text) = activity.as_ref().filter(|_| activity != shown) {
                Page::default().row(&[(DIM, "  "), (DIM, text)]).comment();
                shown = activity;
            }
        })?;
        draft.warnings.iter().for_each(|warning| warn(warning));

        let text = format!(
            "{}{}\n{}",
            init::schema_line(&root),
            head(&self.goal, &self.terms.or(&config.defaults)),
            draft.text
        );
        let is_free = init::refuse_to_overwrite(&self.output, &root).is_ok();
        ensure!(is_free, "{name} was saved while the agent planned, and is kept. It would have held:\n{text}");
        std::fs::write(&self.output, &text)
            .with_context(|| format!("{}, which would have held:\n{text}", files::cannot("write", &self.output)))?;
        let mut page = Page::default();
        page.line(&format!("Wrote {name}, with {} ({}).", counted(draft.tasks, "task"), draft.spend));
        page.line("The planning counts toward the budget of the next plan that you apply or run.");
        let next = context.suggest(&format!("aos run {}", shell_word(&name)));
        page.row(&[(PLAIN, "Read it, above all its commands and checks. Then: "), (COMMAND, &next)]).print()?;
        Ok(Exit::Fine)
    }
}

/// The top of a plan.
pub fn head(wish: &str, terms: &Defaults) -> String {
    let title = excerpt(wish, 80);
    let description = if title == wish { String::new() } else { format!("description = {}\n", plan::quoted(wish)) };
    let time = humantime::format_duration(std::time::Duration::from_secs_f64(terms.max_wall_clock_s));
    let budget = format!("budget = {{ max_usd = {}, max_wall_clock = \"{time}\" }}", f64::from(terms.max_usd));
    let checks = match terms.checks.iter().map(|check| plan::quoted(check)).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "# checks = [\"npm test\"]".into(),
        checks => format!("checks = [{checks}]"),
    };
    let meaning = "# The goal is achieved when every task is done and these pass.";
    format!("title = {}\n{description}{budget}\n{meaning}\n{checks}\n", plan::quoted(&title))
}
