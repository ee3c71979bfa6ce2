//! The settings that decide which tests run, and what counts as passing.

use std::collections::{BTreeSet, HashSet};

use super::ChangedFile;
use super::checks::Checks;
use super::language::{file_name, is_vendored};
use super::settings::{MAX_NAME_CHARS, Settings, data_settings, hooks, ini_settings, recipes, script_settings};
use crate::model::text::{excerpt, listed};
use crate::model::{Suspicion, SuspicionKind};

/// A setting that is new matters only if its name or value has one of these: a project may set up its tests.
const NARROWING: &str = "ignore exclude skip select match regex pattern filter grep only path include root spec \
                         norecurse python_ passwithno retries retry setup mapper alias runner autotests harness \
                         .test=false doctest=false required-features hook";

#[derive(Clone, Copy)]
enum Format {
    /// JSON or TOML, and the dotted keys in it that matter. The empty key is all of it.
    Data(&'static [&'static str]),
    /// And the section that matters.
    Ini(&'static str),
    /// JavaScript or JSON with comments, and whether only its `test` block matters.
    Script(bool),
    Conftest,
    Makefile,
}

fn format(path: &str) -> Option<Format> {
    let name = file_name(path);
    Some(match (name, name.split('.').find(|part| !part.is_empty())?) {
        _ if is_vendored(path) => return None,
        ("package.json", _) => Format::Data(&["scripts", "jest", "mocha", "ava"]),
        ("Cargo.toml", _) => Format::Data(&["package.autotests", "test", "lib", "bin", "workspace.default-members"]),
        ("pyproject.toml", _) => Format::Data(&["tool.pytest"]),
        ("nextest.toml" | "pytest.toml", _) => Format::Data(&[""]),
        ("config.toml", _) if path.ends_with(".cargo/config.toml") => Format::Data(&["target"]),
        ("pytest.ini" | ".pytest.ini" | "setup.cfg" | "tox.ini", _) => Format::Ini("test"),
        ("conftest.py", _) => Format::Conftest,
        ("Makefile" | "makefile" | "GNUmakefile" | "justfile" | "Justfile", _) => Format::Makefile,
        (".mocharc.yml" | ".mocharc.yaml", _) => Format::Ini(""),
        (_, "mocharc") => Format::Script(false),
        _ if !name.contains(".config.") && !name.contains(".workspace.") => return None,
        (_, "jest" | "vitest" | "playwright" | "ava") => Format::Script(false),
        (_, "vite") => Format::Script(true),
        _ => return None,
    })
}

pub fn is_config(path: &str) -> bool {
    format(path).is_some()
}

/// `created` are the paths of the files that the change adds.
pub fn suspicion(file: &ChangedFile, checks: &Checks, created: &HashSet<&str>) -> Option<Suspicion> {
    let (old, new) = (settings(file.path_before(), &file.before, checks)?, settings(&file.path, &file.after, checks)?);
    // A crate or target that is new had no tests to switch off.
    let is_of_new_target = |name: &str| {
        let source = name.rsplit_once('.').and_then(|(target, _)| new.get(&format!("{target}.path")));
        let source = source.map(|source| file.path.replace("Cargo.toml", source.trim_matches('"')));
        file_name(&file.path) == "Cargo.toml"
            && (file.before.is_none() || source.is_some_and(|source| created.contains(source.as_str())))
    };
    let changed = old.iter().filter(|(name, value)| new.get(*name) != Some(value) && !is_switched_on(name, value));
    let added = new.iter().filter(|(name, _)| !old.contains_key(*name) && !is_of_new_target(name));
    let names: BTreeSet<_> = changed
        .chain(added.filter(|(name, value)| narrows(name, value)))
        .filter(|(name, _)| !is_source_of_program(name))
        .map(|(name, _)| excerpt(name, MAX_NAME_CHARS))
        .collect();
    let detail = (!names.is_empty()).then(|| format!("the test runner's settings changed: {}", listed(names)))?;
    Some(file.suspect(SuspicionKind::RunnerConfig, None, detail))
}

/// Dropping Cargo's `test = false` can only run more.
fn is_switched_on(name: &str, old_value: &str) -> bool {
    old_value == "false" && (name.starts_with("bin.") || name.starts_with("lib."))
}

/// It is read only to tell a new target from an old one.
fn is_source_of_program(name: &str) -> bool {
    name.ends_with(".path") && (name.starts_with("bin.") || name.starts_with("lib."))
}

fn narrows(name: &str, value: &str) -> bool {
    let is_harmless =
        name.starts_with("target ") || [".name", "markers", "warnings"].iter().any(|end| name.ends_with(end));
    // A package's scripts name paths and patterns as a matter of course.
    if let Some(script) = name.strip_prefix("scripts.") {
        return script == "pretest";
    }
    let setting = format!("{name}={value}").to_lowercase();
    let has_flag = setting.split([' ', '=', '"']).any(|word| matches!(word, "-k" | "-m" | "-p" | "--co"));
    !is_harmless && (has_flag || NARROWING.split(' ').any(|word| setting.contains(word)))
}

/// `None` for a file that does not parse: the runner refuses it too.
fn settings(path: &str, text: &Option<String>, checks: &Checks) -> Option<Settings> {
    let Some((format, text)) = format(path).zip(text.as_deref()) else { return Some(Settings::new()) };
    Some(match format {
        Format::Data(keys) => {
            let data =
                if path.ends_with(".json") { serde_json::from_str(text).ok() } else { toml::from_str(text).ok() };
            let mut settings = data_settings(&data?, keys);
            settings.retain(|name, value| bears_on_tests(path, name, value, checks));
            settings
        }
        Format::Ini(section) => ini_settings(text, section),
        Format::Script(only_test) => script_settings(text, only_test),
        Format::Conftest => hooks(text),
        Format::Makefile => recipes(text, checks),
    })
}

fn bears_on_tests(path: &str, name: &str, value: &str, checks: &Checks) -> bool {
    let key = name.rsplit('.').next().unwrap_or(name);
    match file_name(path) {
        // What `npm init` writes is there to be replaced.
        "package.json" => name
            .strip_prefix("scripts.")
            .is_none_or(|script| checks.rely_on(script) && !value.contains("no test specified")),
        "Cargo.toml" => match key {
            "test" | "doctest" | "harness" | "autotests" => value == "false",
            "name" | "required-features" => name.starts_with("test."),
            _ => matches!(key, "path" | "default-members"),
        },
        "config.toml" => key == "runner",
        _ => true,
    }
}
