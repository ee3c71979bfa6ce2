//! The prompt for an agent that resumes its session after a conflict. The session already has the task.

use super::Prompt;
use crate::model::{State, Task};

/// The supervisor adds the conflicting changes themselves, with `with_conflicts`.
pub fn for_conflict(state: &State, task: &Task) -> String {
    let (spec, mut prompt) = (task.attempt_spec(), Prompt::default());
    prompt.section(
        &format!("# Resolve a conflict in task {}: {}", spec.id, spec.title),
        "You finished this task, but other work was merged before yours. Your folder now has that work, and all of \
         yours that does not conflict with it. Resolve only the conflict, and change nothing else. End with a short \
         summary of the whole task, not only of this step.",
    );
    prompt.notes(state, Some(spec));
    prompt.0
}
