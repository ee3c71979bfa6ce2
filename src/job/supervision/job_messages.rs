//! Adds a job's question and notes to its outcome, and masks the secrets in the outcome's text.

use crate::job::files::JobFiles;
use crate::job::launch::Launch;
use crate::model::{ExitReason, Outcome};

pub fn add_messages(launch: &Launch, job: &JobFiles, outcome: &mut Outcome) {
    // An agent that has asked a question may exit with any code, or be ended by us. Either way the task waits for the
    // answer.
    let may_ask = launch.job.step().is_work() && !launch.job.kind.is_claim();
    if may_ask && let Some(question) = job.question() {
        outcome.exit_reason = ExitReason::Asked { question };
        outcome.answer = None;
    }
    outcome.notes = job.notes();
    mask_messages(launch, job, outcome);
}

/// Masks the text that did not come through the job's output: from git and its hooks, or from the report file.
fn mask_messages(launch: &Launch, job: &JobFiles, outcome: &mut Outcome) {
    let secrets = launch.secrets(job);
    if !matches!(outcome.exit_reason, ExitReason::Exited { .. }) {
        secrets.mask_in(&mut outcome.exit_reason);
    }
    for text in outcome.notes.iter_mut().chain(&mut outcome.warnings) {
        *text = secrets.mask(text);
    }
}
