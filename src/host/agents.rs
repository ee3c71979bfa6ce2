//! Finds out which agent CLIs this machine has, and whether they are logged in, for `aos init` and `aos doctor`. This
//! costs no tokens.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::program;
use crate::model::Runtime;
use crate::model::text::excerpt;
use crate::runtime::{self, Login};

const TIMEOUT: Duration = Duration::from_secs(60);

/// An agent CLI that ran.
pub struct Installed {
    pub version: String,
    pub login: Login,
}

/// Probes the CLIs in parallel, since some take seconds to start.
pub fn probe(runtimes: &[Runtime]) -> Vec<(Runtime, Result<Installed>)> {
    std::thread::scope(|scope| {
        let probes: Vec<_> = runtimes.iter().map(|runtime| scope.spawn(|| (*runtime, probe_one(*runtime)))).collect();
        probes.into_iter().filter_map(|probe| probe.join().ok()).collect()
    })
}

fn probe_one(runtime: Runtime) -> Result<Installed> {
    let adapter = runtime::adapter(runtime);
    let run_cli = |arguments: &[&str]| {
        let mut command = Command::new(runtime.to_string());
        for name in runtime::NESTING_VARIABLES {
            command.env_remove(name);
        }
        program::run(command.args(arguments), b"", TIMEOUT)
    };
    let printed = run_cli(&["--version"])?;
    // The output is a line such as `codex-cli 0.46.0`.
    let number = printed.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let login_probe = adapter.info().login_probe;
    let answer = if login_probe.is_empty() { None } else { run_cli(login_probe).ok() };
    Ok(Installed { version: excerpt(number.unwrap_or(&printed), 40), login: adapter.login(answer.as_deref()) })
}
