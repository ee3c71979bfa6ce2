//! Works out why a hash chain breaks. A wrong hash shows only that something changed, so each likely change is undone
//! in turn to see whether the hash then matches.

use std::fs::File;
use std::io::{BufRead, Read};

use super::parse::{BOM, ChainedLine, Line, value_of};
use crate::model::Digest;
use crate::model::limits::MAX_LINE_BYTES;
use crate::store::log::bytes_from;

/// The search for the faulty line covers at most this much of what lies between two chained lines.
const MAX_SEARCHED_BYTES: u64 = 2 * MAX_LINE_BYTES as u64;
const MAX_SEARCHED_LINES: usize = 16;

/// A line whose `prev` is not the hash of the bytes from the previous chained line up to it.
pub struct Break<'a> {
    pub log: &'a File,
    /// The first line that `prev` covers, and where it starts.
    pub first_number: usize,
    pub start: u64,
    /// Whether that line is a chained one, and not just the first of the file.
    pub first_is_chained: bool,
    /// What `prev` should be.
    pub expected_prev: Digest,
    /// The line whose `prev` is wrong.
    pub number: usize,
    pub line: &'a Line<'a>,
    pub chained: &'a ChainedLine<'a>,
}

/// Returns the number of the first line at fault, and a message that says how it was changed.
pub fn diagnose(found: &Break) -> (usize, String) {
    let Break { first_number, number, .. } = *found;
    let mut covered = Vec::new();
    let length = (found.line.offset - found.start).min(MAX_SEARCHED_BYTES);
    // Without these bytes the message is only vaguer.
    let _ = bytes_from(found.log, found.start).take(length).read_to_end(&mut covered);
    let lines: Vec<&[u8]> = covered.split_inclusive(|byte| *byte == b'\n').take(MAX_SEARCHED_LINES + 1).collect();
    if let Some((index, cause)) = found.cause_in_earlier_lines(&covered, &lines) {
        return (first_number + index, cause.to_owned());
    }
    found.cause_in_this_line(lines.last().copied()).unwrap_or_else(|| match number - first_number {
        0 => (number, "lines before this one were removed".into()),
        1 => (first_number, format!("this line was changed: line {number} has another hash for it")),
        _ => (first_number, format!("this line, or another before line {number}, was changed, inserted or removed")),
    })
}

impl Break<'_> {
    fn hashes_to_prev(&self, bytes: &[u8]) -> bool {
        Digest::of(bytes).as_str() == self.chained.prev
    }

    /// Looks for a change to the lines that `prev` covers. Returns the index of the changed line among them, and a
    /// message.
    fn cause_in_earlier_lines(&self, covered: &[u8], lines: &[&[u8]]) -> Option<(usize, &'static str)> {
        let without_bom = covered.strip_prefix(BOM).unwrap_or(covered);
        if self.hashes_to_prev(without_bom) {
            return Some((0, "this line was changed: an editor put a byte order mark before it"));
        }
        if self.hashes_to_prev(String::from_utf8_lossy(without_bom).replace("\r\n", "\n").as_bytes()) {
            return Some((0, "this line was changed: an editor or git gave it a CRLF ending"));
        }
        if lines.first().is_some_and(|first| value_of(first)["prev"] == *self.chained.prev && *first != self.line.bytes)
        {
            return Some((0, "this line was inserted: the next chained line has the same `prev`"));
        }
        // If the hash matches without some consecutive lines, those were inserted.
        let first_removable = if self.first_is_chained { 1 } else { 0 };
        for from in first_removable..lines.len() {
            for to in from + 1..=lines.len() {
                if self.hashes_to_prev(&[&lines[..from], &lines[to..]].concat().concat()) {
                    // Of a line and its copy, the second one is reported.
                    let is_copy = lines[from] == self.line.bytes;
                    let index = if is_copy { self.number - self.first_number } else { from };
                    return Some((index, "this line was inserted"));
                }
            }
        }
        None
    }

    /// Assumes that the earlier lines are intact, and works out why this line does not follow them.
    fn cause_in_this_line(&self, line_before: Option<&[u8]>) -> Option<(usize, String)> {
        let seq = self.chained.event.seq;
        // If the next line has the hash of this one with the right `prev`, then only that field was edited.
        let corrected =
            String::from_utf8_lossy(self.line.bytes).replace(&*self.chained.prev, self.expected_prev.as_str());
        let corrected = Digest::of(corrected);
        let later = bytes_from(self.log, self.line.offset + self.line.bytes.len() as u64);
        let mut later = later.split(b'\n').map_while(Result::ok).zip(self.number + 1..).peekable();
        let next = later.peek().map(|(line, _)| value_of(line)).unwrap_or_default();
        if next["prev"] == corrected.as_str() {
            return Some((self.number, "this line was changed: its `prev` is not what it was".into()));
        }
        // A later line with the right `prev` is the one that belongs here.
        let wanted = memchr::memmem::Finder::new(self.expected_prev.as_str());
        let true_successor = later
            .find(|(line, _)| wanted.find(line).is_some() && value_of(line)["prev"] == self.expected_prev.as_str());
        let seq_before = line_before.and_then(|line| value_of(line)["seq"].as_u64());
        // A gap in `seq` may only mean that the line before was edited. The line before that one then shows no gap.
        let was_renumbered = || self.seq_two_before() == seq.checked_sub(2);
        let message = match (true_successor, seq_before) {
            (Some((line, number)), _) if value_of(&line)["seq"].as_u64() < Some(seq) => {
                format!("the lines were reordered: line {number} belongs here")
            }
            (Some(_), _) => "this line was inserted".into(),
            (None, _) if was_renumbered() => return None,
            (None, Some(before)) if seq <= before => "this line was inserted".into(),
            (None, Some(before)) if seq - before == 2 => {
                format!("a line was removed before this one: event {}", seq - 1)
            }
            (None, Some(before)) if seq - before > 2 => {
                format!("lines were removed before this one: events {} to {}", before + 1, seq - 1)
            }
            (None, _) => return None,
        };
        Some((self.number, message))
    }

    /// The `seq` of the line two above this one.
    fn seq_two_before(&self) -> Option<u64> {
        // `number` counts from 1, and `nth` from 0.
        let line = bytes_from(self.log, 0).split(b'\n').nth(self.number.checked_sub(3)?)?.ok()?;
        value_of(&line)["seq"].as_u64()
    }
}
