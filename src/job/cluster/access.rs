//! Checks whether jobs could run in the cluster, for `aos doctor`. It changes nothing.

use anyhow::{Result, anyhow, ensure};

use super::kubectl::Kubectl;
use super::manifest::{self, ManifestInput};
use crate::model::{ClusterFault, Kubernetes};
use crate::store::{Root, hinted, registry};
use crate::workspace::Transit;

/// All that `kubernetes/rbac.yaml` grants.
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
pub struct Access {
    pub cluster: Result<()>,
    pub remote: Result<()>,
}

pub fn check_access(root: &Root, cluster: &Kubernetes) -> Access {
    let remote =
        Transit::through(&cluster.remote, root, &registry::id_of(root), Vec::new()).and_then(|transit| transit.probe());
    Access { cluster: check_cluster(cluster), remote }
}

fn check_cluster(cluster: &Kubernetes) -> Result<()> {
    let kubectl = Kubectl::new(cluster, Vec::new());
    kubectl.run(&["get", "--raw=/version"], b"").map_err(|error| match error.fault {
        ClusterFault::Refused => anyhow!(error.reason),
        _ => anyhow!("the API server is out of reach: {}", error.reason),
    })?;
    let is_denied = |permission: &&[&str]| kubectl.run(&[&["auth", "can-i"], *permission].concat(), b"").is_err();
    let denied: Vec<String> = PERMISSIONS
        .into_iter()
        .filter(is_denied)
        .map(|permission| permission.join(" ").replace(" --subresource=", "/"))
        .collect();
    ensure!(
        denied.is_empty(),
        hinted(
            format!("in the namespace {}, you may not {}", cluster.namespace, denied.join(", ")),
            "an administrator can grant that with kubernetes/rbac.yaml from aos's source"
        )
    );
    let input =
        ManifestInput { name: "aos-doctor", project: "doctor", arguments: [""; 5], budget: "", timeout_s: 60.0 };
    let tried = kubectl
        .run(&["create", "--dry-run=server", "--filename=-"], manifest::job(cluster, &input).to_string().as_bytes());
    tried.map(drop).map_err(|error| {
        hinted(format!("the cluster refuses our Job: {}", error.reason), "fix `resources` or `pod_template`")
    })
}
