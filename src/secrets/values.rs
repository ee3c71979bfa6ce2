//! Collects the values to mask, from the environment and from env files, and tells them from ordinary settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::store::registry;
use crate::store::source::Source;

/// Names the file that a service took its variables from, for the processes below it.
pub const ENV_FILE_VARIABLE: &str = "AOS_ENV_FILE";
const USUAL_FILES: [&str; 10] = [
    ".env",
    ".env.local",
    ".env.development",
    ".env.development.local",
    ".env.test",
    ".env.test.local",
    ".env.production",
    ".env.production.local",
    ".envrc",
    ".npmrc",
];
const MAX_FILE_BYTES: u64 = 1 << 20;
/// A shorter value would match too much ordinary text.
const MIN_LENGTH: usize = 6;
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A name looks secret if one of its words ends in one of these.
const SECRET_ENDINGS: [&str; 8] =
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "CREDENTIALS", "CREDENTIAL"];
const SECRET_WORDS: [&str; 11] =
    ["KEY", "KEYS", "PASS", "PAT", "AUTH", "AUTHORIZATION", "COOKIE", "DSN", "HEADERS", "SALT", "WEBHOOK"];
/// A name that ends in one of these holds a setting, even beside a secret word, as `SSH_AUTH_SOCK` does.
const SETTING_WORDS: [&str; 25] = [
    "DIR", "DOMAIN", "EMAIL", "ENDPOINT", "ENV", "FILE", "HELPER", "HOME", "HOST", "HOSTNAME", "LEVEL", "METHOD",
    "MODE", "MODEL", "NAME", "PATH", "PROJECT", "PROVIDER", "PROXY", "REGION", "SOCK", "TYPE", "USER", "USERNAME",
    "VERSION",
];

pub struct KnownValue {
    pub text: String,
    pub what: String,
    pub is_credential: bool,
}

#[derive(Default)]
pub struct Collector(BTreeMap<String, KnownValue>);

pub fn collect(folders: &[PathBuf], copied: &[String]) -> Vec<KnownValue> {
    let mut collector = Collector::default();
    for (name, value) in std::env::vars_os() {
        collector.add(&name.to_string_lossy(), &value.to_string_lossy(), false);
    }
    for folder in folders {
        for name in USUAL_FILES.into_iter().chain(copied.iter().map(String::as_str)) {
            let path = folder.join(name);
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            collector.add_file(&path, name.contains(".env") || name.ends_with(".vars"));
        }
    }
    let of_services = registry::config_home().and_then(|home| home.join("aos").read_dir().ok());
    let of_services = of_services.into_iter().flatten().flatten().map(|entry| entry.path());
    let of_services = of_services.filter(|path| path.extension().is_some_and(|extension| extension == "env"));
    for path in of_services.chain(std::env::var_os(ENV_FILE_VARIABLE).map(PathBuf::from)) {
        collector.add_file(&path, true);
    }
    collector.into_values()
}

impl Collector {
    pub fn into_values(self) -> Vec<KnownValue> {
        self.0.into_values().collect()
    }

