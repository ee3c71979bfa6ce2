//! Finds the tasks of a Markdown file, and gives each criterion and all other text to one of them or to the goal, so
//! that no text is lost. Boxes, groups and parts are explained in `mod.rs`.

use std::collections::HashMap;

use super::tasks::{BoxRole, FoundTask, is_struck_through};
use super::text::for_brief;
use super::{Checkbox, Markdown, Part};
use crate::model::text::excerpt;
use crate::plan::import::keywords::{self, OPTIONAL};
use crate::plan::import::outline::Outline;
use crate::store::source::Source;

/// This much of a section's text goes into the brief of each of its tasks. The rest goes into the goal's description.
const MAX_SHARED_BYTES: usize = 4000;

fn append(text: &mut String, paragraph: &str) {
    if !paragraph.is_empty() {
        *text += if text.is_empty() { "" } else { "\n\n" };
        *text += paragraph;
    }
}

/// False for a box that is empty, struck through or cancelled.
fn is_wanted(checkbox: &Checkbox) -> bool {
    !checkbox.title.is_empty() && !is_struck_through(&checkbox.title) && checkbox.status != "cancelled"
}

/// The numbering that a title starts with, such as "phase 2" for "**Phase 2: The cart**".
fn number_in(title: &str) -> Option<String> {
    let mut words = title.split(|c: char| !c.is_alphanumeric() && c != '.').filter(|word| !word.is_empty());
    let kind = words.next()?;
    let number = words.next()?.trim_end_matches('.');
    number.starts_with(|c: char| c.is_ascii_digit()).then(|| format!("{} {number}", kind.to_lowercase()))
}

impl Markdown {
    /// Returns an outline with no items yet, and the tasks to make them from. `roles` has the role of each box.
    pub fn tasks(&self, source: &Source, roles: &[BoxRole]) -> (Outline, Vec<FoundTask<'_>>) {
        let mut outline = Outline::default();
        let title_group = self.title_group();
        outline.title = match self.groups[title_group].title.as_str() {
            "" => source.name.rsplit('/').next().unwrap_or_default().to_owned(),
            heading => heading.to_owned(),
        };
        for (line, why) in &self.lookalikes {
            outline.remark(why.remark(), format!("line {line}"));
        }
        let mut assignment = Assignment::new(self, roles, title_group);
        if self.is_one_task() || !assignment.add_section_tasks() {
            let task = assignment.whole_file(&mut outline);
            return (outline, vec![task]);
        }
        assignment.assign_criteria(&mut outline);
        assignment.assign_text(&mut outline);
        assignment.add_context(&mut outline);
        (outline, assignment.tasks)
    }
}

/// The task that gets a group of criteria as its acceptance list.
#[derive(Clone, Copy)]
struct Owner {
    task: usize,
    /// Whether the section's other tasks also get the criteria, as text.
    is_shared: bool,
}

impl Owner {
    fn sole(task: usize) -> Self {
        Self { task, is_shared: false }
    }
}

/// The state of `Markdown::tasks`. Groups, boxes and tasks are all referred to by their index.
struct Assignment<'a, 'r> {
    markdown: &'a Markdown,
    roles: &'r [BoxRole],
    /// The group whose title names the whole file.
    title_group: usize,
    /// The tasks in the file's order.
    tasks: Vec<FoundTask<'a>>,
    /// For each group, the tasks in it and in its subgroups, without the cancelled ones.
    group_tasks: Vec<Vec<usize>>,
    /// The owner of each group of criteria.
    owners: HashMap<usize, Owner>,
    /// For each group, the text that all of its tasks get.
    shared_texts: Vec<String>,
}

impl<'a, 'r> Assignment<'a, 'r> {
    fn new(markdown: &'a Markdown, roles: &'r [BoxRole], title_group: usize) -> Self {
        let shared_texts = vec![String::new(); markdown.groups.len()];
        let mut assignment = Self {
            markdown,
            roles,
            title_group,
            tasks: Vec::new(),
            group_tasks: Vec::new(),
            owners: HashMap::new(),
            shared_texts,
        };
        for (n, checkbox) in markdown.boxes.iter().enumerate().filter(|(n, _)| roles[*n] == BoxRole::Task) {
            let parent =
                checkbox.parent.map(|parent| format!("Listed under: {}", excerpt(&markdown.boxes[parent].title, 200)));
            assignment.tasks.push(FoundTask {
                checkbox: Some(checkbox),
                title: checkbox.title.clone(),
                details: assignment.details(n, &[BoxRole::Task]),
                following: parent.unwrap_or_default(),
                status: checkbox.status.clone(),
                hold_status: checkbox
                    .has_optional_star
                    .then_some(OPTIONAL)
                    .or(markdown.hold_above(checkbox.group, title_group)),
                group: checkbox.group,
                start: checkbox.mark.start,
                boxes_to_tick: vec![checkbox.mark.clone()],
                ..FoundTask::default()
            });
        }
        assignment.index_group_tasks();
        assignment
    }

