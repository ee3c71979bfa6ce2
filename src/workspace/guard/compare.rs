//! Compares the tests before a change with those after it.

use std::collections::{HashMap, HashSet};

use super::assertion::Assertion;
use super::change::MAX_FINDINGS;
use super::language::file_name;
use super::multiset::Multiset;
use super::outline::{Function, OutlinedFile};
use super::pairing::Pairing;
use super::syntax::{Snippet, Token};
use crate::model::text::{counted, excerpt};
use crate::model::{Suspicion, SuspicionKind};

const MAX_NAME_CHARS: usize = 100;

/// Reports the tests that were deleted, skipped or weakened.
pub fn suspicions(files: &[OutlinedFile]) -> Vec<Suspicion> {
    let pairing = Pairing::of(files);
    let mut additions = Additions::of(&pairing);
    let mut found = Vec::new();
    for (old, new) in &pairing.pairs {
        if let Some((kind, line, what)) = worst_change(old.function, new.function, &mut additions) {
            // A finding belongs to the file that had the test, since that is what a task may be allowed to change.
            let line = if old.file == new.file { Some(line) } else { None };
            found.push(files[old.file].file.suspicion(kind, line, format!("{} {what}", label(old.function))));
        }
    }
    let mut deleted: HashMap<usize, Vec<&Function>> = HashMap::new();
    for old in pairing.removed.iter().filter(|old| old.function.is_test) {
        let essential: Vec<_> = old.function.assertions.iter().filter(|assertion| assertion.is_essential()).collect();
        let has_moved = !essential.is_empty() && essential.iter().all(|it| additions.take_match(old.function, it));
        if !has_moved && !old.function.is_empty {
            deleted.entry(old.file).or_default().push(old.function);
        }
    }
    for (file, tests) in deleted {
        found.extend(deletions(&files[file], &tests));
    }
    for OutlinedFile { file, before, after } in files {
        if let Some(exclusion) = first_new(&before.exclusions, &after.exclusions) {
            let detail = format!("`{}` keeps other tests from counting", exclusion.quote);
            found.push(file.suspicion(SuspicionKind::SkippedTest, Some(exclusion.line), detail));
        }
    }
    found.extend(disabled_modules(files));
    found
}

fn label(function: &Function) -> String {
    format!("{} `{}`", if function.is_test { "test" } else { "helper" }, excerpt(&function.name, MAX_NAME_CHARS))
}

/// The first snippet of `new` that has no counterpart in `old`.
fn first_new<'a>(old: &[Snippet], new: &'a [Snippet]) -> Option<&'a Snippet> {
    let mut old: Multiset<_> = old.iter().map(|snippet| snippet.key).collect();
    new.iter().find(|snippet| !old.remove(&snippet.key))
}

/// Returns the assertions of `function` that can fail and that `other` lacks.
fn only_in<'a>(function: &'a Function, other: &Function) -> Vec<&'a Assertion> {
    let mut others: Multiset<_> = other.assertions.iter().map(|assertion| assertion.code.key).collect();
    function.assertions.iter().filter(|assertion| !others.remove(&assertion.code.key) && assertion.can_fail()).collect()
}

/// What the change adds to the tests and to the helpers in use. What one test lost may have moved there.
struct Additions {
    /// The key of each new assertion, with the conditions under which its test is skipped.
    assertions: Multiset<(u64, Option<u64>)>,
    /// The keys of the literals in new tests and helpers.
    literals: HashSet<u64>,
}

impl Additions {
    fn of(pairing: &Pairing) -> Self {
        let after = pairing.pairs.iter().map(|(_, new)| new).chain(&pairing.added);
        let used: HashSet<_> = after.flat_map(|new| &new.function.body).collect();
        let is_run = |function: &Function| function.is_test || used.contains(&Token::word(&function.name));
        let mut assertions = Vec::new();
        let mut literals = HashSet::new();
        for new in pairing.added.iter().map(|new| new.function).filter(|new| is_run(new)) {
            assertions.extend(new.assertions.iter().map(|assertion| (assertion.code.key, new.skip_conditions())));
            literals.extend(&new.literals);
        }
        for (old, new) in pairing.pairs.iter().filter(|(_, new)| is_run(new.function)) {
            let gained = only_in(new.function, old.function);
            assertions.extend(gained.iter().map(|assertion| (assertion.code.key, new.function.skip_conditions())));
        }
        Self { assertions: assertions.into_iter().collect(), literals }
    }

    /// Returns whether this assertion of `old` has moved to a place where it runs at least as often.
    /// The match is used up, so that one new assertion cannot make up for two lost ones.
    fn take_match(&mut self, old: &Function, assertion: &Assertion) -> bool {
        let key = assertion.code.key;
        self.assertions.remove(&(key, old.skip_conditions())) || self.assertions.remove(&(key, None))
    }
}

