//! Reads the log's lines for display, including those of other tools.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::os::unix::fs::FileExt;

use serde_json::Value;

use super::line::{self, Line};
use crate::model::Event;

pub struct Entry {
    pub json: Value,
    /// Missing for another tool's line.
    pub event: Option<Box<Event>>,
}

impl Entry {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let json = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).ok()?;
        let event = if let Ok(Line::Ours { event, .. }) = line::decode(bytes, /* chain_has_begun */ true) {
            Some(event)
        } else {
            None
        };
        Some(Self { json, event })
    }
}

/// The entries between two offsets, oldest first.
pub fn entries_from(file: &File, start: u64, end: u64) -> impl Iterator<Item = io::Result<Entry>> {
    let lines = super::bytes_from(file, start).take(end.saturating_sub(start)).split(b'\n');
    lines.filter_map(|line| line.map(|bytes| Entry::parse(&bytes)).transpose())
}

/// The last `count` entries before `end` that are `wanted`, oldest first. It reads backwards, and no further than needed.
pub fn recent(file: &File, end: u64, count: usize, wanted: impl Fn(&Entry) -> bool) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    each_line_before(file, end, |_, line| {
        entries.extend(Entry::parse(line).filter(|entry| entries.len() < count && wanted(entry)));
        entries.len() < count
    })?;
    entries.reverse();
    Ok(entries)
}

/// Passes each line before `end` to `take` with its offset, newest first, for as long as `take` returns true.
pub fn each_line_before(file: &File, end: u64, mut take: impl FnMut(u64, &[u8]) -> bool) -> io::Result<()> {
    const BLOCK_BYTES: u64 = 64 << 10;
    let mut start = end.min(file.metadata()?.len());
    let mut partial_line = Vec::new();
    while start > 0 {
        let length = start.min(BLOCK_BYTES.max(partial_line.len() as u64));
        start -= length;
        let mut block = vec![0; length as usize];
        file.read_exact_at(&mut block, start)?;
        block.append(&mut partial_line);
        let mut lines = block.split(|byte| *byte == b'\n');
        if start > 0 {
            partial_line = lines.next().unwrap_or_default().to_vec();
        }
        let mut offset = start + block.len() as u64 + 1;
        for line in lines.rev() {
            offset -= line.len() as u64 + 1;
            if !take(offset, line) {
                return Ok(());
            }
        }
    }
    Ok(())
}
