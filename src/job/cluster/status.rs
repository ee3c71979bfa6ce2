//! Reads the JSON status of a pod or a Job: whether our container is waiting, running or over, and what the cluster has
//! done to it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ClusterError;
use super::manifest::CONTAINER;
use crate::model::ClusterFault;

/// Stands for the exit code of a pod that failed before its container gave one.
pub const NO_EXIT_CODE: i32 = -1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pod {
    pub name: String,
    pub node: Option<String>,
    #[serde(rename = "stage")]
    pub container: ContainerState,
    /// Why the cluster is ending the pod, or has ended it.
    pub disruption: Option<ClusterError>,
}

/// The state of our container in the pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ContainerState {
    /// The pod has not started. The error is the one to report if that lasts too long.
    Waiting(ClusterError),
    /// A pod stops being ready when its node stops answering.
    Running { is_ready: bool },
    /// `message` is the container's termination message.
    Over { code: i32, reason: String, message: String },
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The entry of `status.conditions` with this type and status.
fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).find(|condition| condition["type"] == kind && condition["status"] == status)
}

fn reason_and_message(state: &Value) -> String {
    let parts = [text(&state["reason"]), text(&state["message"])];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

impl Pod {
    pub fn read(pod: &Value) -> Self {
        let (container, node) = (container_state(pod), pod["spec"]["nodeName"].as_str().map(String::from));
        let disruption = disruption(pod, node.as_deref().unwrap_or("its node"));
        Self { name: text(&pod["metadata"]["name"]).into(), node, container, disruption }
    }
}

fn container_state(pod: &Value) -> ContainerState {
    let status = &pod["status"];
    let ours = items(&status["containerStatuses"]).find(|container| container["name"] == CONTAINER);
    let state = ours.map_or(&Value::Null, |container| &container["state"]);
    let over = |code, ended: &Value| ContainerState::Over {
        code,
        reason: text(&ended["reason"]).into(),
        message: text(&ended["message"]).into(),
    };
    if let Some(code) = state["terminated"]["exitCode"].as_i64() {
        return over(code as i32, &state["terminated"]);
    } else if status["phase"] == "Failed" {
        return over(NO_EXIT_CODE, status);
    } else if state["running"].is_object() {
        // The kubelet gives a reason when it reports a pod as not ready. With no reason, the node is not answering.
        return ContainerState::Running {
            is_ready: condition(pod, "Ready", "False").is_none_or(|why| why["reason"].is_string()),
        };
    }
    let all = items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    let start_error = all.map(|container| &container["state"]["waiting"]).find_map(|waiting| {
        let fault = match text(&waiting["reason"]) {
            reason if reason.contains("Image") || reason == "RegistryUnavailable" => ClusterFault::Image,
            "CreateContainerConfigError" if names_a_secret(text(&waiting["message"])) => ClusterFault::Secret,
            "CreateContainerConfigError" | "CreateContainerError" => ClusterFault::Refused,
            _ => return None,
        };
        Some(ClusterError::new(fault, reason_and_message(waiting)))
    });
    let unplaced = condition(pod, "PodScheduled", "False").map(|why| text(&why["message"]));
    ContainerState::Waiting(
        start_error.unwrap_or_else(|| ClusterError::new(ClusterFault::Unplaced, unplaced.unwrap_or_default())),
    )
}

fn names_a_secret(message: &str) -> bool {
    message.contains("secret \"") || message.contains(" in Secret ")
}

/// Classifies a warning about a pod that has not started, or about a Job that has no pod.
pub fn classify_warning(warning: &str) -> ClusterError {
    let fault = match warning {
        _ if names_a_secret(warning) => ClusterFault::Secret,
        _ if warning.contains("is forbidden") && !warning.contains("exceeded quota") => ClusterFault::Refused,
        _ => ClusterFault::Unplaced,
    };
    ClusterError::new(fault, warning)
}

fn disruption(pod: &Value, node: &str) -> Option<ClusterError> {
    let (status, is_deleted) = (&pod["status"], pod["metadata"]["deletionTimestamp"].is_string());
    // The condition alone only announces a disruption, which may still be cancelled.
    let has_taken_effect = is_deleted || status["phase"] == "Failed";
    let announced = if has_taken_effect { condition(pod, "DisruptionTarget", "True") } else { None };
    match announced {
        Some(why) if ["DeletionByTaintManager", "DeletionByPodGC"].contains(&text(&why["reason"])) => Some(
            ClusterError::new(ClusterFault::NodeLost, format!("{node} stopped answering, or was taken out of service")),
        ),
        Some(why) => Some(ClusterError::new(ClusterFault::Evicted, text(&why["message"]))),
        None if status["reason"] == "Evicted" => {
            Some(ClusterError::new(ClusterFault::Evicted, text(&status["message"])))
        }
        None => is_deleted.then(|| ClusterError::new(ClusterFault::Deleted, "its pod was deleted")),
    }
}

/// Why an existing Job no longer has a pod. `None` if it has not had one yet.
pub fn why_pod_is_gone(job: &Value) -> Option<ClusterError> {
    let failed = condition(job, "Failed", "True").or(condition(job, "FailureTarget", "True"));
    match failed.or(condition(job, "Complete", "True"))? {
        why if why["reason"] == "PodFailurePolicy" => {
            Some(ClusterError::new(ClusterFault::Evicted, "the cluster removed its pod, or its node left"))
        }
        _ => Some(ClusterError::new(ClusterFault::Deleted, "its pod was deleted")),
    }
}
