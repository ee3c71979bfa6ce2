//! Sorts the variables of the shell that installs a service: those that agents need, and the secrets among them.

use std::collections::BTreeMap;
use std::path::Path;

use crate::host::otlp;
use crate::job::environment::configures_an_agent;

/// The proxy variables. They match in upper or lower case, since some programs read only the lower-case names.
const PROXIES: [&str; 6] = ["ALL_PROXY", "FTP_PROXY", "GRPC_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"];
/// Other settings that agents' tools need, mostly for certificates and proxies. They also match in either case.
const OTHER_SETTINGS: [&str; 23] = [
    "CARGO_HTTP_CAINFO",
    "CARGO_HTTP_PROXY",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GCLOUD_PROJECT",
    "GIT_PROXY_COMMAND",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "KUBECONFIG",
    "NIX_SSL_CERT_FILE",
    "NODE_USE_ENV_PROXY",
    "NODE_USE_SYSTEM_CA",
    "NPM_CONFIG_CAFILE",
    "NPM_CONFIG_HTTPS_PROXY",
    "NPM_CONFIG_PROXY",
    "OLLAMA_HOST",
    "PIP_CERT",
    "PIP_PROXY",
    "REQUESTS_CA_BUNDLE",
    "UV_NATIVE_TLS",
    // Agent CLIs keep their settings and logins in these folders.
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];
/// Other providers' variables for an endpoint end in one of these.
const ENDPOINT_ENDINGS: [&str; 2] = ["_API_BASE", "_BASE_URL"];
/// A variable with one of these words in its name may contain a credential. `CONTENT` stands for a whole config file.
const SECRET_WORDS: [&str; 14] = [
    "APIKEY",
    "AUTH",
    "AUTHORIZATION",
    "CONTENT",
    "COOKIE",
    "CREDENTIAL",
    "CREDENTIALS",
    "HEADERS",
    "KEY",
    "PASSPHRASE",
    "PASSWORD",
    "PAT",
    "SECRET",
    "TOKEN",
];
/// Any other variable with one of these endings may be a credential, so the user is told that the service lacks it.
const SECRET_ENDINGS: [&str; 4] = ["_KEY", "_PASSWORD", "_SECRET", "_TOKEN"];
/// Each turns off the checking of certificates. The service gets one only if the user puts it in the secrets file.
const UNSAFE_SETTINGS: [&str; 2] = ["GIT_SSL_NO_VERIFY", "NODE_TLS_REJECT_UNAUTHORIZED"];

#[derive(Default)]
pub struct ShellVariables {
    pub telemetry: BTreeMap<String, String>,
    /// The variables with no secret, which the service gets.
    pub settings: BTreeMap<String, String>,
    /// The names of variables that the service gets only from the user's secrets file. We never store their values.
    pub withheld: Vec<String>,
}

pub fn of_this_shell() -> ShellVariables {
    let mut variables = ShellVariables::default();
    for (name, value) in std::env::vars_os() {
        let Ok(name) = name.into_string() else { continue };
        match value.into_string() {
            Ok(value) if name.starts_with(otlp::PREFIX) => {
                variables.telemetry.insert(name, value);
            }
            Ok(value) if is_a_setting(&name) && !may_be_secret(&name, &value) => {
                variables.settings.insert(name, value);
            }
            _ if is_a_setting(&name) || is_reported_as_withheld(&name) => variables.withheld.push(name),
            _ => {}
        }
    }
    variables.withheld.sort();
    variables
}

fn is_a_setting(name: &str) -> bool {
    let capitals = name.to_ascii_uppercase();
    configures_an_agent(name)
        || PROXIES.contains(&capitals.as_str())
        || OTHER_SETTINGS.contains(&capitals.as_str())
        || ENDPOINT_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn is_reported_as_withheld(name: &str) -> bool {
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending)) || UNSAFE_SETTINGS.contains(&name)
}

fn may_be_secret(name: &str, value: &str) -> bool {
    // A path or a switch is no secret, as in `GOOGLE_APPLICATION_CREDENTIALS=/a/file` or
    // `CLAUDE_CODE_SKIP_BEDROCK_AUTH=1`.
    let is_a_path = Path::new(value).is_absolute() && Path::new(value).exists();
    if is_a_path || ["", "0", "1", "true", "false"].contains(&value) {
        return false;
    }
    // A URL can have a password before its host, or a key in its query. A proxy's URL may lack a scheme.
    let is_a_url = value.contains("://") || name.to_ascii_uppercase().ends_with("_PROXY");
    (is_a_url && value.contains(['@', '?'])) || name.split('_').any(|word| SECRET_WORDS.contains(&word))
}
