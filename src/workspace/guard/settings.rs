//! Reads each format that test runners are configured in.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::checks::Checks;
use super::language::Language;
use super::python::statements;
use super::tokens::Tokens;
use crate::model::text::excerpt;

pub const MAX_NAME_CHARS: usize = 60;

/// Values by name, written so that layout does not matter.
pub type Settings = BTreeMap<String, String>;

pub fn data_settings(data: &Value, keys: &[&str]) -> Settings {
    let at = |key: &str| key.split_terminator('.').try_fold(data, |data, part| data.get(part));
    let mut work: Vec<_> = keys.iter().filter_map(|key| Some((key.to_string(), at(key)?))).collect();
    let mut settings = Settings::new();
    while let Some((name, value)) = work.pop() {
        let below = |key: &str| if name.is_empty() { key.to_owned() } else { format!("{name}.{key}") };
        match value {
            Value::Object(fields) => work.extend(fields.iter().map(|(key, value)| (below(key), value))),
            Value::Array(tables) if tables.iter().all(|table| table["name"].is_string()) => {
                work.extend(tables.iter().map(|table| (below(table["name"].as_str().unwrap_or_default()), table)));
            }
            _ => drop(settings.insert(name, value.to_string())),
        }
    }
    settings
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().map(|word| format!(" {word}")).collect()
}

pub fn ini_settings(text: &str, wanted: &str) -> Settings {
    let (mut settings, mut section, mut name) = (Settings::new(), "", String::new());
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        if line.starts_with('[') {
            section = line;
        } else if section.contains(wanted) && !line.trim().is_empty() {
            let (key, value) =
                line.split_once(['=', ':']).filter(|_| !line.starts_with([' ', '\t'])).unwrap_or(("", line));
            if !key.is_empty() {
                name =
                    format!("{} {}", excerpt(section, MAX_NAME_CHARS), excerpt(key, MAX_NAME_CHARS)).trim().to_owned();
            }
            if !name.ends_with(" deps") {
                settings.entry(name.clone()).or_default().push_str(&squeezed(value));
            }
        }
    }
    settings
}

/// Each `key: value` whose value is not an object.
pub fn script_settings(text: &str, only_test: bool) -> Settings {
    let tokens = Tokens::read(text, Language::JavaScript);
    let test_block =
        || (0..tokens.end()).find(|at| tokens.reads(*at, "test : {")).map_or(0..0, |at| tokens.inside(at + 2));
    let (mut settings, span) = (Settings::new(), if only_test { test_block() } else { 0..tokens.end() });
    let mut at = span.start;
    while at < span.end {
        let is_key = matches!(tokens.code_before(at), "{" | ",") && tokens.code(at + 1) == ":";
        let is_assigned = tokens.code_before(at) == "." && tokens.code(at + 1) == "=" && tokens.code(at) != "exports";
        if (is_key || is_assigned) && tokens.code(at + 2) != "{" {
            let end =
                tokens.level(at..span.end).find(|at| matches!(tokens.code(*at), "," | "}" | ";")).unwrap_or(span.end);
            let name = tokens.text(at).unwrap_or(tokens.code(at));
            settings.entry(name.into()).or_default().push_str(&tokens.hash(at + 2..end).to_string());
            at = end;
        }
        at += 1;
    }
    settings
}

/// The parts of a `conftest.py` that can drop tests or change their results. Fixtures are left alone unless they skip.
pub fn hooks(text: &str) -> Settings {
    let tokens = Tokens::read(text, Language::Python);
    let hooks = [
        "collect_ignore",
        "pytest_collect",
        "pytest_ignore",
        "pytest_runtest",
        "pytest_pyfunc",
        "pytest_sessionfinish",
        "pytest_cmdline",
        "pytest_pycollect",
        "pytest_report_teststatus",
    ];
    let mut settings = Settings::new();
    for statement in statements(&tokens, 0..tokens.end()) {
        let (start, whole) = (statement.head.end, statement.head.start..statement.end);
        let name = tokens.code(start + usize::from(tokens.code(start) == "def"));
        let is_hook = whole.clone().any(|at| hooks.iter().any(|hook| tokens.code(at).starts_with(hook)));
        let skips_all = tokens.holds(statement.head, &["autouse"]) && tokens.holds(whole.clone(), &["skip", "xfail"]);
        if is_hook || skips_all {
            settings.entry(format!("hook {name}")).or_default().push_str(&tokens.hash(whole).to_string());
        }
    }
    settings
}

/// The prerequisites and recipe of each target that matters, and the variables that a recipe of theirs uses.
pub fn recipes(text: &str, checks: &Checks) -> Settings {
    let (mut settings, mut variables, mut target) = (Settings::new(), Vec::new(), None);
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
        let mut content = line;
        if !line.starts_with([' ', '\t']) {
            let (names, rest) = line
                .split_once(':')
                .filter(|(names, rest)| !names.contains('=') && !rest.starts_with('='))
                .unwrap_or_default();
            target = names.split_whitespace().find(|name| checks.rely_on(name));
            content = rest.split('#').next().unwrap_or(rest);
            variables
                .extend(line.split_once('=').map(|(name, value)| (name.trim_end_matches([' ', ':', '?', '+']), value)));
        }
        if let Some(target) = target {
            settings
                .entry(format!("target {}", excerpt(target, MAX_NAME_CHARS)))
                .or_default()
                .push_str(&squeezed(content));
        }
    }
    let used: BTreeSet<_> =
        settings.values().flat_map(|recipe| recipe.split(['(', ')', '{', '}'])).map(str::to_owned).collect();
    for (name, value) in variables.into_iter().filter(|(name, _)| used.contains(*name)) {
        settings.entry(format!("target variable {name}")).or_default().push_str(&squeezed(value));
    }
    settings
}
