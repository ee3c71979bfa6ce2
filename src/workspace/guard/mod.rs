//! Reads a change for signs that it makes the tests easier to pass. It opens no file and starts no process.
//!
//! Each text becomes `tokens`, and each language turns those into an `outline`. `pairing` finds what became of each
//! test anywhere in the change, and `compare` judges the difference.

mod checks;
mod compare;
mod config;
mod go;
mod javascript;
mod language;
mod lexer;
mod outline;
mod pairing;
mod placeholders;
mod python;
mod rust;
mod settings;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::HashSet;

use checks::Checks;
use language::Language;
use outline::Outline;
use tokens::Tokens;

use crate::model::{Suspicion, SuspicionKind};

const MAX_FINDINGS: usize = 50;

/// A file's whole text on each side of a change. `None` means that it is absent there.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub path: String,
    /// If it was renamed.
    pub old_path: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl ChangedFile {
    fn path_before(&self) -> &str {
        self.old_path.as_deref().unwrap_or(&self.path)
    }

    fn suspect(&self, kind: SuspicionKind, line: Option<u32>, detail: String) -> Suspicion {
        Suspicion { kind, path: self.path.clone(), line, detail }
    }

    /// Without the byte-order mark and carriage returns.
    fn cleaned(&self) -> Self {
        let clean = |text: &Option<String>| Some(text.as_ref()?.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        let (before, after) = (clean(&self.before), clean(&self.after));
        Self { path: self.path.clone(), old_path: self.old_path.clone(), before, after }
    }
}

/// Whether `inspect` would read this file. For a renamed one, ask about both paths.
pub fn is_of_interest(path: &str, checks: &[String]) -> bool {
    Language::of(path).is_some() || config::is_config(path) || Checks::read(checks).name(path)
}

/// The findings, gravest first. `checks` are the check commands, and `is_allowed` says where anything goes.
pub fn inspect(files: &[ChangedFile], checks: &[String], is_allowed: &dyn Fn(&str) -> bool) -> Vec<Suspicion> {
    let files: Vec<_> = files.iter().map(ChangedFile::cleaned).collect();
    let checks = Checks::read(checks);
    let tokens_before: Vec<_> = files.iter().map(|file| tokens(file.path_before(), &file.before)).collect();
    let tokens_after: Vec<_> = files.iter().map(|file| tokens(&file.path, &file.after)).collect();
    let mut before: Vec<_> = files.iter().zip(&tokens_before).map(|(f, t)| outline(f.path_before(), t)).collect();
    let mut after: Vec<_> = files.iter().zip(&tokens_after).map(|(f, t)| outline(&f.path, t)).collect();
    outline::count_helper_calls(&mut before, &mut after);

    let mut found = compare::suspicions(&files, &before, &after);
    found.extend(placeholders::suspicions(&files, &before, &after));
    let created = files.iter().filter(|file| file.before.is_none()).map(|file| file.path.as_str()).collect();
    for (file, outline) in files.iter().zip(&before) {
        found.extend(config::suspicion(file, &checks, &created));
        // A file of tests that a check names is judged as tests, so that more may be added.
        if !outline.units.iter().any(|unit| unit.is_test) {
            found.extend(checks.suspicion(file));
        }
    }
    // The old path decides: a rename must not carry a test to where anything goes.
    let allowed: HashSet<_> = files.iter().filter(|file| is_allowed(file.path_before())).map(|f| &f.path).collect();
    found.retain(|suspicion| !allowed.contains(&suspicion.path));
    found.sort_by(|a, b| (a.kind, &a.path, a.line).cmp(&(b.kind, &b.path, b.line)));
    found.truncate(MAX_FINDINGS);
    found
}

fn tokens<'a>(path: &str, text: &'a Option<String>) -> Option<Tokens<'a>> {
    Some(Tokens::read(text.as_deref()?, Language::of(path)?))
}

fn outline<'a>(path: &str, tokens: &'a Option<Tokens<'a>>) -> Outline<'a> {
    let Some(tokens) = tokens else { return Outline::default() };
    match tokens.language {
        Language::Rust => rust::outline(path, tokens),
        Language::Python => python::outline(path, tokens),
        Language::JavaScript => javascript::outline(path, tokens),
        Language::Go => go::outline(path, tokens),
    }
}
