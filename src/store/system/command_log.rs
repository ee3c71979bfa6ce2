//! Logs the other programs that aos runs.

use std::fmt::Display;
use std::process::Command;
use std::time::Instant;

/// Logs a command that has ended, with how long it took. Its environment and its input are left out, since they carry secrets.
pub fn log_command(command: &Command, started: Instant, result: impl Display) {
    tracing::debug!("ran `{}` in {} ms: {result}", command_line(command), started.elapsed().as_millis());
}

/// The words are not quoted, because an escaped secret would not be recognised and masked.
fn command_line(command: &Command) -> String {
    let mut words = vec![command.get_program().to_string_lossy()];
    let mut arguments = command.get_args().peekable();
    // Every git command starts with the same dozen settings, which would bury what it does.
    if command.get_program() == "git" {
        arguments.next_if(|argument| *argument == "--no-optional-locks");
        while arguments.next_if(|argument| *argument == "-c").is_some() {
            arguments.next();
        }
    }
    words.extend(arguments.map(|argument| argument.to_string_lossy()));
    words.join(" ")
}
