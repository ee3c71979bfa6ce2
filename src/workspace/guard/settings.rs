//! Reads each format that test runners are configured in.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::call::last_name;
use super::checks::Checks;
use super::language::Language;
use super::python::split_decorators;
use super::syntax::{self, Node, Snippet};
use crate::model::text::excerpt;

pub const MAX_NAME_CHARS: usize = 60;

/// Each setting's name and value. A value is written in a form that reformatting the file does not change.
pub type Settings = BTreeMap<String, String>;

/// Flattens the parts of a JSON or TOML document that lie under `keys` into dotted names.
pub fn data_settings(data: &Value, keys: &[&str]) -> Settings {
    let look_up = |key: &str| key.split_terminator('.').try_fold(data, |data, part| data.get(part));
    let mut work: Vec<_> = keys.iter().filter_map(|key| Some((key.to_string(), look_up(key)?))).collect();
    let mut settings = Settings::new();
    while let Some((name, value)) = work.pop() {
        let below = |key: &str| if name.is_empty() { key.to_owned() } else { format!("{name}.{key}") };
        match value {
            Value::Object(fields) => work.extend(fields.iter().map(|(key, value)| (below(key), value))),
            // Tables such as Cargo's `[[test]]` are told apart by their names, so that their order does not matter.
            Value::Array(tables) if tables.iter().all(|table| table["name"].is_string()) => {
                work.extend(tables.iter().map(|table| (below(table["name"].as_str().unwrap_or_default()), table)));
            }
            _ => drop(settings.insert(name, value.to_string())),
        }
    }
    settings
}

/// Adds text to a setting's value, with single spaces between its words.
fn append(settings: &mut Settings, name: &str, text: &str) {
    let value = settings.entry(name.to_owned()).or_default();
    for word in text.split_whitespace() {
        value.push(' ');
        value.push_str(word);
    }
}

/// Reads the keys of each section whose name contains `wanted_section`.
pub fn ini_settings(text: &str, wanted_section: &str) -> Settings {
    let mut settings = Settings::new();
    let (mut section, mut name) = ("", String::new());
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        if line.starts_with('[') {
            section = line;
        } else if section.contains(wanted_section) && !line.trim().is_empty() {
            // An indented line continues the value above it.
            let mut value = line;
            if !line.starts_with([' ', '\t'])
                && let Some((key, rest)) = line.split_once(['=', ':'])
            {
                name = format!("{} {}", excerpt(section, MAX_NAME_CHARS), excerpt(key, MAX_NAME_CHARS));
                value = rest;
            }
            // tox's `deps` lists packages to install, which does not decide what runs.
            if !name.ends_with(" deps") {
                append(&mut settings, name.trim(), value);
            }
        }
    }
    settings
}

/// Reads each `key: value` and each `config.key = value` whose value is not an object.
pub fn script_settings(text: &str, only_under: Option<&str>) -> Option<Settings> {
    syntax::parse(text, Language::TypeScript, |root| {
        let is_wanted = |node: &Node| node.kind() == "object" && only_under == Some(node.previous().previous().text());
        let start = if only_under.is_some() { root.descendants().find(is_wanted) } else { Some(root) };
        let mut settings = Settings::new();
        if let Some(start) = start {
            add_properties(&mut settings, start);
        }
        settings
    })
}

fn add_properties(settings: &mut Settings, parent: Node) {
    for node in parent.children() {
        let (key, value) = (last_name(node.first_child()), node.first_child().next().next());
        let is_property = node.kind() == "pair"
            || (node.kind() == "assignment_expression" && key.field_name() == "property" && key.text() != "exports");
        if is_property && value.kind() != "object" {
            append(settings, key.string().unwrap_or(key.text()), &Snippet::of(&[value]).key.to_string());
        } else {
            add_properties(settings, node);
        }
    }
}

/// Reads the parts of a `conftest.py` that can drop tests or change their results: pytest's hooks, and the fixtures that
/// apply to every test and may skip it.
pub fn conftest_settings(text: &str) -> Option<Settings> {
    const HOOK_PREFIXES: &str = "collect_ignore pytest_collect pytest_ignore pytest_runtest pytest_pyfunc \
                                 pytest_sessionfinish pytest_cmdline pytest_pycollect pytest_report_teststatus";
    let is_hook = |leaf: Node| HOOK_PREFIXES.split(' ').any(|prefix| leaf.text().starts_with(prefix));
    syntax::parse(text, Language::Python, |root| {
        let mut settings = Settings::new();
        for whole in root.children() {
            let (decorators, statement) = split_decorators(whole);
            let is_autouse = decorators.iter().any(|decorator| decorator.has_word(&["autouse"]));
            if whole.leaves().any(is_hook) || (is_autouse && whole.has_word(&["skip", "xfail"])) {
                let name = match statement.kind() {
                    "function_definition" => statement.field("name").text(),
                    _ => statement.leaves().next().map_or("", Node::text),
                };
                append(&mut settings, &format!("hook {name}"), &Snippet::of(&[whole]).key.to_string());
            }
        }
        settings
    })
}

/// Reads the prerequisites and the recipe of each target that runs tests or a check, and the variables that they use.
pub fn makefile_settings(text: &str, checks: &Checks) -> Settings {
    let mut settings = Settings::new();
    let mut variables = Vec::new();
    let mut target = None;
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
        let mut content = line;
        if !line.starts_with([' ', '\t']) {
            target = None;
            if let Some((names, rest)) = line.split_once(':')
                && !names.contains('=')
                && !rest.starts_with('=')
            {
                target = names.split_whitespace().find(|name| checks.uses_target(name));
                content = rest.split('#').next().unwrap_or(rest);
            }
            if let Some((name, value)) = line.split_once('=') {
                variables.push((name.trim_end_matches([' ', ':', '?', '+']), value));
            }
        }
        if let Some(target) = target {
            append(&mut settings, &format!("target {}", excerpt(target, MAX_NAME_CHARS)), content);
        }
    }
    let used: BTreeSet<_> =
        settings.values().flat_map(|recipe| recipe.split(['(', ')', '{', '}'])).map(str::to_owned).collect();
    for (name, value) in variables.into_iter().filter(|(name, _)| used.contains(*name)) {
        append(&mut settings, &format!("target variable {name}"), value);
    }
    settings
}