    fn index_group_tasks(&mut self) {
        self.group_tasks = vec![Vec::new(); self.markdown.groups.len()];
        for (n, task) in self.tasks.iter().enumerate().filter(|(_, task)| task.checkbox.is_none_or(is_wanted)) {
            for group in self.markdown.with_ancestors(task.group) {
                self.group_tasks[group].push(n);
            }
        }
    }

    /// The lines of a box's item after the first, without the nested boxes that have one of the roles in `separate`.
    fn details(&self, n: usize, separate: &[BoxRole]) -> String {
        let markdown = self.markdown;
        let checkbox = &markdown.boxes[n];
        let mut text = String::new();
        let mut from = checkbox.details_start;
        let inner =
            (n + 1..markdown.boxes.len()).take_while(|inner| markdown.boxes[*inner].item.start < checkbox.item.end);
        for inner in inner.filter(|inner| separate.contains(&self.roles[*inner])).map(|inner| &markdown.boxes[inner]) {
            if inner.item.end > from {
                text += markdown.text(&(from..inner.item.start)).trim_end_matches([' ', '\t']);
                from = inner.item.end;
            }
        }
        for_brief(&(text + markdown.text(&(from..checkbox.item.end))))
    }

    /// Each box that is a criterion, with the group that makes it one.
    fn criteria(&self) -> Vec<(usize, usize)> {
        let boxes = self.markdown.boxes.iter().enumerate();
        let criteria = boxes.filter(|(n, checkbox)| self.roles[*n] == BoxRole::Criterion && is_wanted(checkbox));
        criteria.filter_map(|(n, checkbox)| Some((n, self.markdown.criteria_of(checkbox.group)?))).collect()
    }

    /// The text of the criterion in box `n`.
    fn criterion(&self, n: usize) -> String {
        // Backlog.md numbers its criteria as `#1`, `#2` and so on.
        let words = &self.markdown.boxes[n].title;
        let numbered = words.strip_prefix('#').and_then(|rest| rest.split_once(' '));
        let words =
            numbered.filter(|(number, _)| number.parse::<u32>().is_ok()).map_or(words.as_str(), |(_, words)| words);
        format!("{words}\n{}", self.details(n, &[BoxRole::Task, BoxRole::Criterion])).trim_end().to_owned()
    }

    /// Makes a task of each section that has criteria but no task to give them to. Returns false if the whole file
    /// should be read as one task instead.
    fn add_section_tasks(&mut self) -> bool {
        let markdown = self.markdown;
        let mut sections: Vec<usize> =
            self.criteria().iter().filter_map(|(_, group)| markdown.groups[*group].parent).collect();
        sections.sort_unstable();
        sections.dedup();
        let has_boxes = !self.tasks.is_empty();
        let is_named_task = |n: usize| {
            number_in(&markdown.groups[n].title).is_some_and(|it| it.starts_with("task ") || it.starts_with("step "))
        };
        // Criteria in one section alone describe the whole file, unless its title is like "Task 1" or "Step 1".
        if !has_boxes
            && let [only] = &sections[..]
            && (*only <= self.title_group || !is_named_task(*only))
        {
            return false;
        }
        let mut has_task: Vec<bool> = self.group_tasks.iter().map(|tasks| !tasks.is_empty()).collect();
        // A section comes after those that contain it, so going backwards visits the innermost first.
        for section in sections.iter().copied().rev().filter(|section| *section > self.title_group) {
            // Beside a list of tasks, a section with criteria is more likely a requirement than one more task.
            if has_task[section] || (has_boxes && !is_named_task(section)) {
                continue;
            }
            for group in markdown.with_ancestors(section) {
                has_task[group] = true;
            }
            self.tasks.push(FoundTask {
                title: markdown.groups[section].title.clone(),
                // `assign_criteria` opens the task if one of its criteria is not ticked.
                status: "done".into(),
                hold_status: markdown.hold_above(section, self.title_group),
                group: section,
                start: markdown.groups[section].start,
                ..FoundTask::default()
            });
        }
        self.tasks.sort_by_key(|task| task.start);
        self.index_group_tasks();
        sections.is_empty() || !self.tasks.is_empty()
    }

