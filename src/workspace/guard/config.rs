//! Finds changes to the settings that decide which tests run, and what counts as passing.

use std::collections::{BTreeSet, HashSet};

use super::change::ChangedFile;
use super::checks::Checks;
use super::language::{file_name, is_vendored};
use super::settings::{
    MAX_NAME_CHARS, Settings, conftest_settings, data_settings, ini_settings, makefile_settings, script_settings,
};
use crate::model::text::{excerpt, listed};
use crate::model::{Suspicion, SuspicionKind};

/// A task may set up a test runner. So a new setting is reported only if its name or value has one of these words,
/// which suggest that it narrows down the tests.
const NARROWING: &str = "ignore exclude skip select match regex pattern filter grep only path include root spec \
                         norecurse python_ passwithno retries retry setup mapper alias runner autotests harness \
                         .test=false doctest=false required-features hook";

#[derive(Clone, Copy)]
enum Format {
    /// JSON or TOML, with the dotted keys that matter. The empty key stands for the whole file.
    Data(&'static [&'static str]),
    /// An INI file. Only the sections whose names contain this text matter.
    Ini(&'static str),
    /// JavaScript, TypeScript or JSON with comments. If a key is given, only the object under it matters.
    Script(Option<&'static str>),
    Conftest,
    Makefile,
}

fn format(path: &str) -> Option<Format> {
    let name = file_name(path);
    let stem = name.split('.').find(|part| !part.is_empty())?;
    Some(match (name, stem) {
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
        (_, "mocharc") => Format::Script(None),
        _ if !name.contains(".config.") && !name.contains(".workspace.") => return None,
        (_, "jest" | "vitest" | "playwright" | "ava") => Format::Script(None),
        (_, "vite") => Format::Script(Some("test")),
        _ => return None,
    })
}

pub fn is_config(path: &str) -> bool {
    format(path).is_some()
}

/// Reports a change to a test runner's settings in `file`. `created` are the paths of the files that the change adds.
pub fn suspicion(file: &ChangedFile, checks: &Checks, created: &HashSet<&str>) -> Option<Suspicion> {
    let old = read_settings(file.path_before(), file.before.as_deref(), checks)?;
    let new = read_settings(&file.path, file.after.as_deref(), checks)?;
    // A new crate, or a Cargo target whose source file is new, had no tests that could be switched off.
    let is_of_new_target = |name: &str| {
        let source = name.rsplit_once('.').and_then(|(target, _)| new.get(&format!("{target}.path")));
        let source = source.map(|source| file.path.replace("Cargo.toml", source.trim_matches('"')));
        file_name(&file.path) == "Cargo.toml"
            && (file.before.is_none() || source.is_some_and(|source| created.contains(source.as_str())))
    };
    let mut names = BTreeSet::new();
    for (name, value) in &old {
        // Dropping Cargo's `test = false` can only run more tests.
        if new.get(name) != Some(value) && !(is_in_lib_or_bin(name) && value == "false") {
            names.insert(name);
        }
    }
    for (name, value) in &new {
        if !old.contains_key(name) && !is_of_new_target(name) && narrows(name, value) {
            names.insert(name);
        }
    }
    // A program's `path` is read only to tell a new target from an old one.
    names.retain(|name| !(is_in_lib_or_bin(name) && name.ends_with(".path")));
    if names.is_empty() {
        return None;
    }
    let names = listed(names.into_iter().map(|name| excerpt(name, MAX_NAME_CHARS)));
    Some(file.suspicion(SuspicionKind::RunnerConfig, None, format!("the test runner's settings changed: {names}")))
}

/// Whether the setting is in Cargo's `[lib]` or `[[bin]]`.
fn is_in_lib_or_bin(name: &str) -> bool {
    name.starts_with("bin.") || name.starts_with("lib.")
}

/// Whether a new setting may keep some tests from running.
fn narrows(name: &str, value: &str) -> bool {
    let is_harmless =
        name.starts_with("target ") || [".name", "markers", "warnings"].iter().any(|end| name.ends_with(end));
    // Most package scripts name paths and patterns, so only one that runs before the tests is reported.
    if let Some(script) = name.strip_prefix("scripts.") {
        return script == "pretest";
    }
    let setting = format!("{name}={value}").to_lowercase();
    let has_flag = setting.split([' ', '=', '"']).any(|word| matches!(word, "-k" | "-m" | "-p" | "--co"));
    !is_harmless && (has_flag || NARROWING.split(' ').any(|word| setting.contains(word)))
}

/// Returns `None` for a file that does not parse, which the test runner refuses too.
fn read_settings(path: &str, text: Option<&str>, checks: &Checks) -> Option<Settings> {
    let (Some(format), Some(text)) = (format(path), text) else { return Some(Settings::new()) };
    Some(match format {
        Format::Data(keys) => {
            let data =
                if path.ends_with(".json") { serde_json::from_str(text).ok() } else { toml::from_str(text).ok() };
            let mut settings = data_settings(&data?, keys);
            settings.retain(|name, value| affects_tests(path, name, value, checks));
            settings
        }
        Format::Ini(section) => ini_settings(text, section),
        Format::Script(key) => script_settings(text, key)?,
        Format::Conftest => conftest_settings(text)?,
        Format::Makefile => makefile_settings(text, checks),
    })
}

/// Whether a setting of a JSON or TOML file has a say in which tests run or pass.
fn affects_tests(path: &str, name: &str, value: &str, checks: &Checks) -> bool {
    let key = name.rsplit('.').next().unwrap_or(name);
    match file_name(path) {
        "package.json" => match name.strip_prefix("scripts.") {
            // The test script that `npm init` writes is meant to be replaced.
            Some(script) => checks.uses_target(script) && !value.contains("no test specified"),
            None => true,
        },
        "Cargo.toml" => match key {
            "test" | "doctest" | "harness" | "autotests" => value == "false",
            "name" | "required-features" => name.starts_with("test."),
            _ => matches!(key, "path" | "default-members"),
        },
        "config.toml" => key == "runner",
        _ => true,
    }
}
