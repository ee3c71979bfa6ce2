//! Finds another program, and runs it to its end within a time limit.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, access};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::model::text::{excerpt, span};
use crate::store::log_command;

const MAX_POLL: Duration = Duration::from_millis(50);
/// Room for a list of ten thousand pods.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;
/// How much of the end of stderr an error quotes.
const QUOTED_BYTES: usize = 400;

/// Runs a command and returns its stdout. Any exit code but 0 is an error, which quotes the end of its stderr.
pub fn run(command: &mut Command, input: &[u8], limit: Duration) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    run_as(&name, command, input, limit)
}

/// Like `run`, but errors call the program `name`.
pub fn run_as(name: &str, command: &mut Command, input: &[u8], limit: Duration) -> Result<String> {
    let Output { status, stdout, stderr } = output(name, command, input, limit)?;
    ensure!(status.success(), failure(name, status, &String::from_utf8_lossy(&stderr)));
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

/// Like `run_as`, but any exit code is accepted. Fails only if the program cannot start, or does not end in time.
pub fn output(name: &str, command: &mut Command, input: &[u8], limit: Duration) -> Result<Output> {
    // Files, unlike pipes, never fill up and are not held open by what the program leaves behind.
    let (mut stdin, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;
    let (began, mut poll) = (Instant::now(), Duration::from_millis(1));
    loop {
        match child.try_wait()? {
            Some(status) => {
                log_command(command, began, status);
                return Ok(Output { status, stdout: read_all(stdout)?, stderr: read_all(stderr)? });
            }
            None if began.elapsed() < limit => std::thread::sleep(poll),
            None => break,
        }
        poll = (poll * 2).min(MAX_POLL);
    }
    kill_process_group(Pid::from_child(&child), Signal::KILL)?;
    child.wait()?;
    log_command(command, began, "killed");
    bail!("{name} did not finish within {}", span(limit))
}

pub fn failure(name: &str, status: ExitStatus, stderr: &str) -> String {
    let how = status.code().map_or("was ended by a signal".into(), |code| format!("exited with {code}"));
    let message = excerpt(crate::model::text::last_bytes(stderr, QUOTED_BYTES), QUOTED_BYTES);
    if message.is_empty() { format!("{name} {how}") } else { format!("{name} {how}: {message}") }
}

fn read_all(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The executable file that `name` stands for in the absolute folders of `search_path`.
pub fn find(name: impl AsRef<Path>, search_path: &OsStr) -> Option<PathBuf> {
    let candidates = std::env::split_paths(search_path).map(|folder| folder.join(&name));
    candidates.filter(|file| file.is_absolute()).find(|file| file.is_file() && access(file, Access::EXEC_OK).is_ok())
}

/// The program that a shell command starts with, unless only running the shell could tell.
pub fn first_in(command: &str) -> Option<String> {
    let word = shlex::Shlex::new(command).find(|word| !word.contains('='))?;
    let name = word.split([';', '|', '&']).next()?;
    let is_plain = |c: char| c.is_alphanumeric() || "/._+- ".contains(c);
    // In `N=$(wc -l log)`, the first word with no `=` is `-l`, which is not a program.
    let has_substitution = command.split(name).next()?.contains(['(', '`']);
    (!name.is_empty() && name.chars().all(is_plain) && !has_substitution).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_hangs_is_ended_at_the_limit() {
        let error = run(Command::new("sleep").arg("3600"), b"", Duration::from_millis(100)).unwrap_err();
        assert_eq!(error.to_string(), "sleep did not finish within 0.1s");
    }

    #[test]
    fn the_first_program_is_named_only_when_it_is_certain() {
        assert_eq!(first_in("CI=1 npm test").unwrap(), "npm");
        assert_eq!(first_in("'./my agent' \"$AOS_TASK_PROMPT\"").unwrap(), "./my agent");
        assert_eq!(first_in("# build\nmake; make install").unwrap(), "make");
        for command in ["$AGENT go", "~/bin/agent", "(cd web && make)", "N=$(wc -l log); echo $N", ">out date"] {
            assert_eq!(first_in(command), None, "{command}");
        }
    }
}
