//! Decides what the tasks of a Markdown file are, and gives all of its other text to one of them or to the goal.

use std::collections::HashMap;
use std::ops::Range;

use pulldown_cmark::HeadingLevel;

use super::text::{for_brief, one_line, value_in};
use super::{Checkbox, Markdown, Part};
use crate::model::text::excerpt;
use crate::plan::import::label::{self, OPTIONAL};
use crate::plan::import::outline::{Item, Outline, Splice, paragraphs};
use crate::store::source::Source;

/// A section's text goes into the brief of each of its tasks. Any more goes into the goal's description, once.
const MAX_REPEATED_BYTES: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Task,
    /// A task's acceptance.
    Criterion,
    /// Only text, such as a step of the task that holds it.
    Text,
}

#[derive(Default)]
pub struct Task<'a> {
    /// A section or a whole file that has only criteria is a task with no box.
    pub checkbox: Option<&'a Checkbox>,
    pub words: String,
    /// The further lines of its list item.
    pub details: String,
    /// The text after it, or that of its section.
    following: String,
    /// The headings and labels above it, with their text.
    context: String,
    acceptance: Vec<String>,
    status: String,
    /// A label that holds it.
    hold: Option<&'static str>,
    /// The group that it is in, or that it is.
    group: usize,
    start: usize,
    /// The boxes to tick when it is done, and anything else to change.
    marks: Vec<Range<usize>>,
    new_status: Option<Splice>,
}

fn append(text: &mut String, paragraph: &str) {
    if !paragraph.is_empty() {
        *text += if text.is_empty() { "" } else { "\n\n" };
        *text += paragraph;
    }
}

fn is_struck(title: &str) -> bool {
    let rest = title.strip_prefix("~~").and_then(|rest| rest.split_once("~~"));
    rest.is_some_and(|(_, rest)| rest.trim_start().chars().next().is_none_or(|next| !next.is_alphanumeric()))
}

fn is_wanted(checkbox: &Checkbox) -> bool {
    !checkbox.words.is_empty() && !is_struck(&checkbox.words) && checkbox.status != "cancelled"
}

/// "phase 2" for "**Phase 2: The cart**".
fn number_in(title: &str) -> Option<String> {
    let mut words = title.split(|c: char| !c.is_alphanumeric() && c != '.').filter(|word| !word.is_empty());
    let (kind, number) = (words.next()?, words.next()?.trim_end_matches('.'));
    number.starts_with(|c: char| c.is_ascii_digit()).then(|| format!("{} {number}", kind.to_lowercase()))
}

impl Markdown {
    /// The heading that names the whole: a first one of the top level, unless others of its level follow or boxes precede it.
    fn top(&self) -> usize {
        let is_top = |n: &usize| self.groups[*n].level == Some(HeadingLevel::H1);
        let comes_first = self.boxes.first().is_none_or(|checkbox| checkbox.section > 0);
        let is_only = self.groups.len() > 1 && is_top(&1) && !(2..self.groups.len()).any(|n| is_top(&n));
        usize::from(comes_first && is_only && !self.groups[1].title.is_empty())
    }

    fn front_matter(&self, key: &str) -> Option<(String, Range<usize>)> {
        let range = value_in(&self.file.text[..self.front_matter_end], key)?;
        Some((one_line(self.text(&range)).trim_matches(['"', '\'']).to_owned(), range))
    }

    /// Backlog.md keeps one task in a file.
    fn is_backlog_task(&self) -> bool {
        let has_criteria = || self.groups.iter().any(|group| group.is_criteria);
        ["id", "title", "status"].iter().all(|key| self.front_matter(key).is_some())
            && (self.front_matter("created_date").is_some() || has_criteria())
    }

    /// A GSD plan is for one agent in one go. This is the first line of what it is to achieve.
    fn gsd_objective(&self) -> Option<&str> {
        let (_, rest) = self
            .file
            .text
            .split_once("<objective>\n")
            .filter(|(before, _)| before.is_empty() || before.ends_with('\n'))?;
        rest.contains("\n<task").then(|| rest.lines().map(str::trim).find(|line| !line.is_empty()))?
    }

