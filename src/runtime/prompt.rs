//! The brief for one attempt, in Markdown.

use std::path::Path;

use serde_json::Value;

use crate::model::text::{ending, fenced, listed};
use crate::model::{Cause, State, Task, TaskSpec};

/// A task may have thousands of dependencies. Past this many, they are only named.
const MAX_DEPENDENCIES: usize = 20;
const MAX_RESULT_BYTES: usize = 2000;

pub fn prompt(state: &State, task: &Task, artifacts: &dyn Fn(&Task) -> std::path::PathBuf) -> String {
    let (goal, spec) = (&state.goal.spec, task.attempt_spec());
    let mut prompt = Prompt(String::new());
    prompt.section(&format!("# Task {}: {}", spec.id, spec.title), &spec.description);
    prompt.section(&format!("## The goal that it serves: {}", goal.title), &goal.description);
    if !spec.inputs.is_empty() {
        prompt.section("## Inputs", &fenced(&format!("{:#}", Value::Object(spec.inputs.clone()))));
    }
    prompt.section("## What to deliver", &contract(spec, &artifacts(task)));
    prompt.optional("## Work that this builds on", &dependencies(state, spec, artifacts));
    let notes = state.notes.iter().filter(|note| note.task.as_ref().is_none_or(|id| *id == spec.id));
    prompt.optional("## Notes from the person", &bullets(notes.map(|note| &note.text)));
    prompt.optional("## Earlier attempts", &earlier_attempts(task));
    prompt.0
}

struct Prompt(String);

impl Prompt {
    fn section(&mut self, heading: &str, body: &str) {
        for part in [heading, body.trim_end()].into_iter().filter(|part| !part.is_empty()) {
            self.0 += if self.0.is_empty() { "" } else { "\n" };
            self.0 += part;
            self.0 += "\n";
        }
    }

    fn optional(&mut self, heading: &str, body: &str) {
        if !body.is_empty() {
            self.section(heading, body);
        }
    }
}

fn bullets(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| format!("- {}\n", item.as_ref().trim_end().replace('\n', "\n  "))).collect()
}

fn contract(spec: &TaskSpec, artifacts: &Path) -> String {
    let mut text = format!("{}\n\nIt is accepted when:\n{}", spec.contract(), bullets(spec.acceptance_lines()));
    if !spec.checks.is_empty() {
        text +=
            &format!("\nThese checks run after you finish, and all must pass:\n{}", fenced(&spec.checks.join("\n")));
    }
    if !spec.scope.is_empty() {
        text += &format!("\nChange only files that match:\n{}", bullets(&spec.scope.0));
    }
    text + &format!(
        "\nPut outputs that are not part of the project in {}. End with a short summary of what you did.",
        artifacts.display()
    )
}

fn dependencies(state: &State, spec: &TaskSpec, artifacts: &dyn Fn(&Task) -> std::path::PathBuf) -> String {
    let mut text = String::new();
    for task in spec.depends_on.iter().take(MAX_DEPENDENCIES).filter_map(|id| state.tasks.get(id)) {
        text += &format!(
            "### {}: {}{}\n",
            task.id(),
            task.spec.title,
            if task.is_verified() { "" } else { " (unverified)" }
        );
        let result =
            task.result.as_ref().map(|result| result.as_str().map_or_else(|| result.to_string(), String::from));
        if let Some(result) = result.filter(|result| !result.is_empty()) {
            text += &fenced(ending(&result, MAX_RESULT_BYTES));
        }
        if !task.artifacts.is_empty() {
            text += &format!("Its artifacts are in {}.\n", artifacts(task).display());
        }
        text += "\n";
    }
    if spec.depends_on.len() > MAX_DEPENDENCIES {
        text += &format!(
            "Also done: {}. `aos show ID` gives each one's result.",
            listed(&spec.depends_on[MAX_DEPENDENCIES..])
        );
    }
    text
}

fn earlier_attempts(task: &Task) -> String {
    let earlier = &task.attempts[..task.attempts.len().saturating_sub(1)];
    let mut text = String::new();
    if let Some(failure) = &task.last_failure {
        text += &format!("The last try failed: {}\n", failure.reason);
        let failed =
            earlier.iter().rfind(|attempt| attempt.failure.is_some()).filter(|_| failure.cause != Cause::Rejected);
        let output = failed.and_then(|attempt| attempt.evidence.last()).map(|evidence| &evidence.outcome.tail);
        if let Some(output) = output.filter(|output| !output.trim().is_empty()) {
            text += &format!("\nIts output ended:\n{}", fenced(output));
        }
    }
    if earlier.last().is_some_and(|attempt| attempt.failure.is_none()) {
        text += "\nThe last try was stopped before it ended.\n";
    }
    if !earlier.is_empty() {
        text += &format!(
            "\nWhat earlier tries changed is still in place. This is attempt {} of {}.",
            task.attempts_used, task.spec.max_attempts
        );
    }
    text.trim_start().to_owned()
}
