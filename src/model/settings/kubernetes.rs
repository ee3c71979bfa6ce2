//! The config's `kubernetes` section, and what can go wrong with a job in a cluster.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::documents::fields::{self, Fields, Parsed};
use crate::model::{AgentId, Cause, Object, Step, Workspace, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kubernetes {
    /// Never kubectl's current one, which a person may switch in the middle of a job.
    pub context: String,
    pub namespace: String,
    pub image: String,
    /// A remote's name, or a URL.
    pub remote: String,
    /// Whose attempts go there. Empty for every agent's.
    #[serde(skip_serializing_if = "is_default")]
    pub agents: Vec<AgentId>,
    /// Whether tasks with a `command` go there.
    pub commands: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Object,
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub pod_template: Object,
    pub start_timeout_s: f64,
}

const USUAL_START_TIMEOUT_S: f64 = 600.0;

impl Kubernetes {
    pub fn read(config: &mut Fields, workspace: Workspace) -> Option<Box<Self>> {
        let (value, path) = (config.raw("kubernetes")?, config.path.key("kubernetes"));
        if workspace != Workspace::Worktree {
            let message = "`kubernetes` needs worktrees, since work comes back from a pod as a commit";
            config.complain("kubernetes", message, "set `workspace` to \"worktree\"");
        }
        let mut fields = Fields::open("`kubernetes`", value, path, config.problems);
        let agents: Vec<AgentId> = fields.list("agents", fields::id).unwrap_or_default();
        let section = Self {
            context: fields.require("context", fields::id).unwrap_or_default(),
            namespace: fields.require("namespace", object_name).unwrap_or_default(),
            image: fields.require("image", fields::id).unwrap_or_default(),
            remote: read_remote(&mut fields),
            commands: fields.take("commands", fields::flag).unwrap_or(agents.is_empty()),
            agents,
            resources: fields.take("resources", fields::object).unwrap_or_default(),
            secrets: fields.list("secrets", object_name).unwrap_or_default(),
            pod_template: fields.take("pod_template", pod_template).unwrap_or_default(),
            start_timeout_s: fields.time("start_timeout_s", "start_timeout").unwrap_or(USUAL_START_TIMEOUT_S),
        };
        fields.refuse_rest();
        Some(Box::new(section))
    }

    /// Whether a job of this step, by this agent, runs in the cluster.
    pub fn takes(&self, step: Step, agent: Option<&AgentId>) -> bool {
        match step {
            Step::Agent => self.agents.is_empty() || agent.is_some_and(|agent| self.agents.contains(agent)),
            Step::Command => self.commands,
            Step::Check | Step::Review | Step::Plan | Step::Merge | Step::Open | Step::Tidy => false,
        }
    }
}

/// An error quotes the value that it refuses, which must not happen to a password.
fn read_remote(fields: &mut Fields) -> String {
    let unquoted = |value: &Value| match value.as_str() {
        Some(url) if contains_credential(url) => Ok(url.to_owned()),
        _ => fields::id(value),
    };
    let remote: String = fields.require("remote", unquoted).unwrap_or_default();
    if contains_credential(&remote) {
        let hint = "take it out, and give pods their credentials in a Secret";
        fields.complain("remote", "`remote` has a password or token in it, which would be in every manifest", hint);
    }
    remote
}

/// Over HTTP, a token often stands in the place of the user's name.
pub fn contains_credential(url: &str) -> bool {
    let Some((scheme, rest)) = url.split_once("://") else { return false };
    let user = rest.split('/').next().and_then(|authority| Some(authority.rsplit_once('@')?.0));
    user.is_some_and(|user| user.contains(':') || scheme.to_ascii_lowercase().starts_with("http"))
}

fn object_name(value: &Value) -> Parsed<String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    let name = fields::id::<String>(value).ok();
    name.filter(|name| name.chars().all(is_allowed) && name.starts_with(|c: char| c.is_ascii_alphanumeric()))
        .ok_or_else(|| "a Kubernetes name: lower-case letters, digits, `-` and `.`".into())
}

fn pod_template(value: &Value) -> Parsed<Object> {
    let template = fields::object(value)?;
    let is_whole = template.iter().all(|(key, part)| ["metadata", "spec"].contains(&key.as_str()) && part.is_object());
    if is_whole { Ok(template) } else { Err("an object with `metadata` and `spec`, as a Job's `template` is".into()) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClusterFault {
    NodeLost,
    Evicted,
    OutOfMemory,
    Unplaced,
    Unreachable,
    /// Someone else removed its Job or its pod.
    Deleted,
    /// It ran, and what it made did not come back.
    Unsent,
    Image,
    Secret,
    /// The API server, or kubectl, will not take the Job.
    Refused,
    /// The code did not reach the pod.
    Remote,
}

impl ClusterFault {
    /// How it fails an attempt. `None` if nothing ran and every job would fare the same, until a person mends it.
    pub fn cause(self) -> Option<Cause> {
        match self {
            Self::NodeLost => Some(Cause::NodeLost),
            Self::Evicted => Some(Cause::Evicted),
            Self::OutOfMemory => Some(Cause::OutOfMemory),
            Self::Unplaced => Some(Cause::Unplaced),
            Self::Unreachable => Some(Cause::Unreachable),
            Self::Deleted | Self::Unsent => Some(Cause::Lost),
            Self::Image | Self::Secret | Self::Refused | Self::Remote => None,
        }
    }

    /// Completes "the agent …".
    pub fn describe(self) -> &'static str {
        match self {
            Self::NodeLost => "was lost with its node",
            Self::Evicted => "was evicted",
            Self::OutOfMemory => "ran out of memory",
            Self::Unplaced => "found no node to run on",
            Self::Unreachable => "could not be reached through the API server",
            Self::Deleted => "was removed from the cluster",
            Self::Unsent => "could not send its work back",
            Self::Image => "cannot start from its image",
            Self::Secret => "lacks a Secret",
            Self::Refused => "was refused by the cluster",
            Self::Remote => "cannot get its code through the remote",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FieldPath;

    #[test]
    fn a_remote_with_a_token_is_not_quoted_whatever_else_is_wrong_with_it() {
        for ending in ["", "\n", &"x".repeat(300)] {
            let section = serde_json::json!({"remote": format!("https://s3cret@host/r{ending}")});
            let mut problems = Vec::new();
            read_remote(&mut Fields::open("it", section, FieldPath::default(), &mut problems));
            assert!(problems.len() == 1 && !problems[0].message.contains("s3cret"), "{ending:?}");
        }
    }

    #[test]
    fn a_url_with_a_password_or_token_is_told_from_one_with_a_user() {
        for url in ["https://me:pw@host/r.git", "HTTPS://token@host/r", "ssh://git:pw@host/r", "https://a@b:c@host"] {
            assert!(contains_credential(url), "{url}");
        }
        for url in ["origin", "git@host:r.git", "ssh://git@host:22/r", "https://host/@scope/r", "git://host/r"] {
            assert!(!contains_credential(url), "{url}");
        }
    }
}
