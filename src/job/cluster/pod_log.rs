//! Follows a pod's log for `watch`, and splits it into the chunks that `pod/relay.sh` printed.
//!
//! The one log carries several streams, such as stdout and stderr. A chunk is some bytes of one stream, and then a
//! trailer line: `MARKER STREAM START END`. With those offsets nothing is repeated after a broken connection, and
//! output that the node has rotated away is noticed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};

use super::kubectl::Kubectl;
use super::manifest::CONTAINER;

/// More than `relay.sh` puts in one chunk.
const MAX_CHUNK_BYTES: usize = 1 << 20;
const QUEUED_CHUNKS: usize = 8;

/// The bytes from offset `start` to `end` of one stream.
#[derive(Debug, PartialEq)]
pub struct Chunk {
    pub stream: String,
    pub bytes: Vec<u8>,
    start: u64,
    end: u64,
    /// The log's timestamp, by the node's clock.
    printed_at: String,
}

/// Calls `take` with each chunk, until it returns false. Each line of `log` begins with a timestamp and a space.
fn split_into_chunks(mut log: impl BufRead, marker: &str, mut take: impl FnMut(Chunk) -> bool) {
    let (mut bytes, mut line) = (Vec::new(), Vec::new());
    while log.by_ref().take(MAX_CHUNK_BYTES as u64).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        let (time, printed) = line.split_at(line.iter().position(|byte| *byte == b' ').map_or(0, |space| space + 1));
        match parse_trailer(printed, marker) {
            Some((stream, start, end)) => {
                // `relay.sh` adds a newline before the trailer, which is no part of the stream.
                bytes.pop();
                let printed_at = String::from_utf8_lossy(time).trim().to_owned();
                if !take(Chunk { stream, bytes: std::mem::take(&mut bytes), start, end, printed_at }) {
                    return;
                }
            }
            None if bytes.len() < MAX_CHUNK_BYTES => bytes.extend(printed),
            None => {}
        }
        line.clear();
    }
}

/// Parses the line that ends a chunk: the marker, the stream, and the start and end offsets.
fn parse_trailer(line: &[u8], marker: &str) -> Option<(String, u64, u64)> {
    let fields = str::from_utf8(line.strip_prefix(marker.as_bytes())?).ok()?.strip_suffix('\n')?;
    let ["", stream, start, end] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some((stream.into(), start.parse().ok()?, end.parse().ok()?))
}

/// How far each stream has been read.
#[derive(Default)]
pub struct StreamOffsets {
    ends: HashMap<String, u64>,
    /// The timestamp of the newest chunk, from which a new `kubectl logs` continues.
    last_printed_at: Option<String>,
}

impl StreamOffsets {
    /// Records a chunk, and returns how many bytes are missing before it. `None` if the chunk was seen before.
    pub fn record(&mut self, chunk: &Chunk) -> Option<u64> {
        let seen = self.ends.get(&chunk.stream).copied();
        if seen.is_some_and(|seen| chunk.end <= seen) {
            return None;
        }
        self.ends.insert(chunk.stream.clone(), chunk.end);
        self.last_printed_at = Some(chunk.printed_at.clone());
        Some(chunk.start.saturating_sub(seen.unwrap_or(0)))
    }
}

/// A running `kubectl logs --follow`.
pub struct LogFollower {
    kubectl: Child,
    stderr: File,
    chunks: Receiver<Chunk>,
}

impl LogFollower {
    /// Follows the log from where `offsets` left off. `marker` begins each trailer line.
    pub fn start(kubectl: &Kubectl, pod: &str, marker: String, offsets: &StreamOffsets) -> Result<Self> {
        let (mut command, stderr) = (kubectl.command(), tempfile::tempfile()?);
        command.args(["logs", "--follow", "--timestamps", "--container", CONTAINER, pod]);
        command.args(offsets.last_printed_at.iter().map(|time| format!("--since-time={time}")));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr.try_clone()?);
        let mut kubectl = command.spawn().context("cannot run kubectl")?;
        let log = BufReader::new(kubectl.stdout.take().context("no pipe to kubectl")?);
        let (sender, chunks) = mpsc::sync_channel(QUEUED_CHUNKS);
        let follower = Self { kubectl, stderr, chunks };
        std::thread::Builder::new()
            .spawn(move || split_into_chunks(log, &marker, |chunk| sender.send(chunk).is_ok()))?;
        Ok(follower)
    }

    /// `Ok(None)` if no chunk came in time. Once the log has ended, the error is kubectl's stderr, which may be empty.
    pub fn next(&mut self, timeout: Duration) -> Result<Option<Chunk>, String> {
        match self.chunks.recv_timeout(timeout) {
            Ok(chunk) => Ok(Some(chunk)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                let read = self.stderr.rewind().and_then(|()| std::io::read_to_string(&self.stderr));
                Err(read.unwrap_or_default())
            }
        }
    }
}

impl Drop for LogFollower {
    fn drop(&mut self) {
        let _ = (self.kubectl.kill(), self.kubectl.wait());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(log: &str, offsets: &mut StreamOffsets) -> Vec<(String, String, u64)> {
        let mut all = Vec::new();
        split_into_chunks(log.as_bytes(), "#j", |chunk| {
            let missing = offsets.record(&chunk);
            all.extend(missing.map(|missing| (chunk.stream, String::from_utf8(chunk.bytes).unwrap(), missing)));
            true
        });
        all
    }

    #[test]
    fn a_resumed_log_repeats_nothing_and_a_gap_is_counted() {
        let mut offsets = StreamOffsets::default();
        let first = read("T1 a\nT1 #j b\nT1 #j out 0 6\nT2 e\nT2 \nT2 #j err 0 2\nT3 cut sh", &mut offsets);
        assert_eq!(first, [("out".into(), "a\n#j b".into(), 0), ("err".into(), "e\n".into(), 0)]);
        assert_eq!(offsets.last_printed_at.as_deref(), Some("T2"));
        let second = read("T2 \nT2 #j err 0 2\nT9 late\nT9 #j out 100 104\nT9 #j out 104 10", &mut offsets);
        assert_eq!(second, [("out".into(), "late".into(), 94)]);
    }
}
