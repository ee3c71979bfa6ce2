//! The user's log of hook records, as a current file and one rotated file.
//! It is only for display, so nothing is synced and a line that does not parse is skipped.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::record::Record;
use crate::store::{files, registry};

const ROTATE_AT_BYTES: u64 = 4 << 20;
/// If a file has somehow grown larger than this, only its end is read.
const MAX_READ_BYTES: u64 = 2 * ROTATE_AT_BYTES;
const OLDER: &str = "hooks.1.ndjson";
const CURRENT: &str = "hooks.ndjson";

/// The folder of the monitor's files, which is the user's and in no root.
pub fn folder() -> Result<PathBuf> {
    Ok(registry::user_folder().context("there is no home folder")?.join("monitor"))
}

/// Appends with a single write, which the kernel does not interleave with other hooks' writes. It never waits for a
/// lock.
pub fn append(record: &Record) -> Result<()> {
    let folder = folder()?;
    let path = folder.join(CURRENT);
    let open = || files::private().append(true).create(true).custom_flags(libc::O_NONBLOCK).open(&path);
    let mut file = match files::optional(open())? {
        Some(file) => file,
        None => {
            files::make_folder(&folder)?;
            open()?
        }
    };
    file.write_all(format!("{}\n", serde_json::to_string(record)?).as_bytes())?;
    // Only the first hook that finds the file full rotates it. For the others, the path no longer names their open
    // file.
    if file.metadata()?.len() >= ROTATE_AT_BYTES && file.try_lock().is_ok() && files::still_names(&path, &file)? {
        fs::rename(&path, folder.join(OLDER))?;
    }
    Ok(())
}

/// Reads the log as it grows, and keeps all of its records.
#[derive(Default)]
pub struct Log {
    /// The older file and the current one, each with how far it has been read.
    parts: [Option<(File, u64)>; 2],
    pub records: Vec<Record>,
}

impl Log {
    /// Reads the new records, and returns the index in `records` of the first. After a rotation, all records are read
    /// again and the index is 0.
    pub fn read_new(&mut self) -> Result<usize> {
        let folder = folder()?;
        let paths = [OLDER, CURRENT].map(|name| folder.join(name));
        // Whether the path still names the file that we have open, or still names none.
        let is_in_place = |(part, path): (&Option<(File, u64)>, &PathBuf)| match (part, path.metadata()) {
            (Some((file, read)), Ok(at_path)) => {
                at_path.len() >= *read && file.metadata().is_ok_and(|open| files::is_same_file(&open, &at_path))
            }
            (part, at_path) => part.is_none() && at_path.is_err_and(|error| error.kind() == io::ErrorKind::NotFound),
        };
        if !self.parts.iter().zip(&paths).all(is_in_place) {
            *self = Self::default();
            // The older file is opened first, so that a rotation in between cannot give us the same file twice.
            for (part, path) in self.parts.iter_mut().zip(&paths) {
                let file = files::optional(File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path));
                *part = file.with_context(|| files::cannot("read", path))?.map(|file| (file, 0));
            }
        }
        let first_new = self.records.len();
        for (part, path) in self.parts.iter_mut().zip(&paths) {
            let Some((file, read)) = part else { continue };
            let lines = new_lines(file, read).with_context(|| files::cannot("read", path))?;
            self.records.extend(lines.split(|byte| *byte == b'\n').filter_map(parse));
        }
        Ok(first_new)
    }
}

/// Returns the whole lines after the offset `read`, and advances `read` past them.
fn new_lines(file: &File, read: &mut u64) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    *read = length.saturating_sub(MAX_READ_BYTES).max(*read);
    let mut bytes = vec![0; length.saturating_sub(*read) as usize];
    file.read_exact_at(&mut bytes, *read)?;
    bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1));
    *read += bytes.len() as u64;
    Ok(bytes)
}

/// Parses one line. After a write that a full disk cut short, the next record shares the line, and is parsed alone.
fn parse(line: &[u8]) -> Option<Record> {
    let last_record = || serde_json::from_slice(&line[memchr::memmem::rfind(line, br#"{"ts":"#)?..]).ok();
    serde_json::from_slice(line).ok().or_else(last_record)
}