    pub fn is_one_task(&self) -> bool {
        self.is_backlog_task() || self.gsd_objective().is_some()
    }

    /// The group of criteria that a box is in, unless a nearer group holds it back.
    fn criteria_of(&self, group: usize) -> Option<usize> {
        let below_hold = self.lineage(group).take_while(|n| self.groups[*n].hold.is_none());
        below_hold.filter(|n| self.groups[*n].is_criteria).last()
    }

    pub fn is_criterion(&self, checkbox: &Checkbox) -> bool {
        !checkbox.has_star && self.criteria_of(checkbox.group).is_some()
    }

    fn hold_above(&self, group: usize, top: usize) -> Option<&'static str> {
        self.lineage(group).take_while(|n| *n > top).find_map(|n| self.groups[n].hold)
    }

    /// Whether the box or a label inside its parent's item says so.
    pub fn is_optional_step(&self, checkbox: &Checkbox, parent: &Checkbox) -> bool {
        let labelled = self.hold_above(checkbox.group, parent.group) == Some(OPTIONAL);
        checkbox.has_star || checkbox.status == OPTIONAL || labelled || label::is_optional(&checkbox.words)
    }

    /// An outline with no items yet, and the tasks to make them from. `roles` has one for each box.
    pub fn tasks(&self, source: &Source, roles: &[Role]) -> (Outline, Vec<Task<'_>>) {
        let (mut outline, top) = (Outline::default(), self.top());
        outline.title = match self.groups[top].title.as_str() {
            "" => source.name.rsplit('/').next().unwrap_or_default().to_owned(),
            heading => heading.to_owned(),
        };
        for (line, why) in &self.lookalikes {
            outline.remark(why.remark(), format!("line {line}"));
        }
        let mut reading = Reading::new(self, roles, top);
        if self.is_one_task() || !reading.add_section_tasks() {
            let task = reading.whole_file(&mut outline);
            return (outline, vec![task]);
        }
        reading.assign_criteria(&mut outline);
        reading.assign_text(&mut outline);
        reading.add_context(&mut outline);
        (outline, reading.tasks)
    }

    /// `None`, with a remark, for a task that asks for nothing.
    pub fn item(&self, task: &Task, name: &str, title: &str, tick: &str, outline: &mut Outline) -> Option<Item> {
        if title.is_empty() || is_struck(title) {
            let what = if title.is_empty() { "Left out as empty" } else { "Left out as struck through" };
            outline.remark(what, format!("line {}", self.line_at(task.start)));
            return None;
        }
        let hold =
            label::hold_in_title(title).or(task.hold).filter(|_| ["open", "in-progress"].contains(&&*task.status));
        if let Some(hold) = hold.filter(|hold| label::HOLDS.contains(hold)) {
            outline.remark(format!("Held, since the title or a heading says \"{hold}\""), name);
        }
        let ticks = task.marks.iter().map(|mark| (mark.clone(), tick.to_owned())).chain(task.new_status.clone());
        Some(Item {
            standing: outline.standing(name, hold.unwrap_or(&task.status))?,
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

struct Reading<'a, 'r> {
    page: &'a Markdown,
    roles: &'r [Role],
    top: usize,
    /// In the file's order.
    tasks: Vec<Task<'a>>,
    /// For each group, the tasks in it and below it, less those that were called off.
    members: Vec<Vec<usize>>,
    /// For each group of criteria, the task that gets them, and whether its neighbours are told of them too.
    owners: HashMap<usize, (usize, bool)>,
    /// For each group, the text that all of its tasks get.
    texts: Vec<String>,
}

impl<'a, 'r> Reading<'a, 'r> {
    fn new(page: &'a Markdown, roles: &'r [Role], top: usize) -> Self {
        let texts = vec![String::new(); page.groups.len()];
        let mut reading =
            Self { page, roles, top, tasks: Vec::new(), members: Vec::new(), owners: HashMap::new(), texts };
        for (n, checkbox) in page.boxes.iter().enumerate().filter(|(n, _)| roles[*n] == Role::Task) {
            let parent =
                checkbox.parent.map(|parent| format!("Listed under: {}", excerpt(&page.boxes[parent].words, 200)));
            reading.tasks.push(Task {
                checkbox: Some(checkbox),
                words: checkbox.words.clone(),
                details: reading.details(n, &[Role::Task]),
                following: parent.unwrap_or_default(),
                status: checkbox.status.clone(),
                hold: checkbox.has_star.then_some(OPTIONAL).or(page.hold_above(checkbox.group, top)),
                group: checkbox.group,
                start: checkbox.mark.start,
                marks: vec![checkbox.mark.clone()],
                ..Task::default()
            });
        }
        reading.find_members();
        reading
    }

    fn find_members(&mut self) {
        self.members = vec![Vec::new(); self.page.groups.len()];
        for (n, task) in self.tasks.iter().enumerate().filter(|(_, task)| task.checkbox.is_none_or(is_wanted)) {
            self.page.lineage(task.group).for_each(|group| self.members[group].push(n));
        }
    }

    /// The further lines of a box's item, less the boxes in it that have one of these roles.
    fn details(&self, n: usize, separate: &[Role]) -> String {
        let (page, checkbox) = (self.page, &self.page.boxes[n]);
        let (mut text, mut from) = (String::new(), checkbox.details_start);
        let inner = (n + 1..page.boxes.len()).take_while(|inner| page.boxes[*inner].item.start < checkbox.item.end);
        for inner in inner.filter(|inner| separate.contains(&self.roles[*inner])).map(|inner| &page.boxes[inner]) {
            if inner.item.end > from {
                text += page.text(&(from..inner.item.start)).trim_end_matches([' ', '\t']);
                from = inner.item.end;
            }
        }
        for_brief(&(text + page.text(&(from..checkbox.item.end))))
    }

    /// Each box that is a criterion, with the group that makes it one.
    fn criteria(&self) -> Vec<(usize, usize)> {
        let boxes = self.page.boxes.iter().enumerate();
        let criteria = boxes.filter(|(n, checkbox)| self.roles[*n] == Role::Criterion && is_wanted(checkbox));
        criteria.filter_map(|(n, checkbox)| Some((n, self.page.criteria_of(checkbox.group)?))).collect()
    }

    fn criterion(&self, n: usize) -> String {
        // Backlog.md numbers them.
        let words = &self.page.boxes[n].words;
        let numbered = words.strip_prefix('#').and_then(|rest| rest.split_once(' '));
        let words =
            numbered.filter(|(number, _)| number.parse::<u32>().is_ok()).map_or(words.as_str(), |(_, words)| words);
        format!("{words}\n{}", self.details(n, &[Role::Task, Role::Criterion])).trim_end().to_owned()
    }

    /// Makes a task of each section that has criteria and no task for them. Returns false if that would be the whole file.
    fn add_section_tasks(&mut self) -> bool {
        let page = self.page;
        let mut sections: Vec<usize> =
            self.criteria().iter().filter_map(|(_, group)| page.groups[*group].parent).collect();
        sections.sort_unstable();
        sections.dedup();
        let has_boxes = !self.tasks.is_empty();
        let is_named_task = |n: usize| {
            number_in(&page.groups[n].title).is_some_and(|it| it.starts_with("task ") || it.starts_with("step "))
        };
        if let ([only], false) = (&sections[..], has_boxes)
            && (*only <= self.top || !is_named_task(*only))
        {
            return false;
        }
        let mut has_task: Vec<bool> = self.members.iter().map(|tasks| !tasks.is_empty()).collect();
        // A section comes after those that hold it, so this takes the innermost first.
        for section in sections.iter().copied().rev().filter(|section| *section > self.top) {
            // Beside a list of tasks, a section with criteria is more likely a requirement than one more task.
            if has_task[section] || (has_boxes && !is_named_task(section)) {
                continue;
            }
            page.lineage(section).for_each(|group| has_task[group] = true);
            self.tasks.push(Task {
                words: page.groups[section].title.clone(),
                status: "done".into(),
                hold: page.hold_above(section, self.top),
                group: section,
                start: page.groups[section].start,
                ..Task::default()
            });
        }
        self.tasks.sort_by_key(|task| task.start);
        self.find_members();
        sections.is_empty() || !self.tasks.is_empty()
    }

    fn whole_file(&self, outline: &mut Outline) -> Task<'a> {
        let page = self.page;
        if let Some(title) = page.front_matter("title").map(|(title, _)| title) {
            outline.title = title;
        } else if let Some(objective) = page.gsd_objective() {
            outline.title = objective.to_owned();
        }
        let criteria: Vec<usize> = self.criteria().into_iter().map(|(n, _)| n).collect();
        let open: Vec<&Checkbox> = criteria.iter().map(|n| &page.boxes[*n]).filter(|it| !it.is_ticked()).collect();
        let status = page.front_matter("status").filter(|_| page.is_backlog_task());
        let by_criteria = if open.is_empty() && !criteria.is_empty() { "done" } else { "open" };
        outline.remark("Read as one task, whose brief is the whole file", outline.title.clone());
        Task {
            words: outline.title.clone(),
            details: for_brief(&page.file.text),
            acceptance: criteria.iter().map(|n| self.criterion(*n)).collect(),
            marks: open.iter().map(|checkbox| checkbox.mark.clone()).collect(),
            new_status: status.clone().map(|(_, range)| (range, "Done".into())),
            status: status.map_or(by_criteria.into(), |(status, _)| status),
            ..Task::default()
        }
    }

    fn task_of_box(&self, n: usize) -> Option<usize> {
        let checkbox = &self.page.boxes[n];
        self.tasks.binary_search_by_key(&checkbox.mark.start, |task| task.start).ok().filter(|_| is_wanted(checkbox))
    }

    /// The last required task before the criteria, in the nearest section that has tasks. With none before them, its last.
    fn owner_of(&self, criteria: usize, by_number: &HashMap<String, usize>) -> Option<(usize, bool)> {
        let page = self.page;
        for section in page.lineage(criteria).skip(1) {
            let members = &self.members[section];
            if members.is_empty() {
                // A roadmap lists its phases as boxes, and further down gives each a section.
                match number_in(&page.groups[section].title).and_then(|number| by_number.get(&number)) {
                    Some(task) => return Some((*task, false)),
                    None => continue,
                }
            }
            let is_required = |task: &&usize| {
                let task = &self.tasks[**task];
                task.hold.is_none() && task.status != OPTIONAL && label::hold_in_title(&task.words).is_none()
            };
            let before =
                &members[..members.partition_point(|task| self.tasks[*task].start < page.groups[criteria].start)];
            let is_heading = page.groups[criteria].level.is_some();
            // A label is about the task just above it, even an optional one.
            if let (false, Some(task)) = (is_heading, before.last())
                && page.groups[criteria].parent == Some(section)
            {
                return Some((*task, false));
            }
            let last = members.iter().rfind(is_required).or(members.last())?;
            let owner = before.iter().rfind(is_required).unwrap_or(last);
            return Some((*owner, owner == last && members.len() > 1));
        }
        None
    }

    fn assign_criteria(&mut self, outline: &mut Outline) {
        let page = self.page;
        let numbered = self.members[0].iter().rev().filter_map(|n| Some((number_in(&self.tasks[*n].words)?, *n)));
        let by_number: HashMap<String, usize> = numbered.collect();
        for (n, group) in self.criteria() {
            let checkbox = &page.boxes[n];
            let mut above = std::iter::successors(checkbox.parent, |parent| page.boxes[*parent].parent);
            let owner = match above.find(|parent| self.roles[*parent] == Role::Task) {
                Some(parent) => self.task_of_box(parent).map(|task| (task, false)),
                None => self.owners.get(&group).copied().or_else(|| self.owner_of(group, &by_number)),
            };
            let Some((owner, is_shared)) = owner else { continue };
            self.owners.insert(group, (owner, is_shared));
            let (text, task) = (self.criterion(n), &mut self.tasks[owner]);
            task.acceptance.push(text);
            if task.checkbox.is_none() && !checkbox.is_ticked() {
                task.status = "open".into();
                task.marks.push(checkbox.mark.clone());
            }
            outline.remark("Criteria, which are a task's acceptance and no tasks", format!("line {}", checkbox.line));
        }
    }

    /// The task that alone gets the criteria which `group` is among.
    fn sole_owner(&self, group: usize) -> Option<usize> {
        let (owner, is_shared) = self.owners.get(&self.page.criteria_of(group)?)?;
        (!is_shared).then_some(*owner)
    }

    fn assign_text(&mut self, outline: &mut Outline) {
        let page = self.page;
        append(&mut outline.description, &for_brief(&page.file.text[..page.front_matter_end]));
        // The section that the parts are in, and the task that the last one was about.
        let (mut section, mut about) = (0, None);
        for part in &page.parts {
            match part {
                Part::Text(range) => self.add_text(section, about, &for_brief(page.text(range)), outline),
                Part::Title(n, rest) => {
                    let group = &page.groups[*n];
                    section = if group.level.is_some() { *n } else { section };
                    about = self.sole_owner(*n);
                    let is_in_briefs = !self.members[*n].is_empty() || *n == self.top;
                    if !is_in_briefs && (about.is_none() || !label::is_only_criteria(&group.title)) {
                        let marks = group.level.map(|level| "#".repeat(level as usize) + " ").unwrap_or_default();
                        self.add_text(*n, about, &(marks + &group.title), outline);
                    }
                    self.add_text(*n, about, &for_brief(page.text(rest)), outline);
                }
                Part::Checkbox(n) => {
                    let checkbox = &page.boxes[*n];
                    about = match self.roles[*n] {
                        Role::Task => self.task_of_box(*n),
                        Role::Criterion => self.sole_owner(checkbox.group),
                        Role::Text => None,
                    };
                    if self.roles[*n] != Role::Task && (about.is_none() || !is_wanted(checkbox)) {
                        let text = format!("- {}\n{}", checkbox.words, self.details(*n, &[Role::Task]));
                        self.add_text(checkbox.group, about, text.trim_end(), outline);
                    }
                }
            }
        }
    }

    /// Gives text to the task that it is `about`, or else to the tasks of the nearest group that has any.
    fn add_text(&mut self, group: usize, about: Option<usize>, text: &str, outline: &mut Outline) {
        let page = self.page;
        let group = page.lineage(group).find(|group| !self.members[*group].is_empty()).unwrap_or(0);
        let members = &self.members[group];
        let own_task =
            members.first().filter(|task| self.tasks[**task].checkbox.is_none() && self.tasks[**task].group == group);
        if let Some(task) = about.or(own_task.copied()) {
            append(&mut self.tasks[task].following, text);
        } else if group <= self.top {
            append(&mut outline.description, text);
        } else if members.len() == 1 || self.texts[group].len() + text.len() <= MAX_REPEATED_BYTES {
            append(&mut self.texts[group], text);
        } else if !text.is_empty() {
            append(
                &mut outline.description,
                &format!("Under \"{}\":\n{text}", excerpt(&page.groups[group].title, 200)),
            );
        }
    }

    fn add_context(&mut self, outline: &mut Outline) {
        for task in &mut self.tasks {
            let above = self.page.lineage(task.group).skip(usize::from(task.checkbox.is_none()));
            for group in above.take_while(|group| *group > self.top).collect::<Vec<_>>().into_iter().rev() {
                let (title, text) = (&self.page.groups[group].title, &self.texts[group]);
                if outline.may_repeat(title.len() + text.len()) {
                    append(&mut task.context, &format!("Listed under: {title}"));
                    append(&mut task.context, text);
                }
            }
        }
    }
}
