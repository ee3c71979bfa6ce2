//! Parses a Markdown file for the checklist and Spec Kit importers.
//!
//! It finds the checkboxes, called *boxes*, and the *groups* that they are in. A group is a heading, a *label* (a line
//! such as `**Backend:**` before a list) or a plain bullet. The whole file is also cut into *parts*, so that `assign`
//! can give all of its text to some task.

mod assign;
mod box_syntax;
mod tasks;
mod text;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

pub use self::tasks::{BoxRole, FoundTask};
use self::text::{Normalized, one_line};
use super::keywords;
use crate::model::limits::MAX_NESTING;
use crate::store::source::{BadInput, Source};

pub struct Checkbox {
    pub line: usize,
    /// The range between the brackets.
    mark: Range<usize>,
    /// A status word as issue trackers use them, such as `open` or `done`.
    status: String,
    /// Whether a star follows the box, which is how Kiro marks an optional task.
    has_optional_star: bool,
    /// The rest of the checkbox's line.
    pub title: String,
    /// The range of the whole list item.
    item: Range<usize>,
    /// Where the item's lines after the first begin.
    details_start: usize,
    /// The index in `groups` of the heading above the box.
    pub section: usize,
    /// The index in `groups` of the nearest heading, label or plain bullet above the box.
    group: usize,
    /// The index of the box that this one is nested in.
    pub parent: Option<usize>,
}

impl Checkbox {
    pub fn is_ticked(&self) -> bool {
        self.status == "done"
    }
}

/// A heading, a line such as `**Backend:**` before a list, or a plain bullet with boxes in it.
#[derive(Default)]
struct Group {
    title: String,
    /// `None` for a label or a bullet.
    level: Option<HeadingLevel>,
    parent: Option<usize>,
    start: usize,
    /// Whether the title says that the boxes in this group are acceptance criteria.
    is_criteria: bool,
    /// The status, such as `optional` or `deferred`, for which the title puts those boxes on hold.
    hold_status: Option<&'static str>,
}

/// A stretch of the file. The parts follow one another, and together they are the whole file after its front matter.
enum Part {
    Text(Range<usize>),
    /// A group's index, and the range of any further lines after its title.
    Title(usize, Range<usize>),
    /// The index of a box that is not nested in another.
    Checkbox(usize),
}

/// A line that introduces the list items after it.
struct Label {
    line: Range<usize>,
    /// The label becomes a group once a box is found below it.
    group: Option<usize>,
    /// Whether its first item is a box. An item of the other kind ends the label.
    is_of_boxes: bool,
    /// Whether a blank line comes before each of its items so far. If so, another blank line does not end the label.
    is_loose: bool,
}

/// A list item that the parser is still inside.
struct OpenItem {
    range: Range<usize>,
    checkbox: Option<usize>,
    /// A plain bullet becomes a group once a box is found inside it.
    group: Option<usize>,
}

/// Why a line that looks like a checkbox is not read as one.
#[derive(Clone, Copy)]
enum Lookalike {
    Quoted,
    Coloured,
    InTable,
    Malformed,
}

impl Lookalike {
    fn remark(self) -> &'static str {
        match self {
            Self::Quoted => "Left out, as part of an example or a comment",
            Self::Coloured => {
                "Left out, since a terminal's colour codes hide the checkbox (save the list without them)"
            }
            Self::InTable => "Left out, since a table's rows are not read as tasks (write each as `- [ ] text`)",
            Self::Malformed => "Left out, since Markdown sees no checkbox there (write `- [ ] text`)",
        }
    }
}

/// A parsed Markdown file. Offsets are into `file.text`.
pub struct Markdown {
    pub boxes: Vec<Checkbox>,
    file: Normalized,
    front_matter_end: usize,
    /// The first group stands for the whole file.
    groups: Vec<Group>,
    parts: Vec<Part>,
    /// The lines that only look like a checkbox, by line number.
    lookalikes: BTreeMap<usize, Lookalike>,
    line_starts: Vec<usize>,
}

