//! Reads the machine's clocks.

use std::sync::OnceLock;
use std::time::SystemTime;

use crate::model::{Digest, Moment, Now};

/// The calendar time, and the time that the machine has been awake since it booted.
pub fn now() -> Now {
    #[cfg(test)]
    if let Some(now) = super::fake::now() {
        return now;
    }
    Now { wall: SystemTime::now().into(), awake: Moment { boot: boot(), awake_ms: awake_ms() } }
}

/// A number that identifies this boot of this machine. It is never zero.
pub fn boot() -> u32 {
    static BOOT: OnceLock<u32> = OnceLock::new();
    *BOOT.get_or_init(|| u32::from_str_radix(&Digest::of(boot_id()).short()[..8], 16).unwrap_or(1).max(1))
}

#[cfg(target_os = "linux")]
fn boot_id() -> Vec<u8> {
    std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

/// On Linux the monotonic clock stands still during suspend.
#[cfg(target_os = "linux")]
fn awake_ms() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

#[cfg(target_os = "macos")]
fn boot_id() -> Vec<u8> {
    let mut uuid = [0_u8; 64];
    let mut length = uuid.len();
    // SAFETY: the name ends in NUL, `length` is the buffer's size, and nothing is being set.
    unsafe {
        libc::sysctlbyname(
            c"kern.bootsessionuuid".as_ptr(),
            uuid.as_mut_ptr().cast(),
            &mut length,
            std::ptr::null_mut(),
            0,
        );
    }
    uuid.to_vec()
}

/// On macOS the monotonic clock keeps running during sleep, but `CLOCK_UPTIME_RAW` does not.
#[cfg(target_os = "macos")]
fn awake_ms() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_UPTIME_RAW, &mut time) };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}
