//! The prompts for an agent that is to resolve a conflict.

use super::{Prompt, bullets};
use crate::model::{State, Task};

/// For an agent that resumes its session, which already has the task. The supervisor adds the conflicting changes
/// themselves, with `with_conflicts`.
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

/// Like `with_conflicts`, for a sync. Its conflicts are in the files themselves, so it has no patches to show.
pub fn with_sync_conflicts(prompt: &str, patches: &[(&str, String)]) -> String {
    let mut prompt = Prompt(prompt.to_owned());
    if !patches.is_empty() {
        let text = format!(
            "Git could not merge these files:\n{}\nText files have its markers, and none may remain. A file without them \
             is binary, or one side has removed it: `git log` shows what each side did.",
            bullets(patches.iter().map(|(file, _)| file))
        );
        prompt.section("## Conflicts", &text);
    }
    prompt.0
}