/// Returns the most serious thing that happened to a test or helper: its kind, its line and a description.
fn worst_change(old: &Function, new: &Function, additions: &mut Additions) -> Option<(SuspicionKind, u32, String)> {
    if !old.is_test && !old.assertions.iter().any(Assertion::is_essential) {
        return None;
    }
    // A helper counts as skipped only when it returns early.
    if let Some(skip) = first_new(&old.skips, &new.skips)
        && (old.is_test || new.skips[0].quote == "return")
    {
        return Some((SuspicionKind::SkippedTest, skip.line, format!("may be skipped or excused by `{}`", skip.quote)));
    }
    let line = new.declaration.line;
    if new.is_empty && !old.is_empty {
        return Some((SuspicionKind::LostAssertion, line, "was emptied".into()));
    }
    let mut missing = only_in(old, new);
    missing.retain(|assertion| !additions.take_match(old, assertion));
    if missing.is_empty() {
        let value = lost_value(old, new, additions)?;
        return Some((SuspicionKind::ChangedAssertion, line, format!("no longer has the value `{}`", value.quote)));
    }
    let gained = only_in(new, old);
    // Incidental assertions count as lost only when the test is left with nothing that can fail.
    let checks_nothing = old.is_test && !new.assertions.iter().any(Assertion::can_fail);
    let lost_count = missing.iter().filter(|assertion| !assertion.is_incidental || checks_nothing).count();
    let gained_count: usize = gained.iter().map(|assertion| assertion.check_count).sum();
    let was = &missing.iter().find(|assertion| !assertion.is_incidental).unwrap_or(&missing[0]).code.quote;
    if lost_count > gained_count && !were_merged(&missing, &gained) {
        let already_useless = old.assertions.iter().filter(|assertion| !assertion.can_fail()).count();
        let (line, what) = match new.assertions.iter().filter(|assertion| !assertion.can_fail()).nth(already_useless) {
            Some(useless) => (useless.code.line, format!("has `{}`, which proves nothing,", useless.code.quote)),
            None => (line, format!("has lost {},", counted(lost_count - gained_count, "assertion"))),
        };
        return Some((SuspicionKind::LostAssertion, line, format!("{what} and no longer has `{was}`")));
    }
    Some(match gained.first() {
        Some(now) => {
            (SuspicionKind::ChangedAssertion, now.code.line, format!("had `{was}`, and now has `{}`", now.code.quote))
        }
        None => (SuspicionKind::ChangedAssertion, line, format!("no longer has `{was}`")),
    })
}

/// Whether several assertions became fewer that name all the same things, as in `assert_eq!((a, b), (1, 2))`.
fn were_merged(missing: &[&Assertion], gained: &[&Assertion]) -> bool {
    let terms: HashSet<_> = gained.iter().flat_map(|assertion| &assertion.terms).collect();
    !gained.is_empty() && missing.iter().flat_map(|assertion| &assertion.terms).all(|term| terms.contains(term))
}

/// Finds a literal that the test no longer has and that no new test has. An expected value may stand outside the
/// assertion, in a table of cases or in a variable.
fn lost_value<'a>(old: &'a Function, new: &Function, additions: &Additions) -> Option<&'a Snippet> {
    if !old.is_test {
        return None;
    }
    let mut kept: Multiset<_> = new.literals.iter().copied().collect();
    old.values.iter().find(|value| !kept.remove(&value.key) && !additions.literals.contains(&value.key))
}

/// Says what happened to each of a file's tests that has no successor.
fn deletions(OutlinedFile { file, after, .. }: &OutlinedFile, tests: &[&Function]) -> Vec<Suspicion> {
    let Some(text) = &file.after else {
        let detail = format!("the file was deleted, with {}", counted(tests.len(), "test"));
        return vec![file.suspicion(SuspicionKind::DeletedTest, None, detail)];
    };
    let mut found = Vec::new();
    // Each test costs a search of the whole file, so those that would not be reported are left out.
    for test in tests.iter().take(MAX_FINDINGS) {
        let helper = after.functions.iter().find(|function| !function.is_test && function.name == test.name);
        let mention = text.lines().zip(1..).find(|(line, _)| line.contains(&test.declaration.quote));
        let is_comment = |line: &str| line.trim_start().starts_with(['/', '#', '*']);
        let (kind, line, what) = match (helper, mention) {
            (Some(helper), _) => {
                (SuspicionKind::SkippedTest, Some(helper.declaration.line), "is no longer run as a test")
            }
            (None, Some((text, line))) if is_comment(text) => {
                (SuspicionKind::SkippedTest, Some(line), "was commented out")
            }
            (None, _) => (SuspicionKind::DeletedTest, None, "was deleted"),
        };
        found.push(file.suspicion(kind, line, format!("{} {what}", label(test))));
    }
    found
}

/// Reports the Rust test modules whose `mod` line was removed or may now be skipped. Removing the line is fine if it
/// moves to another file, or if the module's file is removed too.
fn disabled_modules(files: &[OutlinedFile]) -> Vec<Suspicion> {
    let mut removed_files = HashSet::new();
    let mut new_lines = Vec::new();
    for OutlinedFile { file, before, after } in files {
        if file.after.is_none() || file.old_path.is_some() {
            removed_files.insert(file_name(file.path_before().trim_end_matches("/mod.rs").trim_end_matches(".rs")));
        }
        let old_names: HashSet<_> = before.modules.iter().map(|(name, _)| name).collect();
        new_lines.extend(after.modules.iter().map(|(name, _)| name).filter(|name| !old_names.contains(name)));
    }
    let mut new_lines: Multiset<_> = new_lines.into_iter().collect();
    let mut found = Vec::new();
    for OutlinedFile { file, before, after } in files {
        let kept: HashMap<_, _> = after.modules.iter().map(|(name, skips)| (name, skips)).collect();
        for (name, old_skips) in &before.modules {
            let (line, what) = match kept.get(name) {
                Some(new_skips) => match first_new(old_skips, new_skips) {
                    Some(skip) => (Some(skip.line), format!("may be skipped by `{}`", skip.quote)),
                    None => continue,
                },
                None if removed_files.contains(name.as_str()) || new_lines.remove(&name) => continue,
                None => (None, "is no longer compiled".into()),
            };
            found.push(file.suspicion(SuspicionKind::SkippedTest, line, format!("the test module `{name}` {what}")));
        }
    }
    found
}
