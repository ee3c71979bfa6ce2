//! Follows a pod's log, and splits it into the frames that `relay.sh` printed. Each frame says which bytes of which
//! stream it contains. So nothing is repeated after a broken connection, and output that the node has rotated away is
//! noticed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};

use super::kubectl::Kubectl;
use super::manifest::CONTAINER;

/// More than `relay.sh` puts in one frame.
const MAX_FRAME_BYTES: usize = 1 << 20;
const QUEUED_FRAMES: usize = 8;

#[derive(Debug, PartialEq)]
pub struct Frame {
    pub stream: String,
    pub bytes: Vec<u8>,
    start: u64,
    end: u64,
    /// The log's timestamp, by the node's clock.
    printed_at: String,
}

/// Calls `take` with each frame, until it returns false.
fn split(mut log: impl BufRead, mark: &str, mut take: impl FnMut(Frame) -> bool) {
    let (mut bytes, mut line) = (Vec::new(), Vec::new());
    while log.by_ref().take(MAX_FRAME_BYTES as u64).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        let (time, printed) = line.split_at(line.iter().position(|byte| *byte == b' ').map_or(0, |space| space + 1));
        match trailer(printed, mark) {
            Some((stream, start, end)) => {
                // The newline before the trailer is the relay's.
                bytes.pop();
                let printed_at = String::from_utf8_lossy(time).trim().to_owned();
                if !take(Frame { stream, bytes: std::mem::take(&mut bytes), start, end, printed_at }) {
                    return;
                }
            }
            None if bytes.len() < MAX_FRAME_BYTES => bytes.extend(printed),
            None => {}
        }
        line.clear();
    }
}

/// Parses the line that ends a frame: the mark, the stream, and the start and end offsets.
fn trailer(line: &[u8], mark: &str) -> Option<(String, u64, u64)> {
    let fields = str::from_utf8(line.strip_prefix(mark.as_bytes())?).ok()?.strip_suffix('\n')?;
    let ["", stream, start, end] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some((stream.into(), start.parse().ok()?, end.parse().ok()?))
}

/// How far each stream has been read.
#[derive(Default)]
pub struct StreamOffsets {
    ends: HashMap<String, u64>,
    latest: Option<String>,
}

impl StreamOffsets {
    /// Records a frame, and returns how many bytes are missing before it. `None` if the frame was seen before.
    pub fn record(&mut self, frame: &Frame) -> Option<u64> {
        let seen = self.ends.get(&frame.stream).copied();
        if seen.is_some_and(|seen| frame.end <= seen) {
            return None;
        }
        self.ends.insert(frame.stream.clone(), frame.end);
        self.latest = Some(frame.printed_at.clone());
        Some(frame.start.saturating_sub(seen.unwrap_or(0)))
    }
}

/// A running `kubectl logs --follow`.
pub struct Follower {
    kubectl: Child,
    stderr: File,
    frames: Receiver<Frame>,
}

impl Follower {
    pub fn start(kubectl: &Kubectl, pod: &str, mark: String, offsets: &StreamOffsets) -> Result<Self> {
        let (mut command, stderr) = (kubectl.command(), tempfile::tempfile()?);
        command.args(["logs", "--follow", "--timestamps", "--container", CONTAINER, pod]);
        command.args(offsets.latest.iter().map(|time| format!("--since-time={time}")));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr.try_clone()?);
        let mut kubectl = command.spawn().context("cannot run kubectl")?;
        let log = BufReader::new(kubectl.stdout.take().context("no pipe to kubectl")?);
        let (sender, frames) = mpsc::sync_channel(QUEUED_FRAMES);
        let follower = Self { kubectl, stderr, frames };
        std::thread::Builder::new().spawn(move || split(log, &mark, |frame| sender.send(frame).is_ok()))?;
        Ok(follower)
    }

    /// `Ok(None)` if no frame came in time. Once the log has ended, the error is kubectl's stderr, which may be empty.
    pub fn next(&mut self, timeout: Duration) -> Result<Option<Frame>, String> {
        match self.frames.recv_timeout(timeout) {
            Ok(frame) => Ok(Some(frame)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                let read = self.stderr.rewind().and_then(|()| std::io::read_to_string(&self.stderr));
                Err(read.unwrap_or_default())
            }
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = (self.kubectl.kill(), self.kubectl.wait());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(log: &str, offsets: &mut StreamOffsets) -> Vec<(String, String, u64)> {
        let mut all = Vec::new();
        split(log.as_bytes(), "#j", |frame| {
            let missing = offsets.record(&frame);
            all.extend(missing.map(|missing| (frame.stream, String::from_utf8(frame.bytes).unwrap(), missing)));
            true
        });
        all
    }

    #[test]
    fn a_resumed_log_repeats_nothing_and_a_gap_is_counted() {
        let mut offsets = StreamOffsets::default();
        let first = read("T1 a\nT1 #j b\nT1 #j out 0 6\nT2 e\nT2 \nT2 #j err 0 2\nT3 cut sh", &mut offsets);
        assert_eq!(first, [("out".into(), "a\n#j b".into(), 0), ("err".into(), "e\n".into(), 0)]);
        assert_eq!(offsets.latest.as_deref(), Some("T2"));
        let second = read("T2 \nT2 #j err 0 2\nT9 late\nT9 #j out 100 104\nT9 #j out 104 10", &mut offsets);
        assert_eq!(second, [("out".into(), "late".into(), 94)]);
    }
}
