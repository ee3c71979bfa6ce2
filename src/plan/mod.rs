//! Reads a plan, which is what people write in place of the JSON files.

mod document;
mod proposal;
mod read;
mod write;
pub use write::{quoted, tasks_as_toml};

use std::path::Path;

pub use proposal::{proposed_tasks, proposed_text};

use crate::engine::plan::Plan;
use crate::model::{Problem, State};
use crate::store::source::{BadInput, Source};

pub struct PlanFile {
    pub plan: Plan,
    source: Source,
}

impl PlanFile {
    /// Reports every fault at once. `state` lends the agents that the plan may name.
    pub fn load(path: &Path, state: &State) -> Result<Self, BadInput> {
        let source = Source::read(path, &path.display().to_string())?;
        let mut problems = Vec::new();
        let plan = read::plan(document::parse(&source)?, &mut problems);
        problems.extend(plan.problems(state));
        let file = Self { plan, source };
        if problems.is_empty() { Ok(file) } else { Err(file.report(problems)) }
    }

    /// Gives each problem its line in the file.
    pub fn report(&self, problems: Vec<Problem>) -> BadInput {
        document::report(&self.source, problems)
    }
}
