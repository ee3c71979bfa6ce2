//! Imports Spec Kit's `tasks.md`, whose tasks look like `- [ ] T014 [P] [US1] text (depends on T012, T013)`.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::checklist::name_for;
use super::markdown::{BoxRole, Checkbox, FoundTask, Markdown};
use super::outline::{Item, Outline, paragraphs};
use crate::store::source::Source;

/// What `--write-back` puts in the box of a finished task.
const DONE_MARK: &str = "X";

/// An id such as `T014`, `T014a` or `T014.1` at the start of `text`, and what follows it.
fn split_id(text: &str) -> Option<(&str, &str)> {
    let digits = text.strip_prefix('T')?.bytes().take_while(u8::is_ascii_digit).count();
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(text.len());
    let id = text[..end].trim_end_matches('.');
    (digits >= 2).then(|| (id, &text[id.len()..]))
}

/// A task's line, split into its id, its `[P]` (may run in parallel), its user stories such as `[US1]`, and its title.
struct Line<'a> {
    id: &'a str,
    is_parallel: bool,
    stories: Vec<&'a str>,
    title: &'a str,
}

/// Splits a task's line, or returns `None` if it has no id. Models write the id in many ways: `**T001**`, `[T001]`,
/// `T001:`, or after the `[P]`.
fn parse_line(checkbox: &Checkbox) -> Option<Line<'_>> {
    let mut line = Line { id: "", is_parallel: false, stories: Vec::new(), title: &checkbox.title };
    loop {
        let rest = line.title.trim_start_matches(['*', '`', '_', '~', ' ']);
        let label = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let rest = match (split_id(rest.trim_start_matches('[')), label) {
            (Some((id, rest)), _) if line.id.is_empty() => {
                line.id = id;
                rest.trim_start_matches([']', '.'])
            }
            (_, Some(("P" | "p", rest))) => {
                line.is_parallel = true;
                rest
            }
            (_, Some((story, rest))) if story.starts_with("US") && !rest.starts_with('(') => {
                line.stories.push(story);
                rest
            }
            _ if line.id.is_empty() => return None,
            _ => return Some(line),
        };
        let rest = rest.trim_start_matches(['*', '`', '_', ':']).trim_start();
        line.title = ["- ", "– ", "— "].into_iter().find_map(|dash| rest.strip_prefix(dash)).unwrap_or(rest);
    }
}

/// Whether most tasks have an id, or one is `T001`. One item that happens to start with "T20" is not enough.
pub fn is_speckit(markdown: &Markdown) -> bool {
    let outer =
        markdown.boxes.iter().filter(|checkbox| checkbox.parent.is_none() && !markdown.is_criterion(checkbox)).count();
    let numbered = markdown.boxes.iter().filter_map(parse_line).count();
    numbered > 0
        && !markdown.is_one_task()
        && (numbered * 2 > outer || markdown.boxes.iter().filter_map(parse_line).any(|line| line.id == "T001"))
}

pub fn read(source: &Source, markdown: &Markdown) -> Outline {
    let role = |checkbox: &Checkbox| match parse_line(checkbox) {
        Some(_) => BoxRole::Task,
        None if markdown.is_criterion(checkbox) => BoxRole::Criterion,
        None => BoxRole::Text,
    };
    let roles: Vec<BoxRole> = markdown.boxes.iter().map(role).collect();
    let (mut outline, tasks) = markdown.tasks(source, &roles);
    for (checkbox, _) in markdown.boxes.iter().zip(&roles).filter(|(_, role)| **role == BoxRole::Text) {
        let what = if checkbox.parent.is_some() {
            "Nested boxes, kept as steps in their item's brief"
        } else {
            "Kept only as text, as boxes with no id such as T001 (`--format checklist` takes every box)"
        };
        outline.remark(what, format!("line {}", checkbox.line));
    }
    if let Some(feature) = outline.title.strip_prefix("Tasks:").map(str::trim).filter(|name| !name.is_empty()) {
        outline.title = feature.to_owned();
    }
    let mut stages: Vec<Vec<usize>> = Vec::new();
    // If the last task was marked [P], this is its section.
    let mut parallel_section = None;
    let mut ids = HashSet::new();
    let mut cancelled = HashSet::new();
    // Each item's text, in which it may name other tasks.
    let mut texts = Vec::new();
    for task in &tasks {
        let Some((checkbox, line)) = task.checkbox.and_then(|checkbox| Some((checkbox, parse_line(checkbox)?))) else {
            stages.extend(add_section(markdown, task, &mut outline));
            texts.resize(outline.items.len(), String::new());
            parallel_section = None;
            continue;
        };
        // `parse_line` drops the opening `~~`, which `item` needs in order to see that the task is struck through.
        let title = if checkbox.title.starts_with("~~") { &checkbox.title } else { line.title };
        let Some(item) = markdown.item(task, line.id, title, DONE_MARK, &mut outline) else {
            cancelled.insert(line.id);
            continue;
        };
        if !ids.insert(line.id) {
            outline.remark("Ids that are used again, and so get a suffix", line.id);
        }
        // Consecutive tasks marked [P] run in parallel, but never across a heading, since tests must come before their code.
        let joins_last_stage = line.is_parallel && parallel_section == Some(checkbox.section);
        match stages.last_mut() {
            Some(stage) if joins_last_stage => stage.push(outline.items.len()),
            _ => stages.push(vec![outline.items.len()]),
        }
        parallel_section = line.is_parallel.then_some(checkbox.section);
        let brief = paragraphs([("", item.brief.as_str()), ("User story:", &line.stories.join(", "))]);
        outline.items.push(Item { brief, ..item });
        texts.push(format!("{}\n{}", line.title, task.details));
    }
    let positions = outline.positions();
    for stage in &stages {
        for position in stage.iter().copied() {
            for missing in add_stated_dependencies(&mut outline, position, &texts[position], &positions) {
                if !cancelled.contains(missing) {
                    outline.hold_for_missing(position, missing);
                }
            }
            add_mentioned_dependencies(&mut outline, stage[0]..position, &texts[position], &positions);
        }
    }
    outline.stages = stages;
    outline
}