    fn add_file(&mut self, path: &Path, is_env_file: bool) {
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)
            && let Ok(source) = Source::read(path, "")
        {
            self.add_lines(&source.text, is_env_file);
        }
    }

    /// Takes `NAME=value` and `"name": "value"` alike, since a copied file may be in any format.
    pub fn add_lines(&mut self, text: &str, is_env_file: bool) {
        for line in text.lines() {
            // A key that is commented out is still a key.
            let is_comment = line.trim_start().starts_with('#');
            let Some((name, value)) =
                line.split_once(": ").filter(|(name, _)| !name.contains('=')).or(line.split_once('='))
            else {
                continue;
            };
            let name = name.trim().trim_matches(['"', '\'']).rsplit([' ', ':', '#']).next().unwrap_or_default();
            let value = value.trim();
            let value = match value.chars().next() {
                Some(quote @ ('"' | '\'')) => value[1..].rsplit_once(quote).map_or(&value[1..], |(inside, _)| inside),
                _ => value.split(" #").next().unwrap_or_default().trim_end(),
            };
            // A value that refers to another variable is never printed as it is written.
            if !value.contains("${") {
                self.add(name, value, is_env_file && !is_comment);
            }
        }
    }

    /// Outside an env file only a secret-looking name counts. In one, so does any value that is no ordinary setting.
    pub fn add(&mut self, name: &str, value: &str, is_in_env_file: bool) {
        let (value, words) = (value.trim(), words_of(name));
        if let Some(password) = url_password(value).filter(|password| !is_ordinary_word(password)) {
            self.insert(name, password, true);
        }
        let is_setting = words.last().is_some_and(|last| SETTING_WORDS.contains(&last.as_str()));
        let is_path = value.starts_with(['/', '~', '.']) && !has_random_run(value);
        let is_plain_url = value.contains("://") && !has_random_run(value);
        // Git numbers the settings that it takes from variables, and their names are no secret.
        if is_setting || is_path || is_plain_url || is_ordinary_word(value) || name.starts_with("GIT_CONFIG_KEY_") {
            return;
        }
        let is_secret_word = |word: &String| {
            SECRET_WORDS.contains(&word.as_str()) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
        };
        if words.iter().any(is_secret_word) {
            self.insert(name, value, !words.iter().any(|word| word == "PUBLIC"));
            // A header's value is sent, and so printed, without its name and scheme.
            for part in value.split([' ', ',', '=']).filter(|part| has_random_run(part)) {
                self.insert(name, part, false);
            }
        } else if is_in_env_file && (value.len() >= 12 || is_mixed(value)) && !is_address(value) {
            self.insert(name, value, has_random_run(value));
        }
    }

    /// Adds the value as it is, as JSON writes it and as a URL does.
    fn insert(&mut self, name: &str, value: &str, is_credential: bool) {
        let in_json = serde_json::Value::from(value).to_string();
        let forms = [value, &in_json[1..in_json.len() - 1], &utf8_percent_encode(value, URL_ESCAPED).to_string()];
        for text in forms.into_iter().filter(|text| text.len() >= MIN_LENGTH) {
            let new = || KnownValue { text: text.into(), what: format!("the value of {name}"), is_credential };
            self.0.entry(text.into()).or_insert_with(new).is_credential |= is_credential;
        }
    }
}

/// The words of `API_KEY`, `api-key` or `apiKey`, in capitals.
fn words_of(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        if previous.is_ascii_lowercase() && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_uppercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// A short value, a number or a short word. Masking it would garble ordinary output, and show where the word is a password.
pub fn is_ordinary_word(value: &str) -> bool {
    const MAX_WORD_LENGTH: usize = 10;
    const LONGER_WORDS: [&str; 4] = ["development", "environment", "placeholder", "integration"];
    let is_number = value.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_word = value.chars().skip(1).all(char::is_lowercase) || value.chars().all(char::is_uppercase);
    let is_short = value.chars().count() <= MAX_WORD_LENGTH;
    let is_short_and_plain = value.len() < 8 && !value.chars().any(|c| c.is_ascii_digit());
    value.len() < MIN_LENGTH
        || is_short_and_plain
        || (is_short && (is_number || is_word))
        || LONGER_WORDS.contains(&value)
}

/// Whether some run of eight or more letters and digits has both.
fn is_mixed(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        run.len() >= 8 && run.contains(|c: char| c.is_ascii_digit()) && run.contains(|c: char| c.is_ascii_alphabetic())
    })
}

fn has_random_run(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| run.len() >= 16 && is_mixed(run))
}

/// A host with its port, such as `localhost:3000`.
fn is_address(value: &str) -> bool {
    value.rsplit_once(':').is_some_and(|(host, port)| port.parse::<u16>().is_ok() && !is_mixed(host))
}

fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}
