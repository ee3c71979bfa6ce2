//! The tasks of a Markdown file: what its headings and front matter say about them, and how each becomes an `Item`.

use std::ops::Range;

use pulldown_cmark::HeadingLevel;

use super::text::{one_line, value_in};
use super::{Checkbox, Markdown};
use crate::plan::import::label::{self, OPTIONAL};
use crate::plan::import::outline::{Item, Outline, Splice, paragraphs};

/// What a checkbox stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Task,
    /// An acceptance criterion of a task.
    Criterion,
    /// Plain text, such as a step of the task that the box is nested in.
    Text,
}

/// A task as it was found in the file, before it becomes an `Item`.
#[derive(Default)]
pub struct Task<'a> {
    /// `None` if the task is a section or a whole file that has only criteria.
    pub checkbox: Option<&'a Checkbox>,
    pub words: String,
    /// The lines of the list item after the first.
    pub details: String,
    /// The text after the list item, or the section's text if the task is a section.
    pub(super) following: String,
    /// The headings and labels above the task, with their text.
    pub(super) context: String,
    pub(super) acceptance: Vec<String>,
    pub(super) status: String,
    /// The status that a star, heading or label gives the task, such as `optional`.
    pub(super) hold: Option<&'static str>,
    /// The group that the task is in, or its own group if it is a section.
    pub(super) group: usize,
    pub(super) start: usize,
    /// The boxes to tick when the task is done.
    pub(super) marks: Vec<Range<usize>>,
    /// The edit to the front matter's status when the task is done.
    pub(super) new_status: Option<Splice>,
}

pub(super) fn is_struck_through(title: &str) -> bool {
    let rest = title.strip_prefix("~~").and_then(|rest| rest.split_once("~~"));
    rest.is_some_and(|(_, rest)| rest.trim_start().chars().next().is_none_or(|next| !next.is_alphanumeric()))
}

impl Markdown {
    /// The group whose title names the whole file: the first heading, if it is the only top-level one and no box comes
    /// before it. Otherwise it is group 0, which has no title.
    pub(super) fn top(&self) -> usize {
        let is_top = |n: &usize| self.groups[*n].level == Some(HeadingLevel::H1);
        let comes_first = self.boxes.first().is_none_or(|checkbox| checkbox.section > 0);
        let is_only = self.groups.len() > 1 && is_top(&1) && !(2..self.groups.len()).any(|n| is_top(&n));
        if comes_first && is_only && !self.groups[1].title.is_empty() { 1 } else { 0 }
    }

    pub(super) fn front_matter(&self, key: &str) -> Option<(String, Range<usize>)> {
        let range = value_in(&self.file.text[..self.front_matter_end], key)?;
        Some((one_line(self.text(&range)).trim_matches(['"', '\'']).to_owned(), range))
    }

    /// Whether this is a file of the tool Backlog.md, which keeps each task in a file of its own.
    pub(super) fn is_backlog_task(&self) -> bool {
        let has_criteria = || self.groups.iter().any(|group| group.is_criteria);
        ["id", "title", "status"].iter().all(|key| self.front_matter(key).is_some())
            && (self.front_matter("created_date").is_some() || has_criteria())
    }

    /// The first line of the objective, if this is a plan of the tool GSD. Such a plan is one task for one agent.
    pub(super) fn gsd_objective(&self) -> Option<&str> {
        let (before, rest) = self.file.text.split_once("<objective>\n")?;
        let starts_a_line = before.is_empty() || before.ends_with('\n');
        if !starts_a_line || !rest.contains("\n<task") {
            return None;
        }
        rest.lines().map(str::trim).find(|line| !line.is_empty())
    }

    pub fn is_one_task(&self) -> bool {
        self.is_backlog_task() || self.gsd_objective().is_some()
    }

    /// The outermost group of criteria around `group`. The search stops at a group that is optional or deferred.
    pub(super) fn criteria_of(&self, group: usize) -> Option<usize> {
        let below_hold = self.with_ancestors(group).take_while(|n| self.groups[*n].hold.is_none());
        below_hold.filter(|n| self.groups[*n].is_criteria).last()
    }

    pub fn is_criterion(&self, checkbox: &Checkbox) -> bool {
        !checkbox.has_star && self.criteria_of(checkbox.group).is_some()
    }

    /// The hold of the nearest group from `group` upwards, not counting `top` and the groups before it.
    pub(super) fn hold_above(&self, group: usize, top: usize) -> Option<&'static str> {
        self.with_ancestors(group).take_while(|n| *n > top).find_map(|n| self.groups[n].hold)
    }

    /// Whether a nested box is optional, by its own text or by a label inside its parent's item.
    pub fn is_optional_step(&self, checkbox: &Checkbox, parent: &Checkbox) -> bool {
        let labelled = self.hold_above(checkbox.group, parent.group) == Some(OPTIONAL);
        checkbox.has_star || checkbox.status == OPTIONAL || labelled || label::is_optional(&checkbox.words)
    }

    /// Makes an item of `task`. `tick` is the mark to write in its box when it is done. Returns `None`, with a remark,
    /// for a task that is empty, struck through or cancelled.
    pub fn item(&self, task: &Task, name: &str, title: &str, tick: &str, outline: &mut Outline) -> Option<Item> {
        if title.is_empty() || is_struck_through(title) {
            let what = if title.is_empty() { "Left out as empty" } else { "Left out as struck through" };
            outline.remark(what, format!("line {}", self.line_at(task.start)));
            return None;
        }
        let is_open = matches!(task.status.as_str(), "open" | "in-progress");
        let hold = if is_open { label::hold_in_title(title).or(task.hold) } else { None };
        if let Some(hold) = hold.filter(|hold| label::HOLD_WORDS.contains(hold)) {
            outline.remark(format!("Held, since the title or a heading says \"{hold}\""), name);
        }
        let ticks = task.marks.iter().map(|mark| (mark.clone(), tick.to_owned())).chain(task.new_status.clone());
        Some(Item {
            status: outline.read_status(name, hold.unwrap_or(&task.status))?,
            name: name.to_owned(),
            title: title.to_owned(),
            brief: paragraphs([("", &*task.details), ("", &task.following), ("", &task.context)]),
            acceptance: task.acceptance.clone(),
            offset: self.file.in_source(&(task.start..task.start)).start,
            tick: ticks.map(|(range, text)| (self.file.in_source(&range), text)).collect(),
            ..Item::default()
        })
    }
}
