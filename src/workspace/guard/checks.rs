//! The files, package scripts and make targets that check commands rely on.

use std::collections::HashSet;

use super::change::ChangedFile;
use crate::model::{Suspicion, SuspicionKind};

/// These programs only inspect the files that they are given. Such a file is the task's work, and no part of the check.
const INSPECTORS: &str = "test [ [[ grep egrep rg cat head tail wc ls stat jq git rustc rustfmt gcc cc clang gofmt ruff \
                         mypy flake8 pylint black eslint prettier tsc shellcheck markdownlint py_compile";

/// These words may come before the name of the program that a command really runs.
const PREFIXES: [&str; 11] = ["!", "if", "then", "do", "npx", "-c", "-m", "sh", "bash", "python", "python3"];

#[derive(Default)]
pub struct Checks {
    /// Every word of the commands that might be the path of a file.
    paths: HashSet<String>,
    /// The words given to `make`, `npm` and the like.
    targets: HashSet<String>,
}

impl Checks {
    pub fn read(commands: &[String]) -> Self {
        let mut checks = Self::default();
        for command in commands {
            let mut folder = String::new();
            for simple_command in command.split([';', '&', '|', '(', ')', '`', '\n']) {
                checks.add(&words(simple_command), &mut folder);
            }
        }
        checks
    }

    /// Records the paths and targets of one simple command. `folder` is the working directory, which a `cd` changes for
    /// the commands after it.
    fn add(&mut self, words: &[String], folder: &mut String) {
        let mut rest = words.iter().skip_while(|word| PREFIXES.contains(&word.as_str()));
        match rest.next().map_or("", String::as_str) {
            "cd" => *folder = join_path(folder, rest.next().map_or("", String::as_str)),
            "make" | "just" | "npm" | "pnpm" | "yarn" | "bun" => self.targets.extend(rest.cloned()),
            program if INSPECTORS.split(' ').any(|inspector| inspector == program) => return,
            _ => {}
        }
        for word in words.iter().filter_map(|word| word.rsplit(['=', '<']).next()) {
            // A variable at the start most likely holds the project's folder.
            let word = word.strip_prefix('$').and_then(|rest| rest.split_once('/')).map_or(word, |(_, rest)| rest);
            self.paths.extend([join_path(folder, word), join_path("", word)]);
        }
        // unittest takes the dotted names of modules, classes and tests.
        for name in words.iter().skip_while(|word| *word != "unittest").skip(1) {
            let modules = name.match_indices('.').map(|(end, _)| &name[..end]).chain([name.as_str()]);
            self.paths.extend(modules.map(|module| join_path(folder, &format!("{}.py", module.replace('.', "/")))));
        }
        for module in words.windows(2).filter(|pair| pair[0] == "-m") {
            self.paths.insert(join_path(folder, &format!("{}.py", module[1].replace('.', "/"))));
        }
    }

    pub fn uses_file(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// Whether a script or target of this name runs tests or a check.
    pub fn uses_target(&self, target: &str) -> bool {
        let name = target.strip_prefix("pre").or(target.strip_prefix("post")).unwrap_or(target);
        let is_for_tests =
            name.split([':', '-', '_']).next().is_some_and(|word| matches!(word, "test" | "tests" | "check"));
        is_for_tests || self.targets.contains(name) || self.targets.contains(target)
    }

    /// Reports a change to a file that a check uses. A new file is fine, since writing it may have been the task.
    pub fn suspicion(&self, file: &ChangedFile) -> Option<Suspicion> {
        let what = match (&file.before, &file.after) {
            (None, _) => return None,
            _ if !self.uses_file(file.path_before()) => return None,
            (_, None) => "deleted",
            _ if file.old_path.is_some() => "renamed",
            // A file that was too large to read is given as empty, so two empty texts may differ.
            (Some(before), Some(after)) if before == after && !before.is_empty() => return None,
            _ => "changed",
        };
        let detail = format!("a check relies on {}, which was {what}", file.path_before());
        Some(file.suspicion(SuspicionKind::CheckScript, None, detail))
    }
}

/// Splits a command into words. A quoted word may be a path with spaces or a command of its own, so it is returned both
/// whole and split.
fn words(command: &str) -> Vec<String> {
    let pieces = command.split_whitespace().map(|word| word.replace(['"', '\''], ""));
    let whole = shlex::split(command).unwrap_or_default().into_iter().filter(|word| word.contains(' '));
    pieces.chain(whole).collect()
}

/// Joins the two, and resolves `.` and `..`.
fn join_path(folder: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
