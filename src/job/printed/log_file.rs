//! A job's output, kept within a cap: its beginning and its end.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::job::files::JobFiles;
use crate::model::text::{grouped, last_bytes};
use crate::model::{Hasher, LogFile};
use crate::store::files;

const HEAD_BYTES: u64 = 2 << 20;
const TAIL_BYTES: u64 = 2 << 20;
/// While the job runs, the middle is cut out each time the file reaches this size.
pub const MAX_BYTES: u64 = 8 << 20;
/// When the job ends, the middle is cut out if it printed more than this.
const MAX_UNCUT_BYTES: u64 = HEAD_BYTES + TAIL_BYTES * 2;
/// How much of the end goes into the event log, as the result or as the cause of a failure.
pub const QUOTED_BYTES: usize = 4000;

/// A log file that is being written. If it grows too large, its middle is cut out.
pub struct Output {
    path: PathBuf,
    /// Made at the first byte, since most checks print nothing.
    file: Option<File>,
    length: u64,
    /// All bytes that were pushed, including those that the file no longer has.
    received: u64,
}

impl Output {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, length: 0, received: 0 }
    }

    /// Appends `bytes`. On a full disk they are dropped, so that the job can still end and be recorded.
    pub fn push(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        self.received += bytes.len() as u64;
        if self.file.is_none() {
            self.file = files::private().read(true).write(true).create(true).truncate(true).open(&self.path).ok();
        }
        if self.file.as_ref().is_some_and(|file| file.write_all_at(bytes, self.length).is_ok()) {
            self.length += bytes.len() as u64;
        }
        if self.length >= MAX_BYTES {
            self.cut_middle();
        }
    }

    pub fn finish(mut self) {
        if self.received > MAX_UNCUT_BYTES {
            self.cut_middle();
        }
    }

    fn cut_middle(&mut self) {
        let (Some(file), Some(tail_start)) = (&self.file, self.length.checked_sub(TAIL_BYTES)) else { return };
        let left_out = grouped(self.received.saturating_sub(HEAD_BYTES + TAIL_BYTES));
        let mut kept = format!("\n[aos: {left_out} bytes of output left out here]\n").into_bytes();
        let notice_bytes = kept.len();
        kept.resize(notice_bytes + TAIL_BYTES as usize, 0);
        if tail_start >= HEAD_BYTES && file.read_exact_at(&mut kept[notice_bytes..], tail_start).is_ok() {
            self.length = HEAD_BYTES + kept.len() as u64;
            let _ = file.write_all_at(&kept, HEAD_BYTES).and_then(|()| file.set_len(self.length));
        }
    }
}

/// The last `max_bytes` of a file as text, or nothing if it cannot be read.
pub fn read_tail(path: &Path, max_bytes: usize) -> String {
    let read = || {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(max_bytes as u64)))?;
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut io::Read::take(file, max_bytes as u64), &mut bytes).map(|_| bytes)
    };
    last_bytes(&String::from_utf8_lossy(&read().unwrap_or_default()), max_bytes).to_owned()
}

/// The log's path and hash for the job's record, and the last part of its text.
pub fn record_and_tail(job: &JobFiles) -> (Option<LogFile>, String) {
    let (path, mut hasher) = (job.log(), Hasher::default());
    let Ok(bytes) = File::open(&path).and_then(|mut file| io::copy(&mut file, &mut hasher)) else {
        return (None, String::new());
    };
    let name = path.strip_prefix(job.root.dir()).unwrap_or(&path).display().to_string();
    (Some(LogFile { path: name, sha256: hasher.digest(), bytes }), read_tail(&path, QUOTED_BYTES))
}
