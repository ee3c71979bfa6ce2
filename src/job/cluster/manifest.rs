//! Builds a job's Kubernetes manifest: our defaults, then the user's pod template, then the settings that aos requires.

use std::time::Duration;

use serde_json::{Value, json};

use crate::model::Kubernetes;

pub const CONTAINER: &str = "agent";
pub const PROJECT_LABEL: &str = "aos/project";
pub const JOB_LABEL: &str = "aos/job";
/// The annotation with the job's budget. Kubernetes keeps a copy up to date in the pod, as the file `/aos-terms/terms`.
/// "Terms" is the stored name for the budget, which pods that are already running rely on.
pub const BUDGET_ANNOTATION: &str = "aos/terms";
/// The default time that a pod gets to end its agent and push its work.
const DEFAULT_GRACE_S: u64 = 60;

/// What differs from one job's manifest to the next.
pub struct ManifestInput<'a> {
    /// The Job's name.
    pub name: &'a str,
    pub project: &'a str,
    /// The arguments of `pod/start.sh`: the remote, the job's refs, the bundle, git's hash format, and how long to
    /// retry.
    pub arguments: [&'a str; 5],
    /// The first value of `BUDGET_ANNOTATION`.
    pub budget: &'a str,
    pub timeout_s: f64,
}

/// How long a pod may take to end once it is told to.
pub fn grace(cluster: &Kubernetes) -> Duration {
    let chosen = cluster.pod_template.get("spec").and_then(|spec| spec["terminationGracePeriodSeconds"].as_u64());
    Duration::from_secs(chosen.unwrap_or(DEFAULT_GRACE_S).min(u32::MAX.into()))
}

/// The manifest of the Kubernetes Job.
pub fn job(cluster: &Kubernetes, input: &ManifestInput) -> Value {
    let labels = json!({"app.kubernetes.io/managed-by": "aos", PROJECT_LABEL: input.project, JOB_LABEL: input.name});
    let mut pod = json!({"spec": {
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": DEFAULT_GRACE_S,
        "containers": [{"name": CONTAINER}],
    }});
    merge(&mut pod, cluster.pod_template.clone().into());
    let budget =
        json!({"path": "terms", "fieldRef": {"fieldPath": format!("metadata.annotations['{BUDGET_ANNOTATION}']")}});
    let required = json!({
        "metadata": {"labels": labels, "annotations": {BUDGET_ANNOTATION: input.budget}},
        "spec": {
            "restartPolicy": "Never",
            // The script enforces the job's time limit. This longer one is for a script that hangs, and allows for the
            // pull and the push.
            "activeDeadlineSeconds": (input.timeout_s + 2.0 * cluster.start_timeout_s).ceil() as u64,
            "hostPID": false,
            "shareProcessNamespace": false,
            "volumes": [{"name": "aos", "emptyDir": {}}, {"name": "aos-terms", "downwardAPI": {"items": [budget]}}],
            "containers": [container(cluster, input)],
        },
    });
    merge(&mut pod, required);
    // This rule changes no outcome. It makes the Job record that its pod was disrupted, which we can still read once
    // the pod is gone.
    let on_disruption =
        json!({"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": input.name, "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "podFailurePolicy": {"rules": [on_disruption]},
            "template": pod,
        },
    })
}

fn container(cluster: &Kubernetes, input: &ManifestInput) -> Value {
    // Kubernetes expands `$(NAME)` in these, and reads `$$` as `$`.
    let script = ["/bin/sh", "-c", include_str!("pod/start.sh"), "aos"];
    let arguments: Vec<String> = script.iter().chain(&input.arguments).map(|word| word.replace('$', "$$")).collect();
    // Each Secret is passed a second time with a prefix, which tells `start.sh` which values to mask.
    let with_prefixed_copy =
        |name| [json!({"secretRef": {"name": name}}), json!({"secretRef": {"name": name}, "prefix": "AOS_SECRET_"})];
    let secrets: Vec<Value> = cluster.secrets.iter().flat_map(with_prefixed_copy).collect();
    json!({
        "name": CONTAINER,
        "image": cluster.image,
        "command": arguments,
        "envFrom": secrets,
        "resources": cluster.resources,
        "volumeMounts": [{"name": "aos", "mountPath": "/aos"}, {"name": "aos-terms", "mountPath": "/aos-terms"}],
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}

/// Merges `later` into `earlier`: objects by key, and lists of objects by `name`. Anything else is replaced.
fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            later.into_iter().for_each(|(key, value)| merge(earlier.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(earlier), Value::Array(later)) if later.iter().all(Value::is_object) => {
            for item in later {
                match earlier.iter_mut().find(|known| item["name"].is_string() && known["name"] == item["name"]) {
                    Some(known) => merge(known, item),
                    None => earlier.push(item),
                }
            }
        }
        (earlier, later) => *earlier = later,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_adds_to_the_pod_and_cannot_turn_retries_on() {
        let template = json!({"metadata": {"labels": {"team": "web"}}, "spec": {
            "restartPolicy": "OnFailure",
            "automountServiceAccountToken": true,
            "volumes": [{"name": "key", "secret": {"secretName": "deploy"}}],
            "containers": [{"name": "agent", "command": ["x"], "envFrom": [{"configMapRef": {"name": "c"}}]}],
        }});
        let pod_template = template.as_object().unwrap().clone();
        let cluster = Kubernetes { pod_template, secrets: vec!["keys".into()], ..Kubernetes::default() };
        let input =
            ManifestInput { name: "n", project: "p", arguments: ["git://h/$(KEY)"; 5], budget: "", timeout_s: 9.0 };
        let pod = &job(&cluster, &input)["spec"]["template"];
        let (spec, agent) = (&pod["spec"], &pod["spec"]["containers"][0]);
        assert_eq!([&pod["metadata"]["labels"]["team"], &spec["restartPolicy"]], ["web", "Never"]);
        assert_eq!(spec["automountServiceAccountToken"], true);
        assert_eq!(spec["volumes"].as_array().unwrap().len(), 3);
        assert_eq!(
            [&agent["envFrom"][0]["configMapRef"]["name"], &agent["envFrom"][1]["secretRef"]["name"]],
            ["c", "keys"]
        );
        assert_eq!([&agent["command"][0], &agent["command"][4]], ["/bin/sh", "git://h/$$(KEY)"]);
    }
}
