//! The tasks of a Markdown file: what its headings and front matter say about them, and how each becomes an `Item`.
//!
//! A group is a heading, a label (a line such as `**Backend:**` before a list) or a plain bullet, with the checkboxes
//! below it. A hold status is a word such as `optional` or `deferred`, for which a task is imported on hold.

use std::ops::Range;

use pulldown_cmark::HeadingLevel;

use super::text::{one_line, value_in};
use super::{Checkbox, Markdown};
use crate::plan::import::keywords::{self, OPTIONAL};
use crate::plan::import::outline::{Item, Outline, Splice, paragraphs};

/// What a checkbox stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum BoxRole {
    Task,
    /// An acceptance criterion of a task.
    Criterion,
    /// Plain text, such as a step of the task that the box is nested in.
    Text,
}

/// A task as it was found in the file, before it becomes an `Item`.
#[derive(Default)]
pub struct FoundTask<'a> {
    /// `None` if the task is a section or a whole file that has only criteria.
    pub checkbox: Option<&'a Checkbox>,
    pub title: String,
    /// The lines of the list item after the first.
    pub details: String,
    /// The text after the list item, or the section's text if the task is a section.
    pub(super) following: String,
    /// The headings and labels above the task, with their text.
    pub(super) context: String,
    pub(super) acceptance: Vec<String>,
    /// A status word as issue trackers use them, such as `open` or `done`.
    pub(super) status: String,
    /// The hold status that the task gets from a group around it, or from Kiro's `[ ]*`, which means optional.
    pub(super) hold_status: Option<&'static str>,
    /// The index of the group that the task is in, or of its own group if it is a section.
    pub(super) group: usize,
    /// The task's offset in the normalized text.
    pub(super) start: usize,
    /// The range between the brackets of each checkbox to tick when the task is done.
    pub(super) boxes_to_tick: Vec<Range<usize>>,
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
    pub(super) fn title_group(&self) -> usize {
        let is_h1 = |n: &usize| self.groups[*n].level == Some(HeadingLevel::H1);
        let comes_first = self.boxes.first().is_none_or(|checkbox| checkbox.section > 0);
        let is_only = self.groups.len() > 1 && is_h1(&1) && !(2..self.groups.len()).any(|n| is_h1(&n));
        if comes_first && is_only && !self.groups[1].title.is_empty() { 1 } else { 0 }
    }

    /// The value of a key in the front matter, and its range in the text.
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

    /// Whether the whole file describes a single task.
    pub fn is_one_task(&self) -> bool {
        self.is_backlog_task() || self.gsd_objective().is_some()
    }

    /// The outermost group of criteria around `group`. The search stops at a group that is optional or deferred.
    pub(super) fn criteria_of(&self, group: usize) -> Option<usize> {
        let unheld_ancestors = self.with_ancestors(group).take_while(|n| self.groups[*n].hold_status.is_none());
        unheld_ancestors.filter(|n| self.groups[*n].is_criteria).last()
    }

    pub fn is_criterion(&self, checkbox: &Checkbox) -> bool {
        !checkbox.has_optional_star && self.criteria_of(checkbox.group).is_some()
    }

    /// The hold status of the nearest group that has one, from `group` upwards. The search ends before it reaches the
    /// group `stop_at` or any earlier one.
    pub(super) fn hold_above(&self, group: usize, stop_at: usize) -> Option<&'static str> {
        self.with_ancestors(group).take_while(|n| *n > stop_at).find_map(|n| self.groups[n].hold_status)
    }

    /// Whether a nested box is optional, by its own text or by a label inside its parent's item.
    pub fn is_optional_step(&self, checkbox: &Checkbox, parent: &Checkbox) -> bool {
        let labelled = self.hold_above(checkbox.group, parent.group) == Some(OPTIONAL);
        checkbox.has_optional_star || checkbox.status == OPTIONAL || labelled || keywords::is_optional(&checkbox.title)
    }

    /// Makes an item of `task`. `done_mark` is the letter to write in its box when it is done. Returns `None`, with a
    /// remark, for a task that is empty, struck through or cancelled.
    pub fn item(
        &self,
        task: &FoundTask,
        name: &str,
        title: &str,
        done_mark: &str,
        outline: &mut Outline,
    ) -> Option<Item> {
        if title.is_empty() || is_struck_through(title) {
            let what = if title.is_empty() { "Left out as empty" } else { "Left out as struck through" };
            outline.remark(what, format!("line {}", self.line_at(task.start)));
            return None;
        }
        let is_open = matches!(task.status.as_str(), "open" | "in-progress");
        let hold_status = if is_open { keywords::hold_in_title(title).or(task.hold_status) } else { None };
        if let Some(hold_status) = hold_status.filter(|hold_status| keywords::HOLD_WORDS.contains(hold_status)) {
            outline.remark(format!("Held, since the title or a heading says \"{hold_status}\""), name);
        }
        let edits =
            task.boxes_to_tick.iter().map(|mark| (mark.clone(), done_mark.to_owned())).chain(task.new_status.clone());
        Some(Item {
            status: outline.read_status(name, hold_status.unwrap_or(&task.status))?,
            name: name.to_owned(),
            title: title.to_owned(),
            brief: paragraphs([("", &*task.details), ("", &task.following), ("", &task.context)]),
            acceptance: task.acceptance.clone(),
            offset: self.file.in_source(&(task.start..task.start)).start,
            done_edits: edits.map(|(range, text)| (self.file.in_source(&range), text)).collect(),
            ..Item::default()
        })
    }
}
