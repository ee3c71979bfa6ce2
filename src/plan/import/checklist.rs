//! Imports a Markdown checklist, whose items run one after another.

use super::markdown::{BoxRole, Markdown};
use super::outline::Outline;
use crate::store::source::Source;

const MAX_NAME_CHARS: usize = 32;

pub fn read(source: &Source, markdown: &Markdown) -> Outline {
    let is_one_task = markdown.is_one_task();
    let mut roles = Vec::new();
    for checkbox in &markdown.boxes {
        roles.push(match checkbox.parent.map(|parent| &markdown.boxes[parent]) {
            _ if markdown.is_criterion(checkbox) => BoxRole::Criterion,
            _ if is_one_task => BoxRole::Text,
            // An optional step becomes its own task, since as part of its parent's brief it would be done with the rest.
            Some(parent) if markdown.is_optional_step(checkbox, parent) => BoxRole::Task,
            Some(_) => BoxRole::Text,
            None => BoxRole::Task,
        });
    }
    let (mut outline, tasks) = markdown.tasks(source, &roles);
    for (checkbox, _) in markdown.boxes.iter().zip(&roles).filter(|(_, role)| **role == BoxRole::Text) {
        let is_left_open =
            checkbox.parent.is_some_and(|parent| markdown.boxes[parent].is_ticked()) && !checkbox.is_ticked();
        let what = if is_left_open {
            "Open boxes inside a ticked item, taken as done"
        } else {
            "Nested boxes, kept as steps in their item's brief"
        };
        outline.remark(what, format!("line {}", checkbox.line));
    }
    for task in &tasks {
        let item = markdown.item(task, &name_for(&task.title), &task.title, /* done_mark */ "x", &mut outline);
        outline.items.extend(item);
    }
    outline.stages = (0..outline.items.len()).map(|n| vec![n]).collect();
    outline
}

/// Makes a task id from the first few words of a title, in any script.
pub fn name_for(title: &str) -> String {
    let title = crate::model::text::normalized(title);
    let mut name = String::new();
    for word in title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if !name.is_empty() {
            if name.chars().count() + word.chars().count() >= MAX_NAME_CHARS {
                break;
            }
            name.push('-');
        }
        name.extend(word.chars().take(MAX_NAME_CHARS));
    }
    if name.is_empty() { "item".into() } else { name }
}