/// Adds a task that has no box, and so no id. Returns its stage.
fn add_section(markdown: &Markdown, task: &FoundTask, outline: &mut Outline) -> Option<Vec<usize>> {
    let item = markdown.item(task, &name_for(&task.title), &task.title, DONE_MARK, outline)?;
    outline.items.push(item);
    Some(vec![outline.items.len() - 1])
}

/// A dependency can be worded in any language, so a task waits for any earlier task of its stage that it mentions.
/// `neighbours` are the positions of those earlier tasks, so its end is the task's own position.
fn add_mentioned_dependencies(
    outline: &mut Outline,
    neighbours: Range<usize>,
    text: &str,
    positions: &HashMap<String, usize>,
) {
    let item = neighbours.end;
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    for (id, _) in words.filter_map(split_id) {
        let Some(other) = positions.get(id).copied().filter(|other| neighbours.contains(other)) else { continue };
        // If the other task already depends on this one, that explicit dependency wins.
        if !outline.items[item].depends_on.contains(&other) && !outline.items[other].depends_on.contains(&item) {
            let edge = format!("{} -> {id}", outline.items[item].name);
            outline.remark("Marked [P], but taken to wait for a neighbour that they mention", edge);
            outline.add_dependencies(item, &[other]);
        }
    }
}

/// Adds the dependencies listed after each "depends on" or similar phrase. `T012-T015` is a range.
/// Returns the ids that belong to no task.
fn add_stated_dependencies<'a>(
    outline: &mut Outline,
    item: usize,
    text: &'a str,
    positions: &HashMap<String, usize>,
) -> Vec<&'a str> {
    const OPENINGS: [&str; 6] = ["depends on", "depends:", "dependencies", "blocked by", "(after", "(requires"];
    const RANGES: [&str; 6] = ["-", "–", "..", "~", "to", "through"];
    let lower = text.to_ascii_lowercase();
    let mut missing = Vec::new();
    for (start, opening) in OPENINGS.into_iter().flat_map(|opening| lower.match_indices(opening)) {
        let mut rest = &text[start + opening.len()..];
        let mut previous = None;
        while let Some((between, (id, after))) =
            rest.find('T').and_then(|at| Some((&rest[..at], split_id(&rest[at..])?)))
        {
            // An id may contain dots, so `T012..T015` has been read as one.
            let (id, after) =
                id.split_once("..").map_or((id, after), |(first, _)| (first, &rest[between.len() + first.len()..]));
            // Skip a remark after the previous id, as in "T012 (the model), T013".
            let aside = between.trim_start().strip_prefix('(').and_then(|between| between.split_once(')'));
            let between = match aside {
                Some((_, after_aside)) if previous.is_some() => after_aside,
                _ => between,
            };
            // The list goes on only while its ids are joined by punctuation, a range or a word such as "and".
            let between = between.trim_matches(|c: char| c.is_whitespace() || ",:*`&+/".contains(c));
            let is_range = RANGES.contains(&between);
            if !is_range && !["", "and", "task", "tasks"].contains(&between) {
                break;
            }
            match (positions.get(id).copied(), previous) {
                (Some(last), Some(first)) if is_range && first < last => {
                    outline.add_dependencies(item, &(first..=last).filter(|other| *other != item).collect::<Vec<_>>());
                }
                (Some(other), _) => outline.add_dependencies(item, &[other]),
                (None, _) => missing.push(id),
            }
            rest = after;
            previous = positions.get(id).copied();
        }
    }
    missing
}
