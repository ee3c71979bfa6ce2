//! `aos brief`: what a fresh agent needs, within a size limit.

use std::path::PathBuf;

use super::{Prompt, bullets};
use crate::engine::attempt::questions;
use crate::model::text::excerpt;
use crate::model::{State, Task, TaskStatus};

const MAX_LISTED: usize = 20;
const CUT: &str = "\n[cut short]\n";

/// `ready` are the tasks that could be claimed now.
pub fn for_newcomer(
    state: &State,
    task: Option<&Task>,
    ready: &[&Task],
    artifacts: &dyn Fn(&Task) -> PathBuf,
    max_bytes: usize,
) -> String {
    let (mut prompt, mut present) = (Prompt::default(), Prompt::default());
    match task {
        Some(task) => {
            prompt.brief(state, &task.spec, "# Task");
            prompt.dependencies(state, &task.spec, artifacts);
            prompt.optional(
                "## Earlier attempts",
                &task
                    .last_failure
                    .iter()
                    .map(|failure| format!("The last try failed: {}", failure.reason))
                    .collect::<String>(),
            );
        }
        None => prompt.goal(state),
    }
    let listed = ready.iter().take(MAX_LISTED).map(|task| format!("{}: {}", task.id(), excerpt(&task.spec.title, 100)));
    let more = (ready.len() > MAX_LISTED).then(|| format!("and {} more", ready.len() - MAX_LISTED));
    present.section("## Ready now", &if ready.is_empty() { "No task.".into() } else { bullets(listed.chain(more)) });
    let asked = questions::open(state)
        .take(MAX_LISTED)
        .map(|(task, question)| format!("{task}: {}", excerpt(&question.text, 200)));
    present.optional("## Questions that the person has yet to answer", &bullets(asked));

    // Neither may crowd out the other, or what was decided.
    let present = within(present.0, max_bytes / 4);
    let mut prompt = Prompt(within(prompt.0, max_bytes / 2));
    prompt.memory(
        state,
        task.map(|task| &*task.spec),
        max_bytes.saturating_sub(prompt.0.len() + present.len() + 1),
        false,
    );
    within(format!("{}\n{present}", prompt.0), max_bytes)
}

fn within(text: String, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text
    } else {
        format!("{}{CUT}", &text[..text.floor_char_boundary(max_bytes.saturating_sub(CUT.len()))])
    }
}

impl Prompt {
    fn goal(&mut self, state: &State) {
        let goal = &state.goal;
        self.section(&format!("# The goal: {}", goal.spec.title), &goal.spec.description);
        let criteria =
            goal.spec.success_criteria.iter().map(|criterion| {
                format!("{}{}", criterion.text, if goal.is_met(&criterion.id) { " (met)" } else { "" })
            });
        let (done, all) = (state.count(TaskStatus::Done), state.counted_tasks());
        self.section(
            "## Where it stands",
            &format!(
                "It is {}, with {done} of {all} tasks done. It is achieved when:\n{}",
                goal.status,
                bullets(criteria)
            ),
        );
    }
}
