//! The part of `aos doctor` that checks that worktrees and the sandbox will work here.

use super::findings::{Findings, Level};
use crate::job;
use crate::model::{Config, GoalId, Workspace};
use crate::store::Root;
use crate::workspace::{self, Worktrees};

pub fn check(findings: &mut Findings, root: &Root, config: &Config) {
    let settings = &config.isolation;
    if settings.workspace == Workspace::Worktree {
        let worktrees = workspace::check_git(root.workdir())
            .and_then(|()| Worktrees::of(root, &GoalId::default(), settings, /* marker_variables */ Vec::new()));
        match worktrees.and_then(|worktrees| worktrees.check_usable().map(|()| worktrees.storage_folder)) {
            Ok(folder) => findings.ok("worktrees", format!("they go in {}", folder.display())),
            Err(error) => {
                findings.error(Level::Problem, "worktrees", &error, "fix that, or set `workspace` to \"shared\"")
            }
        }
    }
    match settings.sandbox.as_ref().map(|sandbox| job::probe_sandbox(sandbox.network)) {
        Some(Ok(())) => findings.ok("sandbox", "it starts"),
        Some(Err(error)) => findings.error(Level::Problem, "sandbox", &error, "set `sandbox` to false"),
        None => {}
    }
}
