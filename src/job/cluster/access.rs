//! Checks whether jobs could run in the cluster. `aos doctor` calls it, and it changes nothing.

use anyhow::{Result, anyhow, ensure};

use super::kubectl::Kubectl;
use super::manifest::{self, ManifestInput};
use crate::model::{ClusterFault, Kubernetes};
use crate::store::{Root, hinted, registry};
use crate::workspace::Transit;

/// The arguments of `kubectl auth can-i` for each permission that `kubernetes/rbac.yaml` grants.
const PERMISSIONS: [&[&str]; 8] = [
    &["create", "jobs.batch"],
    &["get", "jobs.batch"],
    &["delete", "jobs.batch"],
    &["list", "pods"],
    &["get", "pods"],
    &["patch", "pods"],
    &["get", "pods", "--subresource=log"],
    &["list", "events"],
];

/// Whether the cluster accepts our Jobs, and whether the git remote that carries their work can be used.
pub struct AccessReport {
    pub cluster: Result<()>,
    pub remote: Result<()>,
}

pub fn check_access(root: &Root, cluster: &Kubernetes) -> AccessReport {
    let remote =
        Transit::through(&cluster.remote, root, &registry::id_of(root), Vec::new()).and_then(|transit| transit.probe());
    AccessReport { cluster: check_cluster(cluster), remote }
}

/// Checks that the API server answers, that we have each permission, and that a dry run of our Job is accepted.
fn check_cluster(cluster: &Kubernetes) -> Result<()> {
    let kubectl = Kubectl::new(cluster, Vec::new());
    kubectl.run(&["get", "--raw=/version"], b"").map_err(|error| match error.fault {
        ClusterFault::Refused => anyhow!(error.reason),
        _ => anyhow!("the API server is out of reach: {}", error.reason),
    })?;
    let mut denied = Vec::new();
    for permission in PERMISSIONS {
        if kubectl.run(&[&["auth", "can-i"], permission].concat(), b"").is_err() {
            denied.push(permission.join(" ").replace(" --subresource=", "/"));
        }
    }
    ensure!(
        denied.is_empty(),
        hinted(
            format!("in the namespace {}, you may not {}", cluster.namespace, denied.join(", ")),
            "an administrator can grant that with kubernetes/rbac.yaml from aos's source"
        )
    );
    let input =
        ManifestInput { name: "aos-doctor", project: "doctor", arguments: [""; 5], budget: "", timeout_s: 60.0 };
    let dry_run = kubectl
        .run(&["create", "--dry-run=server", "--filename=-"], manifest::job(cluster, &input).to_string().as_bytes());
    dry_run.map(drop).map_err(|error| {
        hinted(format!("the cluster refuses our Job: {}", error.reason), "fix `resources` or `pod_template`")
    })
}
