//! Finds the checkboxes of a Markdown file, each with its words and the headings above it.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag};

use super::outline::{Item, Outline, Standing, paragraphs};
use crate::store::source::Source;

/// A section's prose goes into the brief of each of its items.
const MAX_PROSE_BYTES: usize = 4000;

pub struct Checkbox {
    pub line: usize,
    /// Of the character between the brackets.
    pub offset: usize,
    pub is_ticked: bool,
    /// The rest of its line.
    pub words: String,
    /// The further lines of its item.
    pub details: String,
    pub section: usize,
    /// The box whose item holds this one.
    pub parent: Option<usize>,
}

#[derive(Default)]
struct Section {
    heading: String,
    level: Option<HeadingLevel>,
    parent: Option<usize>,
    /// What stands between the heading and the first box.
    prose: String,
}

pub struct Markdown {
    pub boxes: Vec<Checkbox>,
    /// The first is what stands above any heading.
    sections: Vec<Section>,
    /// Lines that look like a box and are none, and whether each is in an example or a comment.
    lookalikes: Vec<(usize, bool)>,
}

fn options() -> Options {
    Options::ENABLE_TASKLISTS | Options::ENABLE_TABLES
}

/// The parser's own option for this also takes anything between two later rules for front matter.
fn after_front_matter(text: &str) -> usize {
    let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    match Parser::new_ext(text, options).into_offset_iter().next() {
        Some((Event::Start(Tag::MetadataBlock(_)), range)) => range.end,
        _ => 0,
    }
}

impl Markdown {
    pub fn parse(text: &str) -> Self {
        // A lone CR ends a line too. This keeps every offset.
        let text = &text.replace('\r', "\n");
        let line_starts: Vec<usize> =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut page = Self { boxes: Vec::new(), sections: vec![Section::default()], lookalikes: Vec::new() };
        let start = after_front_matter(text);
        let (mut depth, mut block) = (0, 0..0);
        let mut hidden: Vec<Range<usize>> = Vec::from_iter(Some(0..start));
        // The list items that are open, each with the nearest box at or above it.
        let mut items: Vec<(Range<usize>, Option<usize>)> = Vec::new();
        for (event, range) in Parser::new_ext(&text[start..], options()).into_offset_iter() {
            let range = range.start + start..range.end + start;
            match event {
                Event::Start(tag) => {
                    depth += 1;
                    match tag {
                        Tag::Heading { level, .. } if depth == 1 => page.open_section(level, &text[range.clone()]),
                        Tag::Item => items.push((range.clone(), items.last().and_then(|(_, above)| *above))),
                        Tag::CodeBlock(CodeBlockKind::Fenced(_)) => hidden.push(range.clone()),
                        Tag::HtmlBlock if text[range.clone()].trim_start().starts_with("<!--") => {
                            hidden.push(range.clone())
                        }
                        _ => {}
                    }
                    if depth == 1 {
                        block = if matches!(tag, Tag::Heading { .. } | Tag::HtmlBlock) { 0..0 } else { range };
                    }
                }
                Event::End(tag) => {
                    depth -= 1;
                    items.pop_if(|_| tag == Tag::Item.to_end());
                    if depth == 0 {
                        page.add_prose(&text[block.clone()]);
                    }
                }
                Event::TaskListMarker(is_ticked) => {
                    let Some((item, above)) = items.last_mut() else { continue };
                    let rest = text.get(range.end..item.end).unwrap_or_default().trim_start();
                    let (words, details) = rest.split_once('\n').unwrap_or((rest, ""));
                    page.boxes.push(Checkbox {
                        line: line_starts.partition_point(|start| *start < range.end),
                        offset: range.end - 2,
                        is_ticked,
                        words: without_comments(words).split_whitespace().collect::<Vec<_>>().join(" "),
                        details: dedented(&without_comments(details)),
                        section: page.sections.len() - 1,
                        parent: above.replace(page.boxes.len()),
                    });
                }
                _ => {}
            }
        }
        let real: HashSet<usize> = page.boxes.iter().map(|checkbox| checkbox.line).collect();
        let lines = text.split('\n').zip(line_starts).zip(1..);
        for ((line, start), number) in
            lines.filter(|((line, _), number)| looks_like_a_box(line) && !real.contains(number))
        {
            let end = start + line.len();
            let around = hidden.get(hidden.partition_point(|range| range.end < end));
            page.lookalikes.push((number, around.is_some_and(|range| range.start < end)));
        }
        page
    }

