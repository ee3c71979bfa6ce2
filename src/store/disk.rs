//! Each way in which the store changes the disk. The simulation can tear, fail or crash any one of them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};

pub fn write(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    #[cfg(test)]
    super::pretend::before_write(file, bytes)?;
    file.write_all(bytes)
}

pub fn truncate(file: &File, length: u64) -> io::Result<()> {
    before_change()?;
    file.set_len(length)
}

pub fn sync(file: &File) -> io::Result<()> {
    #[cfg(test)]
    if let Some(result) = super::pretend::sync(file) {
        return result;
    }
    file.sync_data()
}

/// Makes the name that `path` has in its folder outlast a power cut.
pub fn sync_name(path: &Path) -> io::Result<()> {
    sync(&File::open(path.parent().unwrap_or(path))?)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    before_change()?;
    fs::rename(from, to)
}

pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    before_change()?;
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    before_change()?;
    super::files::optional(if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }).map(drop)
}

fn before_change() -> io::Result<()> {
    #[cfg(test)]
    super::pretend::before_change()?;
    Ok(())
}
