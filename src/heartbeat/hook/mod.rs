//! Handles one of Claude Code's hook events: applies the policy of the enclosing job, and records the event for the monitor.

mod policy;

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use self::policy::{HookDecision, HookPolicy};
use crate::host::presence;
use crate::job::own_binary;
use crate::monitor::{self, Event, Payload, Record};

/// The name of the command.
pub const NAME: &str = "hook";
/// The flag that makes `aos hook` send the monitor's notifications, and read no event.
pub const SEND_NOTICES: &str = "--send-notices";
const MAX_PAYLOAD_BYTES: u64 = 128 << 20;

/// Reads the event from stdin and writes any decision to stdout. A failure is silent, and gives `None`.
pub fn handle_event() -> Option<()> {
    let mut bytes = Vec::with_capacity(8 << 10);
    io::stdin().take(MAX_PAYLOAD_BYTES).read_to_end(&mut bytes).ok()?;
    if bytes.len() as u64 == MAX_PAYLOAD_BYTES {
        // An event this large is ignored, but it is read to the end so that Claude Code does not get a broken pipe.
        return io::copy(&mut io::stdin(), &mut io::sink()).ok().map(drop);
    }
    let json = String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned());
    let payload = Payload::parse(&json)?;
    let policy = HookPolicy::of_this_job();
    // The decision comes first, so that it applies even if recording fails.
    let decision = policy.as_ref().map(|policy| policy.decide(&payload)).unwrap_or_default();
    if let Some(output) = decision.to_json() {
        let _ = writeln!(io::stdout(), "{output}");
    }
    record(&payload, policy.as_ref(), &decision)
}

fn record(payload: &Payload, policy: Option<&HookPolicy>, decision: &HookDecision) -> Option<()> {
    let variable = |name: &str| std::env::var(name).ok();
    let project = policy.map(HookPolicy::project).or_else(|| variable("CLAUDE_PROJECT_DIR"));
    let mut record = Record::of(payload, project, SystemTime::now().into())?;
    record.attempt = policy.map(HookPolicy::attempt);
    if decision.denial.is_some() {
        record.label = Some(Record::DENIED.into());
    }
    if matches!(record.event, Event::SessionStart | Event::UserPromptSubmit) {
        record.process = variable("CLAUDE_PID").and_then(|pid| presence::stamp(pid.parse().ok()?));
    }
    monitor::append(&record).ok()?;
    // `claude -p` exits without waiting for its `StopFailure` hook, which may be ended before it gets here. It does wait
    // for `SessionEnd`, so that event sends what is still due.
    if matches!(record.event, Event::Notification | Event::StopFailure | Event::SessionEnd) && policy.is_none() {
        // The notifier inherits none of our pipes, so the session does not wait for it.
        let mut notifier = Command::new(own_binary().ok()?);
        notifier.arg0("aos").args([NAME, SEND_NOTICES]).process_group(0);
        notifier.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
    }
    Some(())
}
