//! The stated bounds on input. `docs/files.md` lists them for users.

/// A state file, a config or a plan.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// One line of the log.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// One text field, or one value that aos keeps without interpreting it.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
/// A command is one argument of `sh -c`, which Linux caps at 128 KiB.
pub const MAX_COMMAND_BYTES: usize = 64 << 10;
pub const MAX_ID_BYTES: usize = 200;
pub const MAX_TASKS: usize = 200_000;
/// Half of the JSON parser's own limit, so that a value still parses once an event wraps it.
pub const MAX_NESTING: usize = 64;
/// Ten years: any time that we add to a clock stays far from overflow.
pub const MAX_SECONDS: f64 = 315_360_000.0;
pub const MAX_USD: f64 = 1e9;
