//! `aos hook`. It runs around every tool call of a session, so it does little, and no fault of its own shows.

use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::Result;

use super::hook_policy::{HookDecision, HookPolicy};
use crate::cli::Exit;
use crate::host::{alerts, presence};
use crate::job::own_binary;
use crate::monitor::{self, Event, Monitor, Payload, Record};

const NAME: &str = "hook";
const SEND_NOTICES: &str = "--send-notices";
const MAX_PAYLOAD_BYTES: u64 = 128 << 20;

/// For Claude Code: record one hook event from stdin, and inside an attempt guard its scope and stop a loop
#[derive(clap::Args)]
#[command(
    after_help = "It always exits with 0. `aos integrate claude` registers it, and `aos sessions` shows what it \
    has recorded.\n\nExample:\n  aos hook <event.json"
)]
pub struct Args {}

/// To Claude Code, the exit code of a usage error means "deny". So no argument but a call for help goes to the parser.
pub fn is_called() -> bool {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().is_some_and(|first| first == NAME) && !arguments.any(|word| word == "-h" || word == "--help")
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        if std::env::args_os().nth(2).is_some_and(|word| word == SEND_NOTICES) {
            return alerts::send_due(&mut Monitor::default()).map(|()| Exit::Fine);
        }
        if io::stdin().is_terminal() {
            return crate::cli::page::say(
                "Claude Code runs this, with an event on stdin. `aos integrate claude` sets that up.",
            );
        }
        std::panic::set_hook(Box::new(|_| {}));
        let _ = std::panic::catch_unwind(take_event);
        Ok(Exit::Fine)
    }
}

fn take_event() -> Option<()> {
    let mut bytes = Vec::with_capacity(8 << 10);
    io::stdin().take(MAX_PAYLOAD_BYTES).read_to_end(&mut bytes).ok()?;
    if bytes.len() as u64 == MAX_PAYLOAD_BYTES {
        // The writer must not meet a closed pipe.
        return io::copy(&mut io::stdin(), &mut io::sink()).ok().map(drop);
    }
    let json = String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned());
    let (payload, policy) = (Payload::parse(&json)?, HookPolicy::of_this_job());
    // First, so that it holds whatever becomes of the record.
    let verdict = policy.as_ref().map(|policy| policy.judge(&payload)).unwrap_or_default();
    verdict.answer().map(|answer| writeln!(io::stdout(), "{answer}"));
    record(&payload, policy.as_ref(), &verdict)
}

fn record(payload: &Payload, policy: Option<&HookPolicy>, verdict: &HookDecision) -> Option<()> {
    let variable = |name: &str| std::env::var(name).ok();
    let project = policy.map(HookPolicy::project).or_else(|| variable("CLAUDE_PROJECT_DIR"));
    let mut record = Record::of(payload, project, SystemTime::now().into())?;
    record.attempt = policy.map(HookPolicy::attempt);
    if verdict.denial.is_some() {
        record.label = Some(Record::DENIED.into());
    }
    if matches!(record.event, Event::SessionStart | Event::UserPromptSubmit) {
        record.process = variable("CLAUDE_PID").and_then(|pid| presence::stamp(pid.parse().ok()?));
    }
    monitor::append(&record).ok()?;
    if matches!(record.event, Event::Notification | Event::StopFailure) && policy.is_none() {
        // It holds none of our pipes, so the session does not wait for it.
        let mut courier = Command::new(own_binary().ok()?);
        courier.arg0("aos").args([NAME, SEND_NOTICES]).process_group(0);
        courier.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
    }
    Some(())
}
