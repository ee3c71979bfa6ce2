//! What we tell systemd when it runs us: that we are ready, how things stand, and that the loop still turns.
//! Anywhere else, all of this does nothing.

use std::env;
use std::ffi::OsString;
use std::io;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::OnceLock;
use std::time::Duration;

/// What a service manager says to its own child. A job that inherited these would take itself for the service.
const MANAGER_VARIABLES: [&str; 10] = [
    "NOTIFY_SOCKET",
    "WATCHDOG_USEC",
    "WATCHDOG_PID",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "MANAGERPID",
    "SYSTEMD_EXEC_PID",
    "MEMORY_PRESSURE_WATCH",
    "MEMORY_PRESSURE_WRITE",
    "XPC_SERVICE_NAME",
];
const FEEDS_PER_TIMEOUT: u32 = 4;

struct Link {
    socket: UnixDatagram,
    address: SocketAddr,
    feeding_period: Option<Duration>,
}

static LINK: OnceLock<Link> = OnceLock::new();

/// Takes the service manager's variables out of the environment, so that nothing we start inherits them.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn take_from_environment() {
    if let Some(Ok(link)) = env::var_os("NOTIFY_SOCKET").map(Link::to) {
        let _ = LINK.set(link);
    }
    for name in MANAGER_VARIABLES {
        // SAFETY: the caller promises that nobody else reads the environment.
        unsafe { env::remove_var(name) };
    }
}

impl Link {
    fn to(name: OsString) -> io::Result<Self> {
        let number = |name: &str| env::var(name).ok()?.parse::<u64>().ok();
        let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
        let timeout = number("WATCHDOG_USEC").filter(|micros| is_ours && *micros > 0).map(Duration::from_micros);
        let address = match name.as_encoded_bytes() {
            #[cfg(target_os = "linux")]
            [b'@', rest @ ..] => <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(rest)?,
            _ => SocketAddr::from_pathname(&name)?,
        };
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, address, feeding_period: timeout.map(|timeout| timeout / FEEDS_PER_TIMEOUT) })
    }
}

/// A manager that does not hear us restarts us, so a failure here needs no handling.
fn tell(message: &str) {
    if let Some(link) = LINK.get() {
        let _ = link.socket.send_to_addr(message.as_bytes(), &link.address);
    }
}

/// `status` is the line that `systemctl status` shows.
pub fn ready(status: &str) {
    tell(&format!("READY=1\nSTATUS={}", crate::model::text::printable(&crate::model::text::excerpt(status, 200))));
}

/// Feeds the watchdog, if there is one, and returns how soon it must be fed again.
/// Only the loop's own thread may call it: fed from any other, a wedged loop would look well.
pub fn feed() -> Option<Duration> {
    LINK.get()?.feeding_period.inspect(|_| tell("WATCHDOG=1"))
}
