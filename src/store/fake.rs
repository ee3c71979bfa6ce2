//! A pretend clock and an unreliable disk for the calling thread, which the simulation switches on.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;

use super::files::is_same_file;
use crate::model::Now;

/// What happens at some later change to the disk.
pub enum DiskFault {
    /// The process dies: this change is torn, and no later one happens.
    Crash,
    /// This change is torn and fails, and so do the next few.
    Failures(u32),
    /// Someone else acts at that very moment.
    Meanwhile(Box<dyn FnOnce()>),
}

#[derive(Default)]
struct FakeMachine {
    now: Now,
    /// How many changes succeed first, and the share of a write that gets through.
    fuse: Option<(u32, f64, DiskFault)>,
    failures_left: u32,
    has_crashed: bool,
    /// Files with unsynced bytes, each with the length that is safe.
    unsynced: Vec<(File, u64)>,
}

thread_local! {
    static PRETENCE: RefCell<Option<FakeMachine>> = const { RefCell::new(None) };
}

fn with<T>(act: impl FnOnce(&mut FakeMachine) -> T) -> Option<T> {
    PRETENCE.with_borrow_mut(|pretence| pretence.as_mut().map(act))
}

pub fn begin(now: Now) {
    PRETENCE.set(Some(FakeMachine { now, ..FakeMachine::default() }));
}

pub fn now() -> Option<Now> {
    with(|pretence| pretence.now)
}

pub fn set_now(now: Now) {
    with(|pretence| pretence.now = now);
}

pub fn arm(after_changes: u32, torn_share: f64, mishap: DiskFault) {
    with(|pretence| pretence.fuse = Some((after_changes, torn_share, mishap)));
}

/// Makes the disk reliable again. Returns whether the process had crashed.
pub fn disarm() -> bool {
    let reset = |pretence: &mut FakeMachine| {
        (pretence.fuse, pretence.failures_left) = (None, 0);
        std::mem::take(&mut pretence.has_crashed)
    };
    with(reset) == Some(true)
}

/// Each file keeps `share` of its unsynced bytes.
pub fn cut_power(mut share: impl FnMut() -> f64) {
    for (file, safe) in with(|pretence| std::mem::take(&mut pretence.unsynced)).unwrap_or_default() {
        let unsafe_bytes = file.metadata().unwrap().len().saturating_sub(safe);
        if unsafe_bytes > 0 {
            file.set_len(safe + (unsafe_bytes as f64 * share()) as u64).unwrap();
        }
    }
}

/// `Err` holds the share of this change that gets through before it fails.
fn burn_fuse() -> Result<(), f64> {
    let due = with(|pretence| match &mut pretence.fuse {
        Some((0, ..)) => pretence.fuse.take(),
        Some((left, ..)) => {
            *left -= 1;
            None
        }
        None => None,
    });
    let mut share = 0.0;
    match due.flatten() {
        Some((_, _, DiskFault::Meanwhile(act))) => act(),
        Some((_, torn, DiskFault::Crash)) => drop(with(|pretence| (pretence.has_crashed, share) = (true, torn))),
        Some((_, torn, DiskFault::Failures(n))) => drop(with(|pretence| (pretence.failures_left, share) = (n, torn))),
        None => {}
    }
    let fails = |pretence: &mut FakeMachine| {
        let fails = pretence.has_crashed || pretence.failures_left > 0;
        pretence.failures_left = pretence.failures_left.saturating_sub(1);
        fails
    };
    if with(fails) == Some(true) { Err(share) } else { Ok(()) }
}

pub fn before_change() -> io::Result<()> {
    burn_fuse().map_err(|_| ErrorKind::StorageFull.into())
}

pub(super) fn before_write(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    with(|pretence| {
        let written = file.metadata().unwrap();
        pretence.unsynced.retain(|(other, _)| other.metadata().unwrap().nlink() > 0);
        match pretence.unsynced.iter_mut().find(|(other, _)| is_same_file(&other.metadata().unwrap(), &written)) {
            Some((_, safe)) => *safe = written.len().min(*safe),
            None => pretence.unsynced.push((file.try_clone().unwrap(), written.len())),
        }
    });
    let Err(share) = burn_fuse() else { return Ok(()) };
    file.write_all(&bytes[..(bytes.len() as f64 * share) as usize])?;
    Err(ErrorKind::StorageFull.into())
}

/// `None` outside a simulation.
pub(super) fn sync(file: &File) -> Option<io::Result<()>> {
    now()?;
    let synced = file.metadata().unwrap();
    let forget = |pretence: &mut FakeMachine| {
        pretence.unsynced.retain(|(other, _)| !is_same_file(&other.metadata().unwrap(), &synced));
    };
    Some(before_change().map(|()| with(forget).unwrap_or(())))
}
