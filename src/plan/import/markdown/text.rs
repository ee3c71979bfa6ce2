//! Prepares a Markdown file's text for the parser, and parts of it for a brief.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use super::mark;
use crate::plan::import::label;

/// The text as it looks: a lone CR ends a line, and where a line's structure is, every kind of space is a plain one.
pub struct Normalized {
    pub text: String,
    /// After each change of length: the offset here, and the offset in the source.
    shifts: Vec<(usize, usize)>,
}

impl Normalized {
    pub fn of(source: &str) -> Self {
        let (mut text, mut shifts, mut offset) = (String::with_capacity(source.len()), Vec::new(), 0);
        for line in source.split_inclusive(['\n', '\r']) {
            let first_letter = line.find(char::is_alphabetic).unwrap_or(line.len());
            let structure = if mark::looks_like_a_box(line) { line.len() } else { first_letter };
            for (at, c) in line.char_indices() {
                offset += c.len_utf8();
                let is_invisible = at < first_letter && matches!(c, '\u{200b}' | '\u{feff}');
                let is_odd_space = at < structure && c.is_whitespace() && !c.is_ascii();
                if is_invisible || is_odd_space {
                    text.extend(is_odd_space.then_some(' '));
                    shifts.push((text.len(), offset));
                } else {
                    text.push(if c == '\r' { '\n' } else { c });
                }
            }
        }
        Self { text, shifts }
    }

    pub fn in_source(&self, range: &Range<usize>) -> Range<usize> {
        let moved = |offset: usize| {
            let earlier = &self.shifts[..self.shifts.partition_point(|(here, _)| *here <= offset)];
            earlier.last().map_or(offset, |(here, there)| there + (offset - here))
        };
        moved(range.start)..moved(range.end)
    }
}

/// GSD puts its criteria between tags, where Markdown sees HTML and no list. For the parser, an opening tag becomes
/// a word and a closing one a rule. Every offset is kept.
pub fn with_criteria_tags_masked(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let tag = line.trim_end();
        if tag.starts_with('<') && tag.ends_with('>') && label::is_only_criteria(tag) {
            masked += &if tag.starts_with("</") { "_" } else { "x" }.repeat(tag.len());
            masked += &line[tag.len()..];
        } else {
            masked += line;
        }
    }
    masked
}

/// The parser's own option for this takes anything between two later rules for front matter, and misses Spec Kit's,
/// which opens with a blank line.
pub fn after_front_matter(text: &str) -> usize {
    let block = |fence: &str| {
        let (opening, rest) = text.trim_start().split_once('\n').filter(|(line, _)| line.trim_end() == fence)?;
        let (key, _) =
            rest.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'))?.split_once([':', '='])?;
        let is_key = key.trim_end().chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let mut end = text.len() - text.trim_start().len() + opening.len() + 1;
        let mut lines = rest.split_inclusive('\n').inspect(|line| end += line.len());
        (is_key && lines.any(|line| [fence, "..."].contains(&line.trim_end()))).then_some(end)
    };
    ["---", "+++"].into_iter().find_map(block).unwrap_or(0)
}

/// Where the value of a top-level key is in YAML front matter.
pub fn value_in(front_matter: &str, key: &str) -> Option<Range<usize>> {
    let start = front_matter.find(&format!("\n{key}:"))? + key.len() + 2;
    let rest = &front_matter[start..];
    // A long value goes on in indented lines.
    let end =
        rest.match_indices('\n').find(|(at, _)| !rest[at + 1..].starts_with(' ')).map_or(rest.len(), |(at, _)| at);
    let value = rest[..end].trim_start_matches([' ', '>', '|', '-', '\n']);
    let start = start + end - value.len();
    Some(start..start + value.trim_end().len()).filter(|range| !range.is_empty())
}

pub fn one_line(text: &str) -> String {
    without_comments(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Without comments, indentation, and the rules and quotation marks that only set it off from its neighbours.
pub fn for_brief(text: &str) -> String {
    let text = without_comments(text);
    let says_nothing = |line: &&str| line.chars().all(|c| c.is_whitespace() || ">-*_".contains(c));
    let mut lines: Vec<&str> = text.lines().skip_while(says_nothing).collect();
    while lines.pop_if(|line| says_nothing(line)).is_some() {}
    dedented(&lines.join("\n"))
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
