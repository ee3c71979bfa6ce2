//! Talks to the cluster by running `kubectl`, so that any login that works for the user also works for aos.

use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::ClusterError;
use crate::job::program;
use crate::model::{ClusterFault, Kubernetes};
use crate::workspace::MarkerVariables;

/// Longer than the request's own timeout, to leave time for a login plugin.
const TIME_LIMIT: Duration = Duration::from_secs(45);
/// Parts of kubectl's error messages that mean a retry will not help.
const REFUSALS: [&str; 9] = [
    "(Forbidden)",
    "(BadRequest)",
    "(Invalid)",
    "(NotFound)",
    " is invalid",
    "must be logged in",
    "provide credentials",
    "context was not found",
    "error: context \"",
];

#[derive(Clone)]
pub struct Kubectl {
    context: String,
    pub namespace: String,
    /// Set on each kubectl process, so that it can be found and ended if its supervisor dies.
    job_variables: MarkerVariables,
}

impl Kubectl {
    pub fn new(cluster: &Kubernetes, job_variables: MarkerVariables) -> Self {
        Self { context: cluster.context.clone(), namespace: cluster.namespace.clone(), job_variables }
    }

    /// A `kubectl` command with the context and namespace set.
    pub fn command(&self) -> Command {
        let mut kubectl = Command::new("kubectl");
        kubectl.args([format!("--context={}", self.context), format!("--namespace={}", self.namespace)]);
        // A person's preferences could make a deletion ask first.
        kubectl.env("KUBERC", "off").envs(self.job_variables.iter().cloned());
        kubectl
    }

    /// Runs kubectl and returns its stdout.
    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, ClusterError> {
        let output =
            program::output("kubectl", self.command().arg("--request-timeout=15s").args(arguments), input, TIME_LIMIT);
        match output {
            Ok(output) if output.status.success() => Ok(output.stdout),
            Ok(output) => Err(classify_error(&String::from_utf8_lossy(&output.stderr))),
            // kubectl itself could not be run, which a retry will not mend.
            Err(error) if error.is::<std::io::Error>() => Err(ClusterError::new(ClusterFault::Refused, error)),
            Err(error) => Err(ClusterError::new(ClusterFault::Unreachable, error)),
        }
    }

    /// `None` if there is no such Job.
    pub fn job(&self, name: &str) -> Result<Option<Value>, ClusterError> {
        let printed = self.run(&["get", "jobs.batch", name, "--ignore-not-found", "--output=json"], b"")?;
        Ok(serde_json::from_slice(&printed).ok())
    }

    /// Returns a list as the server sent it, which saves kubectl the time to decode it.
    pub fn list(&self, resource: &str, query: &str) -> Result<Vec<u8>, ClusterError> {
        self.run(&["get", &format!("--raw=/api/v1/namespaces/{}/{resource}?{query}", self.namespace)], b"")
    }

    /// The latest warning about a Job or a pod.
    pub fn warning_about(&self, name: &str) -> Option<String> {
        let printed = self.list("events", &format!("fieldSelector=type=Warning,involvedObject.name={name}")).ok()?;
        let events: Value = serde_json::from_slice(&printed).ok()?;
        Some(events["items"].as_array()?.last()?["message"].as_str()?.to_owned())
    }

    pub fn patch_pod(&self, name: &str, patch: &Value) -> Result<(), ClusterError> {
        self.run(&["patch", "pod", name, "--type=merge", &format!("--patch={patch}")], b"").map(drop)
    }
}

/// Classifies what kubectl printed on stderr.
pub fn classify_error(stderr: &str) -> ClusterError {
    // kubectl logs each failed try, with a timestamp, before it prints the final error:
    // `E0102 15:04:05.123456 4242 memcache.go:265] couldn't get current server API group list: …`
    let is_retry_log = |line: &&str| line.split(' ').nth(1).is_some_and(|time| time.matches(':').count() == 2);
    let message_lines: Vec<&str> = stderr.lines().filter(|line| !is_retry_log(line)).collect();
    let fault = match message_lines.join(" ") {
        message if message.contains("exceeded quota") => ClusterFault::Unplaced,
        message if REFUSALS.iter().any(|refusal| message.contains(refusal)) => ClusterFault::Refused,
        _ => ClusterFault::Unreachable,
    };
    ClusterError::new(fault, message_lines.join(" "))
}
