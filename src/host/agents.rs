//! Which agent CLIs this machine has. Asking them spends nothing.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::program;
use crate::model::Runtime;
use crate::model::text::excerpt;
use crate::runtime::{self, Login};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Installed {
    pub version: String,
    pub login: Login,
}

/// Side by side, since some take seconds to start.
pub fn probe(runtimes: &[Runtime]) -> Vec<(Runtime, Result<Installed>)> {
    std::thread::scope(|scope| {
        let probes: Vec<_> = runtimes.iter().map(|runtime| scope.spawn(|| (*runtime, probe_one(*runtime)))).collect();
        probes.into_iter().filter_map(|probe| probe.join().ok()).collect()
    })
}

fn probe_one(runtime: Runtime) -> Result<Installed> {
    let adapter = runtime::adapter(runtime);
    let ask = |arguments: &[&str]| {
        let mut command = Command::new(runtime.to_string());
        runtime::NESTING_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        program::run(command.args(arguments), b"", PATIENCE)
    };
    let printed = ask(&["--version"])?;
    let number = printed.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let answer = Some(adapter.traits().login_probe).filter(|probe| !probe.is_empty()).and_then(|probe| ask(probe).ok());
    Ok(Installed { version: excerpt(number.unwrap_or(&printed), 40), login: adapter.login(answer.as_deref()) })
}