    fn open_section(&mut self, level: HeadingLevel, written: &str) {
        let mut parent = Some(self.sections.len() - 1);
        while let Some(section) = parent.map(|n| &self.sections[n]).filter(|section| section.level >= Some(level)) {
            parent = section.parent;
        }
        let line = without_comments(written.lines().next().unwrap_or_default());
        let heading = line.trim().trim_start_matches('#');
        let heading = heading
            .rsplit_once(" #")
            .filter(|(_, end)| end.chars().all(|c| c == '#'))
            .map_or(heading, |(words, _)| words);
        let heading = heading.split_whitespace().collect::<Vec<_>>().join(" ");
        self.sections.push(Section { heading, level: Some(level), parent, prose: String::new() });
    }

    fn add_prose(&mut self, block: &str) {
        let current = self.sections.len() - 1;
        if self.boxes.last().is_none_or(|checkbox| checkbox.section != current) {
            let prose = &mut self.sections[current].prose;
            if prose.len() + block.len() <= MAX_PROSE_BYTES {
                *prose = paragraphs([("", prose.as_str()), ("", &dedented(block))]);
            }
        }
    }

    /// A first heading of the top level names the whole, unless others of its level follow or boxes precede it.
    fn title_section(&self) -> Option<usize> {
        let is_top = |section: &Section| section.level == Some(HeadingLevel::H1);
        let is_alone = self.sections.iter().filter(|section| is_top(section)).count() == 1;
        let comes_first = self.boxes.first().is_none_or(|checkbox| checkbox.section > 0);
        self.sections
            .get(1)
            .filter(|first| is_top(first) && is_alone && comes_first && !first.heading.is_empty())
            .map(|_| 1)
    }

    /// An outline with no items yet.
    pub fn outline(&self, source: &Source) -> Outline {
        let mut outline = Outline::default();
        let file = source.name.rsplit('/').next().unwrap_or_default();
        let top = &self.sections[self.title_section().unwrap_or(0)];
        outline.title = if top.heading.is_empty() { file } else { &top.heading }.to_owned();
        outline.description.clone_from(&top.prose);
        for (line, is_hidden) in &self.lookalikes {
            let what = if *is_hidden {
                "Left out, as part of an example or a comment"
            } else {
                "Left out, since Markdown sees no checkbox there (write `- [ ] text`)"
            };
            outline.remark(what, format!("line {line}"));
        }
        outline
    }

    /// `None`, with a remark, for a box that asks for nothing.
    pub fn item(&self, checkbox: &Checkbox, title: &str, tick: &str, outline: &mut Outline) -> Option<Item> {
        let is_struck = title
            .strip_prefix("~~")
            .and_then(|rest| rest.split_once("~~"))
            .is_some_and(|(_, rest)| rest.trim_start().chars().next().is_none_or(|next| !next.is_alphanumeric()));
        if title.is_empty() || is_struck {
            outline.remark(
                if is_struck { "Left out as struck through" } else { "Left out as empty" },
                format!("line {}", checkbox.line),
            );
            return None;
        }
        let (top, mut above) = (self.title_section().unwrap_or(0), Vec::new());
        for n in std::iter::successors(Some(checkbox.section), |n| self.sections[*n].parent).take_while(|n| *n > top) {
            let Section { heading, prose, .. } = &self.sections[n];
            above.insert(0, paragraphs([("", format!("Listed under: {heading}").as_str()), ("", prose)]));
        }
        Some(Item {
            title: title.to_owned(),
            brief: paragraphs([("", checkbox.details.as_str()), ("", &above.join("\n\n"))]),
            standing: if checkbox.is_ticked { Standing::Done } else { Standing::Open },
            offset: checkbox.offset,
            tick: vec![(checkbox.offset..checkbox.offset + 1, tick.to_owned())],
            ..Item::default()
        })
    }
}

fn without_comments(text: &str) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    if text.contains("<!--") {
        for (event, range) in Parser::new(text).into_offset_iter() {
            let html =
                matches!(event, Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock)).then(|| &text[range.clone()]);
            if let Some(end) =
                html.filter(|html| html.trim_start().starts_with("<!--")).and_then(|html| html.find("-->"))
            {
                kept += text.get(from..range.start).unwrap_or_default();
                from = range.start + end + "-->".len();
            }
        }
    }
    kept + &text[from..]
}

fn dedented(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let least = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<&str> = text.lines().map(|line| line.get(least..).unwrap_or_default().trim_end()).collect();
    lines.join("\n").trim_matches('\n').to_owned()
}

/// Such as `- []`, `-[x]`, `- [~]` and `☐`, but not a link or a footnote.
fn looks_like_a_box(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| !c.is_alphabetic() && !"[`☐☑☒".contains(c));
    let brackets = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    rest.starts_with(['☐', '☑', '☒'])
        || brackets.is_some_and(|(mark, after)| {
            mark.trim().chars().count() <= 1 && !mark.contains(char::is_numeric) && !after.starts_with(['(', ':'])
        })
}