/// The parser's state as it goes through the file.
#[derive(Default)]
struct ParseState {
    /// All text before this offset is already in a part.
    covered: usize,
    section: usize,
    heading_end: usize,
    items: Vec<OpenItem>,
    /// The current label of each list that the parser is inside.
    labels: Vec<Option<Label>>,
}

impl Markdown {
    pub fn parse(source: &Source) -> Result<Self, BadInput> {
        let file = Normalized::of(&source.text);
        let masked = text::with_criteria_tags_masked(&file.text);
        let start = text::after_front_matter(&file.text);
        let mut markdown = Self {
            boxes: Vec::new(),
            front_matter_end: start,
            groups: vec![Group::default()],
            parts: Vec::new(),
            lookalikes: BTreeMap::new(),
            line_starts: std::iter::once(0)
                .chain(file.text.match_indices('\n').map(|(offset, _)| offset + 1))
                .collect(),
            file,
        };
        let mut state = ParseState { covered: start, ..ParseState::default() };
        let mut depth = 0;
        // The front matter, code blocks and comments, in which a box is only an example.
        let mut examples: Vec<Range<usize>> = Vec::from_iter(Some(0..start));
        let options = Options::ENABLE_TASKLISTS | Options::ENABLE_TABLES;
        for (event, range) in Parser::new_ext(&masked[start..], options).into_offset_iter() {
            let range = range.start + start..range.end + start;
            let written = &masked[range.clone()];
            match event {
                Event::Start(Tag::List(_)) if state.items.len() == MAX_NESTING => {
                    let message = format!("the list is nested more than {MAX_NESTING} levels deep");
                    return Err(source.fault_at(
                        markdown.file.in_source(&range).start,
                        message,
                        "indent its items less",
                    ));
                }
                Event::Start(tag) => {
                    depth += 1;
                    match tag {
                        Tag::Heading { level, .. } if depth == 1 => markdown.open_section(&mut state, level, range),
                        Tag::List(_) => state.labels.push(None),
                        Tag::Item => markdown.open_item(&mut state, range),
                        Tag::TableHead | Tag::TableRow if box_syntax::is_task_row(written) => {
                            markdown.lookalikes.insert(markdown.line_at(range.start), Lookalike::InTable);
                        }
                        Tag::CodeBlock(CodeBlockKind::Fenced(_)) => examples.push(range),
                        Tag::HtmlBlock if written.trim_start().starts_with("<!--") => examples.push(range),
                        _ => {}
                    }
                }
                Event::End(tag) => {
                    depth -= 1;
                    match tag {
                        TagEnd::List(_) => drop(state.labels.pop()),
                        TagEnd::Item => drop(state.items.pop()),
                        _ => {}
                    }
                }
                Event::TaskListMarker(is_ticked) => {
                    let status = if is_ticked { "done" } else { "open" };
                    // The range ends with `[x]`, and the mark is the one character between the brackets.
                    markdown.add_box(&mut state, range.end - 2..range.end - 1, status.into());
                }
                _ => {}
            }
        }
        markdown.parts.push(Part::Text(state.covered..masked.len()));
        markdown.find_lookalikes(&examples);
        Ok(markdown)
    }

    fn text(&self, range: &Range<usize>) -> &str {
        self.file.text.get(range.clone()).unwrap_or_default()
    }

    fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// Lines count from 1.
    fn line_range(&self, line: usize) -> Range<usize> {
        self.line_starts[line - 1]..self.line_starts.get(line).copied().unwrap_or(self.file.text.len())
    }

