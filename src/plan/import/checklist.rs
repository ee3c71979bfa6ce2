//! A Markdown checklist: one item after another.

use super::markdown::Markdown;
use super::outline::Outline;
use crate::store::source::Source;

const MAX_NAME_CHARS: usize = 32;

pub fn read(source: &Source, page: &Markdown) -> Outline {
    let mut outline = page.outline(source);
    for checkbox in &page.boxes {
        match checkbox.parent.map(|parent| &page.boxes[parent]) {
            Some(parent) if parent.is_ticked() && !checkbox.is_ticked() => {
                outline.remark("Open boxes inside a ticked item, taken as done", format!("line {}", checkbox.line));
            }
            Some(_) => {
                outline.remark("Nested boxes, kept as steps in their item's brief", format!("line {}", checkbox.line))
            }
            None => {
                let item = page.item(checkbox, &name_for(&checkbox.words), &checkbox.words, "x", &mut outline);
                outline.items.extend(item);
            }
        }
    }
    outline.stages = (0..outline.items.len()).map(|n| vec![n]).collect();
    outline
}

/// The first few words, in any script.
fn name_for(title: &str) -> String {
    let (title, mut name) = (crate::model::text::same_words(title), String::new());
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
