//! Tells whether a file has changed since we last read or wrote it, usually without reading it.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{files, source};
use crate::model::Digest;

/// Longer than a kernel's tick, by which file times move.
const TIME_STEP: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Signature {
    inode: u64,
    length: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Signature {
    fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            length: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// File times move in steps. A second write within one step could leave the signature as it was.
fn has_settled(metadata: &Metadata) -> bool {
    let step = if metadata.mtime_nsec() == 0 { Duration::from_secs(2) } else { TIME_STEP };
    let age =
        metadata.modified().map(|at| SystemTime::now().duration_since(at).unwrap_or_else(|ahead| ahead.duration()));
    age.is_ok_and(|age| age > step)
}

/// Dates a file that we have written back by one step, so that any later write must change its time.
pub fn backdate(file: &File) -> io::Result<Metadata> {
    file.set_modified(SystemTime::now() - TIME_STEP)?;
    file.metadata()
}

/// The default stands for a file that is missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    signature: Option<Signature>,
    settled: bool,
    pub hash: Option<Digest>,
}

pub enum Found {
    Missing,
    Same,
    Changed(Vec<u8>),
}

impl Seen {
    /// For a file that we have just given this content.
    pub fn written(hash: Digest) -> Self {
        Self { signature: None, settled: false, hash: Some(hash) }
    }

    /// Spares the next look a reading, if `path` still is the file that `backdate` described.
    pub fn vouch_for(&mut self, path: &Path, backdated: &Metadata) {
        let untouched = |file: &Metadata| Signature { changed: (0, 0), ..Signature::of(file) };
        if let Some(found) = std::fs::metadata(path).ok().filter(|found| untouched(found) == untouched(backdated)) {
            (self.signature, self.settled) = (Some(Signature::of(&found)), has_settled(&found));
        }
    }

    /// With `distrust`, the file is read whatever its signature says.
    pub fn look(&mut self, path: &Path, distrust: bool) -> io::Result<Found> {
        let Some(metadata) = files::optional(std::fs::metadata(path))? else {
            *self = Self::default();
            return Ok(Found::Missing);
        };
        let (signature, settled) = (Some(Signature::of(&metadata)), has_settled(&metadata));
        if self.settled && self.signature == signature && !distrust {
            return Ok(Found::Same);
        }
        let before = std::mem::replace(self, Self { signature, settled: false, hash: None });
        // Opening a pipe would wait for ever, with the write lock held.
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let Some(bytes) = files::optional(source::read_bounded(path))? else { return Ok(Found::Missing) };
        (self.settled, self.hash) = (settled, Some(Digest::of(&bytes)));
        Ok(if self.hash == before.hash { Found::Same } else { Found::Changed(bytes) })
    }
}