    /// The group, and then each group that contains it.
    fn with_ancestors(&self, group: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(group), |n| self.groups[*n].parent)
    }

    /// Adds the text before `range` and then `part`, unless an earlier part already covers `range`.
    fn add_part(&mut self, state: &mut ParseState, range: Range<usize>, part: Part) {
        if range.start >= state.covered {
            self.parts.extend([Part::Text(state.covered..range.start), part]);
            state.covered = range.end;
        }
    }

    fn add_group(&mut self, title: String, level: Option<HeadingLevel>, parent: Option<usize>, start: usize) -> usize {
        let (is_criteria, hold_status) = (keywords::names_criteria(&title), keywords::hold_in_heading(&title));
        self.groups.push(Group { title, level, parent, start, is_criteria, hold_status });
        self.groups.len() - 1
    }

    /// Starts the group of the heading at `range`.
    fn open_section(&mut self, state: &mut ParseState, level: HeadingLevel, range: Range<usize>) {
        let parent = self.with_ancestors(state.section).find(|n| self.groups[*n].level < Some(level));
        let written = self.text(&range).trim();
        let title = match written.rsplit_once('\n') {
            Some((underlined, _)) => underlined,
            // The heading is `## Title`, or `## Title ##`.
            None => {
                let words = written.trim_start_matches('#');
                words
                    .rsplit_once(" #")
                    .filter(|(_, end)| end.chars().all(|c| c == '#'))
                    .map_or(words, |(words, _)| words)
            }
        };
        state.section = self.add_group(one_line(title), Some(level), parent, range.start);
        state.heading_end = range.end;
        self.add_part(state, range.clone(), Part::Title(state.section, range.end..range.end));
    }

    /// Enters a list item. This starts or ends the list's label, and adds the item's box if it is one that the parser
    /// misses.
    fn open_item(&mut self, state: &mut ParseState, range: Range<usize>) {
        // The parser may begin an indented item at the end of the line before.
        let start = range.end - self.text(&range).trim_start().len();
        let line = self.line_at(start);
        let unusual_box = box_syntax::unusual_box(self.text(&range));
        let is_box =
            unusual_box.is_some() || box_syntax::looks_like_a_box(self.text(&(start..self.line_range(line).end)));
        let line_before = (1..line).rev().find(|line| !self.text(&self.line_range(*line)).trim().is_empty());
        let follows_blank = line_before != Some(line - 1);
        let new_label = line_before.filter(|before| self.is_label(state, *before, line));
        let label = state.labels.last_mut().expect("an item is in a list");
        if let Some(before) = new_label {
            *label = Some(Label {
                line: self.line_range(before),
                group: None,
                is_of_boxes: is_box,
                is_loose: follows_blank,
            });
        } else if let Some(open) = label {
            open.is_loose &= follows_blank;
            if open.is_of_boxes != is_box || (follows_blank && !open.is_loose) {
                *label = None;
            }
        }
        state.items.push(OpenItem { range: range.clone(), checkbox: None, group: None });
        if let Some((status, mark)) = unusual_box {
            self.add_box(state, range.start + mark.start..range.start + mark.end, status);
        }
    }

    /// Whether `line` introduces the list item on `item_line`.
    fn is_label(&self, state: &ParseState, line: usize, item_line: usize) -> bool {
        let range = self.line_range(line);
        let written = self.text(&range);
        let indent = |text: &str| text.len() - text.trim_start().len();
        let is_something_else = range.start < state.heading_end.max(self.front_matter_end)
            || state.items.last().is_some_and(|above| range.start <= above.range.start)
            || box_syntax::looks_like_a_box(written)
            || box_syntax::unusual_box(written).is_some()
            || written.trim_start().starts_with("</");
        if is_something_else
            || written.len() > keywords::MAX_LABEL_BYTES
            || indent(written) > indent(self.text(&self.line_range(item_line)))
        {
            return false;
        }
        let words = written.trim();
        let is_bold = words.starts_with("**") && words.trim_end_matches(':').ends_with("**");
        let has_colon = words.trim_end_matches(['*', '_']).ends_with(':');
        let stands_alone =
            line == 1 || range.start == state.heading_end || self.text(&self.line_range(line - 1)).trim().is_empty();
        // A sentence such as "Use the cache (optional)" belongs to the box above it, and says nothing of the next.
        let is_bare = words.split_whitespace().count() <= 3
            && words.starts_with(char::is_alphabetic)
            && !words.contains([':', '(', ',']);
        let is_marked_up =
            is_bold || has_colon || words.starts_with(['#', '<']) || (words.starts_with("**") && !words.contains(':'));
        let has_meaning = keywords::names_criteria(words) || keywords::hold_in_heading(words).is_some();
        (has_meaning && (is_marked_up || is_bare)) || ((is_bold || has_colon) && stands_alone)
    }

    /// Returns the group that the innermost open item is in, after making groups of the labels and plain bullets above
    /// it.
    fn create_enclosing_groups(&mut self, state: &mut ParseState) -> usize {
        let mut group = state.section;
        for depth in 0..state.items.len() {
            if let Some(Label { line, group: existing, .. }) = &state.labels[depth] {
                group = match (*existing, line.clone()) {
                    (Some(existing), _) => existing,
                    (None, line) => self.add_label(state, depth, line, group),
                };
            }
            let (item, Some(inner)) = (&state.items[depth], state.items.get(depth + 1)) else { break };
            if item.checkbox.is_some() {
                continue;
            }
            if item.group.is_none() {
                let head = item.range.start..inner.range.start;
                let written = self.text(&head).trim_start();
                let (first, rest) = written.split_once('\n').unwrap_or((written, ""));
                let title = one_line(first.split_once([' ', '\t']).map_or("", |(_, words)| words));
                // A label inside the bullet is a part of its own.
                let end = state.labels[depth + 1].as_ref().map_or(head.end, |label| label.line.start.min(head.end));
                let rest = head.end - rest.len()..end;
                let new = self.add_group(title, None, Some(group), head.start);
                self.add_part(state, head.start..end, Part::Title(new, rest));
                state.items[depth].group = Some(new);
            }
            group = state.items[depth].group.unwrap_or(group);
        }
        group
    }

    /// Makes a group of the label on `line`, and returns its index.
    fn add_label(&mut self, state: &mut ParseState, depth: usize, line: Range<usize>, parent: usize) -> usize {
        let new = self.add_group(one_line(self.text(&line)), None, Some(parent), line.start);
        let Group { title, is_criteria, hold_status, .. } = &self.groups[new];
        // A sentence after a box may be about that box as well, so it also stays in the text there.
        let follows_box = matches!(self.parts.last(), Some(Part::Checkbox(_)));
        if *is_criteria || hold_status.is_some() || title.starts_with("**") || !follows_box {
            self.add_part(state, line.clone(), Part::Title(new, line.end..line.end));
        }
        if let Some(label) = &mut state.labels[depth] {
            label.group = Some(new);
        }
        new
    }

    fn add_box(&mut self, state: &mut ParseState, mark: Range<usize>, status: String) {
        let Some(item) = state.items.last().filter(|item| item.checkbox.is_none()).map(|item| item.range.clone())
        else {
            return;
        };
        let group = self.create_enclosing_groups(state);
        let index = self.boxes.len();
        let parent = state.items.iter().rev().find_map(|above| above.checkbox);
        let after_box = self.text(&(mark.end + 1..item.end));
        let after_star = box_syntax::after_star(after_box);
        let rest = after_star.unwrap_or(after_box).trim_start();
        let (title, details) = rest.split_once('\n').unwrap_or((rest, ""));
        let checkbox = Checkbox {
            line: self.line_at(mark.start),
            mark,
            status,
            has_optional_star: after_star.is_some(),
            title: one_line(title),
            details_start: item.end - details.len(),
            item: item.clone(),
            section: state.section,
            group,
            parent,
        };
        self.boxes.push(checkbox);
        let depth = state.items.len() - 1;
        state.items[depth].checkbox = Some(index);
        if parent.is_none() {
            self.add_part(state, item.start.max(state.covered)..item.end, Part::Checkbox(index));
        }
    }

    /// Records the lines that look like a checkbox but were not read as one.
    fn find_lookalikes(&mut self, examples: &[Range<usize>]) {
        let real: HashSet<usize> = self.boxes.iter().map(|checkbox| checkbox.line).collect();
        for ((line, start), number) in self.file.text.split('\n').zip(&self.line_starts).zip(1..) {
            let shown = anstream::adapter::strip_str(line).to_string();
            if box_syntax::looks_like_a_box(&shown) && !real.contains(&number) {
                let end = start + line.len();
                let around = examples.get(examples.partition_point(|range| range.end < end));
                let why = match around {
                    Some(range) if range.start < end => Lookalike::Quoted,
                    _ if line.contains('\x1b') => Lookalike::Coloured,
                    _ => Lookalike::Malformed,
                };
                self.lookalikes.entry(number).or_insert(why);
            }
        }
    }
}
