//! Detects the format of a plan file from its content.

use serde_json::Value;

use super::markdown::Markdown;
use super::speckit;
use crate::model::Format;
use crate::store::source::{BadInput, Source};
use crate::store::{json, toml_document};

pub fn detect(source: &Source) -> Result<Format, BadInput> {
    let text = source.text.trim_start();
    if text.strip_prefix('[').unwrap_or(text).trim_start().starts_with('{') {
        return detect_json(source);
    }
    let has_extension = |extension| source.name.to_lowercase().ends_with(extension);
    let is_markdown = has_extension(".md") || has_extension(".markdown");
    if text.is_empty() && !has_extension(".toml") {
        return Err(source.fault_at(0, "the file is empty", "name a file that contains tasks"));
    }
    // A TOML plan with a typo is still a plan, even if one of its descriptions contains a checklist.
    let is_toml = !is_markdown && text.lines().any(|line| line.starts_with("[tasks."));
    if is_toml || toml_document::parse(source).is_ok_and(|plan| !is_markdown || plan.get("title").is_some()) {
        return Ok(Format::Plan);
    }
    let markdown = Markdown::parse(source)?;
    if markdown.boxes.is_empty() {
        if has_extension(".json") || has_extension(".jsonl") {
            return detect_json(source);
        }
        if !is_markdown && !markdown.is_one_task() {
            return Ok(Format::Plan);
        }
    }
    Ok(if speckit::is_speckit(&markdown) { Format::Speckit } else { Format::Checklist })
}

fn detect_json(source: &Source) -> Result<Format, BadInput> {
    // A beads issue has a type. Failing that, it is told from one of our own tasks by its lack of a `goal_id`.
    let is_issue = |record: &Value| {
        let has = |key| record.get(key).is_some();
        has("_type") || (has("id") && (has("issue_type") || (has("title") && has("created_at") && !has("goal_id"))))
    };
    let is_first_of_json_lines = |line: &str| {
        json::parse(line).is_ok_and(|first| {
            is_issue(&first.value) || (first.value.get("id").is_some() && line != source.text.trim())
        })
    };
    let has_tasks = |value: &Value| value["tasks"].is_array();
    match source.json() {
        Ok(document) if document.get("userStories").is_some() => Ok(Format::Ralph),
        Ok(document)
            if has_tasks(&document) || document.as_object().is_some_and(|tags| tags.values().any(has_tasks)) =>
        {
            Ok(Format::Taskmaster)
        }
        Ok(document) if is_issue(&document) || is_issue(&document[0]) => Ok(Format::Beads),
        Ok(_) => Err(source.fault_at(
            0,
            "this JSON is not from Taskmaster, beads or Ralph",
            "their files have `tasks`, issues with an `issue_type`, or `userStories`; `--format` names one",
        )),
        Err(_) if source.text.trim_start().split(['\n', '\r']).next().is_some_and(is_first_of_json_lines) => {
            Ok(Format::Beads)
        }
        Err(fault) => Err(fault),
    }
}
