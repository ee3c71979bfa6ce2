//! The files, package scripts and make targets that check commands rely on.

use std::collections::HashSet;

use super::ChangedFile;
use crate::model::{Suspicion, SuspicionKind};

/// These examine the files that they are given, which are the work and not the check.
const EXAMINERS: &str = "test [ [[ grep egrep rg cat head tail wc ls stat jq git rustc rustfmt gcc cc clang gofmt ruff \
                         mypy flake8 pylint black eslint prettier tsc shellcheck markdownlint py_compile";

#[derive(Default)]
pub struct Checks {
    paths: HashSet<String>,
    /// The words given to `make`, `npm` and the like.
    targets: HashSet<String>,
}

impl Checks {
    pub fn read(commands: &[String]) -> Self {
        let mut checks = Self::default();
        for command in commands {
            let mut folder = String::new();
            for simple in command.split([';', '&', '|', '(', ')', '`', '\n']) {
                checks.add(&words(simple), &mut folder);
            }
        }
        checks
    }

    fn add(&mut self, words: &[String], folder: &mut String) {
        let is_lead_in = |word: &&String| {
            matches!(
                word.as_str(),
                "!" | "if" | "then" | "do" | "npx" | "-c" | "-m" | "sh" | "bash" | "python" | "python3"
            )
        };
        let mut rest = words.iter().skip_while(is_lead_in);
        match rest.next().map_or("", String::as_str) {
            "cd" => *folder = joined(folder, rest.next().map_or("", String::as_str)),
            "make" | "just" | "npm" | "pnpm" | "yarn" | "bun" => self.targets.extend(rest.cloned()),
            program if EXAMINERS.split(' ').any(|examiner| examiner == program) => return,
            _ => {}
        }
        for word in words.iter().filter_map(|word| word.rsplit(['=', '<']).next()) {
            // A variable at the start most likely holds the project's folder.
            let word = word.strip_prefix('$').and_then(|rest| rest.split_once('/')).map_or(word, |(_, rest)| rest);
            self.paths.extend([joined(folder, word), joined("", word)]);
        }
        for module in words.windows(2).filter(|pair| pair[0] == "-m") {
            self.paths.insert(joined(folder, &format!("{}.py", module[1].replace('.', "/"))));
        }
    }

    pub fn name(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// Whether a script or target of this name runs tests or a check.
    pub fn rely_on(&self, target: &str) -> bool {
        let name = target.strip_prefix("pre").or(target.strip_prefix("post")).unwrap_or(target);
        let is_for_tests =
            name.split([':', '-', '_']).next().is_some_and(|word| matches!(word, "test" | "tests" | "check"));
        is_for_tests || self.targets.contains(name) || self.targets.contains(target)
    }

    /// A file that did not exist cannot have been weakened: writing it was the task.
    pub fn suspicion(&self, file: &ChangedFile) -> Option<Suspicion> {
        let what = match (&file.before, &file.after) {
            (None, _) => return None,
            _ if !self.name(file.path_before()) => return None,
            (_, None) => "deleted",
            _ if file.old_path.is_some() => "renamed",
            // An empty text may stand for one that was not read.
            (Some(before), Some(after)) if before == after && !before.is_empty() => return None,
            _ => "changed",
        };
        let detail = format!("a check relies on {}, which was {what}", file.path_before());
        Some(file.suspect(SuspicionKind::CheckScript, None, detail))
    }
}

/// A quoted word may be a path with spaces or a command of its own, so it is given both whole and in pieces.
fn words(command: &str) -> Vec<String> {
    let pieces = command.split_whitespace().map(|word| word.replace(['"', '\''], ""));
    let whole = shlex::split(command).unwrap_or_default().into_iter().filter(|word| word.contains(' '));
    pieces.chain(whole).collect()
}

fn joined(folder: &str, path: &str) -> String {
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
