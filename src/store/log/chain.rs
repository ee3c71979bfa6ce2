//! Reads a log's bytes as whole transactions, checking the hash chain on the way.
//!
//! Each line that aos writes ("ours") has a `prev`: the hash of our previous line and any other tools' lines after it.

use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};

use super::line::{self, Line, Unreadable};
use crate::model::limits::MAX_LINE_BYTES;
use crate::model::{Digest, Event, GoalId, Hasher, Head};

/// A place in the log between two transactions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The byte offset. It is one past the end of the file while the last line lacks its newline.
    pub offset: u64,
    pub lines: usize,
    /// The highest `seq` so far, including other tools' lines.
    pub seq: u64,
    /// Where our latest line starts. The next `prev` is the hash of the bytes from here on.
    pub link_offset: u64,
    pub head: Option<Head>,
}

#[derive(Debug)]
pub enum ReadError {
    Io(io::Error),
    NewerFormat { line: usize, format: u64 },
    Damaged { line: usize, cause: String },
}

/// A position in the log, with the running hash that the next line's `prev` must equal.
#[derive(Clone, Default)]
pub struct Chain {
    pub position: Position,
    link: Hasher,
}

impl Chain {
    /// Resumes reading at `position`. `link` is the log from `position.link_offset` on.
    pub fn resume(position: Position, link: impl Read) -> io::Result<Self> {
        let mut chain = Self { position, link: Hasher::default() };
        let length = chain.position.offset.saturating_sub(chain.position.link_offset);
        io::copy(&mut link.take(length), &mut chain.link)?;
        Ok(chain)
    }

    /// The `prev` of the next line of ours.
    pub fn link(&self) -> Digest {
        self.link.digest()
    }

    /// Passes the events of each whole transaction in `log`, which starts at `self.position`, to `on_event`. It stops
    /// before a tail that is torn or still being written, and returns how many lines that tail has.
    pub fn read_on(&mut self, mut log: impl BufRead, mut on_event: impl FnMut(Event)) -> Result<usize, ReadError> {
        let mut ahead = self.clone();
        let mut open_transaction = Vec::new();
        let mut bytes = Vec::new();
        loop {
            bytes.clear();
            let number = ahead.position.lines + 1;
            let damaged = |cause: String| ReadError::Damaged { line: number, cause };
            match log.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes).map_err(ReadError::Io)? {
                0 => return Ok(open_transaction.len()),
                length if length > MAX_LINE_BYTES => {
                    return Err(damaged(format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20)));
                }
                _ => {}
            }
            let lacks_newline = !bytes.ends_with(b"\n");
            if lacks_newline {
                bytes.push(b'\n');
            }
            match line::decode(&bytes, ahead.position.head.is_some()) {
                Err(Unreadable::NewerFormat(format)) => return Err(ReadError::NewerFormat { line: number, format }),
                Err(Unreadable::Damaged(_)) if lacks_newline => return Ok(open_transaction.len() + 1),
                Err(Unreadable::Damaged(cause)) => return Err(damaged(cause)),
                Ok(Line::Blank) => ahead.advance_past(&bytes, None),
                Ok(Line::Foreign { seq }) => {
                    // Another tool appended after aos crashed, so the open transaction will never be finished.
                    open_transaction.clear();
                    ahead.advance_past(&bytes, seq);
                }
                Ok(Line::Ours { event, prev, more }) => {
                    if prev != ahead.link() {
                        return Err(damaged(
                            "the log was changed just before this line, so its hash chain is broken".into(),
                        ));
                    }
                    ahead.advance_past_ours(&bytes, event.seq);
                    open_transaction.push(*event);
                    if !more {
                        open_transaction.drain(..).for_each(&mut on_event);
                    }
                }
            }
            if open_transaction.is_empty() {
                self.clone_from(&ahead);
            }
            if lacks_newline {
                return Ok(open_transaction.len());
            }
        }
    }

    /// Encodes one transaction as lines to append, and moves `self.position` past them.
    pub fn encode(&mut self, events: &[Event], goal: &GoalId) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for (n, event) in events.iter().enumerate() {
            let start = bytes.len();
            line::encode(&mut bytes, event, goal, &self.link(), n + 1 < events.len());
            if bytes.len() - start > MAX_LINE_BYTES {
                return Err(io::Error::other(format!("one event would be larger than {} MiB", MAX_LINE_BYTES >> 20)));
            }
            self.advance_past_ours(&bytes[start..], event.seq);
        }
        Ok(bytes)
    }

    fn advance_past(&mut self, line: &[u8], seq: Option<u64>) {
        self.link.update(line);
        self.position.offset += line.len() as u64;
        self.position.lines += 1;
        self.position.seq = self.position.seq.max(seq.unwrap_or(0));
    }

    fn advance_past_ours(&mut self, line: &[u8], seq: u64) {
        self.link = Hasher::default();
        self.position.link_offset = self.position.offset;
        self.advance_past(line, Some(seq));
        self.position.head = Some(Head { seq, hash: self.link() });
    }
}
