//! The part of `aos doctor` that checks that attempts can run in the Kubernetes cluster.

use super::findings::Findings;
use super::findings::Level::{Problem, Warning};
use crate::job::cluster::{self, AccessReport};
use crate::model::text::listed;
use crate::model::{Config, State};
use crate::store::Root;

const AREA: &str = "cluster";

pub fn check(findings: &mut Findings, root: &Root, state: Option<&State>, config: &Config) {
    let Some(settings) = &config.kubernetes else { return };
    let AccessReport { cluster, remote } = cluster::check_access(root, settings);
    match cluster {
        Ok(()) => {
            findings.ok(AREA, format!("{} takes our Jobs in the namespace {}", settings.context, settings.namespace))
        }
        Err(error) => findings.error(Problem, AREA, &error, "check `context`, and your login, with `kubectl`"),
    }
    match remote {
        Ok(()) => findings
            .ok(AREA, format!("this machine may push to {}; only a job can show that pods may", settings.remote)),
        Err(error) => findings.error(Problem, AREA, &error, "fix `remote`, or your login to it"),
    }
    let unknown: Vec<_> =
        settings.agents.iter().filter(|id| state.is_some_and(|state| !state.agents.contains_key(*id))).collect();
    if !unknown.is_empty() {
        findings.add(
            Warning,
            AREA,
            format!("the goal has no agent {}", listed(unknown)),
            "fix `agents` in `kubernetes`",
        );
    }
    if !config.isolation.copy.is_empty() {
        findings.add(
            Warning,
            AREA,
            "the files in `copy` stay on this machine",
            "give pods what they need of them in a Secret",
        );
    }
    if config.isolation.sandbox.as_ref().is_some_and(|sandbox| !sandbox.network) {
        findings.add(Warning, AREA, "`sandbox` does not keep a pod off the network", "use a NetworkPolicy for that");
    }
}
