//! A command on a real pseudo-terminal, with the test at the keyboard.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use rustix::io::{FdFlags, fcntl_setfd};

use super::{Project, eventually, wait_until};

pub const COLUMNS: usize = 80;

pub struct Terminal {
    child: Child,
    keyboard: File,
    received: Arc<Mutex<Vec<u8>>>,
}

impl Project {
    pub fn start_on_terminal(&self, arguments: &[&str]) -> Terminal {
        Terminal::start(self.command(arguments))
    }
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let (mut master, mut slave) = (0, 0);
        let mut size = libc::winsize { ws_row: 24, ws_col: COLUMNS as u16, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are valid or null, and on success both descriptors are new and ours.
        let [master, slave] = unsafe {
            assert_eq!(
                libc::openpty(&mut master, &mut slave, std::ptr::null_mut(), std::ptr::null_mut(), &raw mut size),
                0
            );
            [master, slave].map(|fd| OwnedFd::from_raw_fd(fd))
        };
        [&master, &slave].iter().for_each(|fd| fcntl_setfd(fd, FdFlags::CLOEXEC).unwrap());
        command.env("TERM", "xterm").stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: both calls are plain system calls, which is all that may run between fork and exec.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(std::os::fd::BorrowedFd::borrow_raw(0))?)
            });
        }
        let (keyboard, received) = (File::from(master), Arc::new(Mutex::new(Vec::new())));
        let (mut screen, kept) = (keyboard.try_clone().unwrap(), Arc::clone(&received));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                kept.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { child: command.spawn().unwrap(), keyboard, received }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Everything that the command sent, escapes included.
    pub fn received(&self) -> String {
        String::from_utf8_lossy(&self.received.lock().unwrap()).into_owned()
    }

    /// What a person sees now: without colours, and without the rows that were erased to be drawn again.
    pub fn screen(&self) -> String {
        let mut rows: Vec<String> = Vec::new();
        let received = self.received();
        let mut drawings = received.split("A\x1b[J").peekable();
        while let Some(drawing) = drawings.next() {
            let moved_up = drawing.rsplit_once("\r\x1b[").filter(|_| drawings.peek().is_some());
            let (text, erased) = moved_up.map_or((drawing, 0), |(text, up)| (text, up.parse().unwrap()));
            rows.extend(anstream::adapter::strip_str(text).to_string().lines().map(str::to_owned));
            rows.truncate(rows.len() - erased);
        }
        rows.join("\n")
    }

    #[track_caller]
    pub fn await_text(&mut self, text: &str) -> &mut Self {
        wait_until(&format!("the terminal shows {text:?}"), || self.screen().contains(text));
        self
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<std::process::ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn exits(&mut self, code: i32) -> &mut Self {
        assert_eq!(eventually("the command exits", || self.status()).code(), Some(code));
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("The terminal showed:\n{}", self.screen());
        }
    }
}
