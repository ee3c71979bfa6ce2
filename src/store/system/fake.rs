//! A fake clock and an unreliable disk for the calling thread, which the simulation switches on.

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
    /// Another process acts just before this change.
    Meanwhile(Box<dyn FnOnce()>),
}

#[derive(Default)]
struct FakeMachine {
    now: Now,
    /// The scheduled fault: how many changes succeed before it, the share of a write that then gets through, and the
    /// fault itself.
    scheduled: Option<(u32, f64, DiskFault)>,
    failures_left: u32,
    has_crashed: bool,
    /// Files with unsynced bytes, each with the length that would survive a power cut.
    unsynced: Vec<(File, u64)>,
}

thread_local! {
    static MACHINE: RefCell<Option<FakeMachine>> = const { RefCell::new(None) };
}

fn with<T>(act: impl FnOnce(&mut FakeMachine) -> T) -> Option<T> {
    MACHINE.with_borrow_mut(|machine| machine.as_mut().map(act))
}

pub fn enable(now: Now) {
    MACHINE.set(Some(FakeMachine { now, ..FakeMachine::default() }));
}

pub fn now() -> Option<Now> {
    with(|machine| machine.now)
}

pub fn set_now(now: Now) {
    with(|machine| machine.now = now);
}

/// Makes `fault` happen after `after_changes` more changes. Of a write that it tears, `torn_share` gets through.
pub fn schedule_fault(after_changes: u32, torn_share: f64, fault: DiskFault) {
    with(|machine| machine.scheduled = Some((after_changes, torn_share, fault)));
}

/// Makes the disk reliable again. Returns whether the process had crashed.
pub fn clear_faults() -> bool {
    let reset = |machine: &mut FakeMachine| {
        machine.scheduled = None;
        machine.failures_left = 0;
        std::mem::take(&mut machine.has_crashed)
    };
    with(reset) == Some(true)
}

/// Simulates a power cut. Each file keeps `share` of its unsynced bytes.
pub fn cut_power(mut share: impl FnMut() -> f64) {
    for (file, synced_length) in with(|machine| std::mem::take(&mut machine.unsynced)).unwrap_or_default() {
        let unsynced_bytes = file.metadata().unwrap().len().saturating_sub(synced_length);
        if unsynced_bytes > 0 {
            file.set_len(synced_length + (unsynced_bytes as f64 * share()) as u64).unwrap();
        }
    }
}

/// Counts one change to the disk, and triggers the scheduled fault if it is due. `Err` has the share of the change that
/// gets through before it fails.
fn count_change() -> Result<(), f64> {
    let due = with(|machine| match &mut machine.scheduled {
        Some((0, ..)) => machine.scheduled.take(),
        Some((left, ..)) => {
            *left -= 1;
            None
        }
        None => None,
    });
    let (mut share, mut fault) = (0.0, None);
    match due.flatten() {
        Some((_, _, DiskFault::Meanwhile(act))) => act(),
        Some((_, torn_share, failure)) => (share, fault) = (torn_share, Some(failure)),
        None => {}
    }
    let fails = with(|machine| {
        match fault {
            Some(DiskFault::Crash) => machine.has_crashed = true,
            Some(DiskFault::Failures(count)) => machine.failures_left = count,
            Some(DiskFault::Meanwhile(_)) | None => {}
        }
        let fails = machine.has_crashed || machine.failures_left > 0;
        machine.failures_left = machine.failures_left.saturating_sub(1);
        fails
    });
    if fails == Some(true) { Err(share) } else { Ok(()) }
}

pub fn before_change() -> io::Result<()> {
    count_change().map_err(|_| ErrorKind::StorageFull.into())
}

pub fn before_write(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    with(|machine| {
        let written = file.metadata().unwrap();
        machine.unsynced.retain(|(other, _)| other.metadata().unwrap().nlink() > 0);
        match machine.unsynced.iter_mut().find(|(other, _)| is_same_file(&other.metadata().unwrap(), &written)) {
            Some((_, synced_length)) => *synced_length = written.len().min(*synced_length),
            None => machine.unsynced.push((file.try_clone().unwrap(), written.len())),
        }
    });
    let Err(share) = count_change() else { return Ok(()) };
    file.write_all(&bytes[..(bytes.len() as f64 * share) as usize])?;
    Err(ErrorKind::StorageFull.into())
}

/// Fakes a sync. Returns `None` outside a simulation.
pub fn sync(file: &File) -> Option<io::Result<()>> {
    now()?;
    let synced = file.metadata().unwrap();
    let forget = |machine: &mut FakeMachine| {
        machine.unsynced.retain(|(other, _)| !is_same_file(&other.metadata().unwrap(), &synced));
    };
    Some(before_change().map(|()| with(forget).unwrap_or(())))
}
