//! Careful file operations. What we create is private to the user.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, BufRead, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Root, disk};

/// Turns "not found" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

pub fn make_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(|| cannot("create", path))
}

/// A folder that we create hides itself from git. One that the user made is theirs to track.
pub fn make_ignored_folder(path: &Path) -> Result<()> {
    if !path.is_dir() {
        make_folder(path)?;
        let ignore = path.join(".gitignore");
        write(&ignore, b"*\n").with_context(|| cannot("write", &ignore))?;
    }
    Ok(())
}

pub fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}

pub fn write(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let file = private().write(true).create(true).truncate(true).open(path)?;
    disk::write(&file, bytes)?;
    Ok(file)
}

/// Replaces `path` in one step. The write lock must be held, since all share one scratch file.
pub fn replace(root: &Root, path: &Path, bytes: &[u8]) -> Result<()> {
    let scratch = root.run("scratch");
    write(&scratch, bytes).and_then(|_| disk::rename(&scratch, path)).with_context(|| cannot("write", path))
}

/// `replace`, for content that must outlast a power cut.
pub fn replace_synced(root: &Root, path: &Path, mut content: impl BufRead) -> Result<()> {
    let scratch = root.run("scratch");
    let mut attempt = || {
        let file = write(&scratch, b"")?;
        while let chunk @ [_, ..] = content.fill_buf()? {
            disk::write(&file, chunk)?;
            let length = chunk.len();
            content.consume(length);
        }
        disk::sync(&file)?;
        disk::rename(&scratch, path)?;
        disk::sync_name(path)
    };
    attempt().with_context(|| cannot("write", path))
}

pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Whether `path` still leads to the file that is open.
pub fn still_names(path: &Path, file: &File) -> io::Result<bool> {
    let open = file.metadata()?;
    Ok(optional(fs::metadata(path))?.is_some_and(|named| is_same_file(&named, &open)))
}

/// `folder/name`, or the first of `name-2`, `name-3`, … that is free.
pub fn unused_path(folder: &Path, name: &str) -> PathBuf {
    let numbered = (2..).map(|number| folder.join(format!("{name}-{number}")));
    std::iter::once(folder.join(name)).chain(numbered).find(|path| !path.exists()).unwrap_or_default()
}

/// A new place under `run/set-aside/` for something that we cannot use and must not destroy.
pub fn aside(root: &Root, name: &str) -> Result<PathBuf> {
    let folder = root.run("set-aside");
    make_folder(&folder)?;
    Ok(unused_path(&folder, name))
}

pub fn move_aside(root: &Root, path: &Path) -> Result<PathBuf> {
    let kept = aside(root, &path.file_name().unwrap_or_default().to_string_lossy())?;
    disk::rename(path, &kept).with_context(|| cannot("set aside", path))?;
    Ok(kept)
}

/// Puts `new` at `path` in one step. Returns whether there was a file there, which is then at `new`.
pub fn swap(new: &Path, path: &Path, scratch: &Path) -> io::Result<bool> {
    match disk::exchange(new, path) {
        Ok(()) => return Ok(true),
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput | ErrorKind::Unsupported) => {}
        Err(error) => return Err(error),
    }
    // There is nothing to exchange with, or the file system cannot. A link keeps what a rename pushes out.
    disk::remove(scratch)?;
    let had_file = optional(fs::hard_link(path, scratch))?.is_some();
    disk::rename(new, path)?;
    if had_file {
        disk::rename(scratch, new)?;
    }
    Ok(had_file)
}