    /// Makes one task of the whole file.
    fn whole_file(&self, outline: &mut Outline) -> FoundTask<'a> {
        let markdown = self.markdown;
        if let Some(title) = markdown.front_matter("title").map(|(title, _)| title) {
            outline.title = title;
        } else if let Some(objective) = markdown.gsd_objective() {
            outline.title = objective.to_owned();
        }
        let criteria: Vec<usize> = self.criteria().into_iter().map(|(n, _)| n).collect();
        let open: Vec<&Checkbox> = criteria.iter().map(|n| &markdown.boxes[*n]).filter(|it| !it.is_ticked()).collect();
        let status = if markdown.is_backlog_task() { markdown.front_matter("status") } else { None };
        let by_criteria = if open.is_empty() && !criteria.is_empty() { "done" } else { "open" };
        outline.remark("Read as one task, whose brief is the whole file", outline.title.clone());
        FoundTask {
            title: outline.title.clone(),
            details: for_brief(&markdown.file.text),
            acceptance: criteria.iter().map(|n| self.criterion(*n)).collect(),
            boxes_to_tick: open.iter().map(|checkbox| checkbox.mark.clone()).collect(),
            new_status: status.clone().map(|(_, range)| (range, "Done".into())),
            status: status.map_or(by_criteria.into(), |(status, _)| status),
            ..FoundTask::default()
        }
    }

    /// The index of the task that was made from box `n`, unless that box is empty, struck through or cancelled.
    fn task_of_box(&self, n: usize) -> Option<usize> {
        let checkbox = &self.markdown.boxes[n];
        if !is_wanted(checkbox) {
            return None;
        }
        self.tasks.binary_search_by_key(&checkbox.mark.start, |task| task.start).ok()
    }

    /// The owner of a group of criteria. In the nearest section that has tasks, it is the last required task before the
    /// criteria, or else the section's last one. `by_number` has the tasks whose titles begin like "Phase 2".
    fn owner_of(&self, criteria: usize, by_number: &HashMap<String, usize>) -> Option<Owner> {
        let markdown = self.markdown;
        for section in markdown.with_ancestors(criteria).skip(1) {
            let group_tasks = &self.group_tasks[section];
            if group_tasks.is_empty() {
                // A roadmap lists its phases as boxes, and further down gives each a section.
                match number_in(&markdown.groups[section].title).and_then(|number| by_number.get(&number)) {
                    Some(task) => return Some(Owner::sole(*task)),
                    None => continue,
                }
            }
            let is_required = |task: &&usize| {
                let task = &self.tasks[**task];
                task.hold_status.is_none() && task.status != OPTIONAL && keywords::hold_in_title(&task.title).is_none()
            };
            let before = &group_tasks
                [..group_tasks.partition_point(|task| self.tasks[*task].start < markdown.groups[criteria].start)];
            let is_heading = markdown.groups[criteria].level.is_some();
            // A label is about the task just above it, even an optional one.
            if !is_heading
                && let Some(task) = before.last()
                && markdown.groups[criteria].parent == Some(section)
            {
                return Some(Owner::sole(*task));
            }
            let last = group_tasks.iter().rfind(is_required).or(group_tasks.last())?;
            let owner = before.iter().rfind(is_required).unwrap_or(last);
            return Some(Owner { task: *owner, is_shared: owner == last && group_tasks.len() > 1 });
        }
        None
    }

    /// Adds each criterion to the acceptance list of the task that it belongs to.
    fn assign_criteria(&mut self, outline: &mut Outline) {
        let markdown = self.markdown;
        // Group 0 is the whole file. Going backwards lets the first task with a number win.
        let numbered = self.group_tasks[0].iter().rev().filter_map(|n| Some((number_in(&self.tasks[*n].title)?, *n)));
        let by_number: HashMap<String, usize> = numbered.collect();
        for (n, group) in self.criteria() {
            let checkbox = &markdown.boxes[n];
            let mut above = std::iter::successors(checkbox.parent, |parent| markdown.boxes[*parent].parent);
            let owner = match above.find(|parent| self.roles[*parent] == BoxRole::Task) {
                Some(parent) => self.task_of_box(parent).map(Owner::sole),
                None => self.owners.get(&group).copied().or_else(|| self.owner_of(group, &by_number)),
            };
            let Some(owner) = owner else { continue };
            self.owners.insert(group, owner);
            let text = self.criterion(n);
            let task = &mut self.tasks[owner.task];
            task.acceptance.push(text);
            if task.checkbox.is_none() && !checkbox.is_ticked() {
                task.status = "open".into();
                task.boxes_to_tick.push(checkbox.mark.clone());
            }
            outline.remark("Criteria, which are a task's acceptance and no tasks", format!("line {}", checkbox.line));
        }
    }

    /// The task that owns the criteria around `group`, unless it shares their text with other tasks.
    fn sole_owner(&self, group: usize) -> Option<usize> {
        let owner = self.owners.get(&self.markdown.criteria_of(group)?)?;
        if owner.is_shared { None } else { Some(owner.task) }
    }

    /// Gives all remaining text to a task, to a group of tasks, or to the goal's description.
    fn assign_text(&mut self, outline: &mut Outline) {
        let markdown = self.markdown;
        append(&mut outline.description, &for_brief(&markdown.file.text[..markdown.front_matter_end]));
        // These track the current section, and the task that the previous part was about.
        let mut section = 0;
        let mut about = None;
        for part in &markdown.parts {
            match part {
                Part::Text(range) => self.add_text(section, about, &for_brief(markdown.text(range)), outline),
                Part::Title(n, rest) => {
                    let group = &markdown.groups[*n];
                    if group.level.is_some() {
                        section = *n;
                    }
                    about = self.sole_owner(*n);
                    let is_in_briefs = !self.group_tasks[*n].is_empty() || *n == self.title_group;
                    if !is_in_briefs && (about.is_none() || !keywords::is_only_criteria(&group.title)) {
                        let hashes = group.level.map(|level| "#".repeat(level as usize) + " ").unwrap_or_default();
                        self.add_text(*n, about, &(hashes + &group.title), outline);
                    }
                    self.add_text(*n, about, &for_brief(markdown.text(rest)), outline);
                }
                Part::Checkbox(n) => {
                    let checkbox = &markdown.boxes[*n];
                    about = match self.roles[*n] {
                        BoxRole::Task => self.task_of_box(*n),
                        BoxRole::Criterion => self.sole_owner(checkbox.group),
                        BoxRole::Text => None,
                    };
                    if self.roles[*n] != BoxRole::Task && (about.is_none() || !is_wanted(checkbox)) {
                        let text = format!("- {}\n{}", checkbox.title, self.details(*n, &[BoxRole::Task]));
                        self.add_text(checkbox.group, about, text.trim_end(), outline);
                    }
                }
            }
        }
    }

    /// Gives text to the task that it is `about`, or else to the tasks of the nearest group that has any.
    fn add_text(&mut self, group: usize, about: Option<usize>, text: &str, outline: &mut Outline) {
        let markdown = self.markdown;
        let group = markdown.with_ancestors(group).find(|group| !self.group_tasks[*group].is_empty()).unwrap_or(0);
        let group_tasks = &self.group_tasks[group];
        let own_task = group_tasks
            .first()
            .filter(|task| self.tasks[**task].checkbox.is_none() && self.tasks[**task].group == group);
        if let Some(task) = about.or(own_task.copied()) {
            append(&mut self.tasks[task].following, text);
        } else if group <= self.title_group {
            append(&mut outline.description, text);
        } else if group_tasks.len() == 1 || self.shared_texts[group].len() + text.len() <= MAX_SHARED_BYTES {
            append(&mut self.shared_texts[group], text);
        } else if !text.is_empty() {
            append(
                &mut outline.description,
                &format!("Under \"{}\":\n{text}", excerpt(&markdown.groups[group].title, 200)),
            );
        }
    }

    /// Gives each task the titles and shared text of the groups around it, the outermost first.
    fn add_context(&mut self, outline: &mut Outline) {
        for task in &mut self.tasks {
            // A task that is a section has its own group's title and text already.
            let groups_to_skip = if task.checkbox.is_none() { 1 } else { 0 };
            let above = self.markdown.with_ancestors(task.group).skip(groups_to_skip);
            for group in above.take_while(|group| *group > self.title_group).collect::<Vec<_>>().into_iter().rev() {
                let (title, text) = (&self.markdown.groups[group].title, &self.shared_texts[group]);
                if outline.count_copied_text(title.len() + text.len()) {
                    append(&mut task.context, &format!("Listed under: {title}"));
                    append(&mut task.context, text);
                }
            }
        }
    }
}
