//! Judges the tests before a change against those after it.

use std::collections::{HashMap, HashSet};

use super::ChangedFile;
use super::language::file_name;
use super::outline::{Assertion, Mark, Outline, Unit};
use super::pairing::{Bag, Pairing, Placed};
use crate::model::text::{counted, excerpt};
use crate::model::{Suspicion, SuspicionKind as Kind};

const MAX_NAME_CHARS: usize = 100;

pub fn suspicions(files: &[ChangedFile], before: &[Outline], after: &[Outline]) -> Vec<Suspicion> {
    let pairing = Pairing::of(before, after);
    let mut gains = Gains::of(&pairing);
    let mut found = Vec::new();
    for (old, new) in &pairing.pairs {
        if let Some((kind, line, what)) = judge(old.unit, new.unit, &mut gains) {
            // A finding belongs to the file that had the test, since that is what a task may be allowed to change.
            let line = (old.file == new.file).then_some(line);
            found.push(files[old.file].suspect(kind, line, format!("{} {what}", called(old.unit))));
        }
    }
    let mut lost: HashMap<usize, Vec<&Unit>> = HashMap::new();
    for old in pairing.gone.iter().filter(|old| old.unit.is_test) {
        let mut checks = old.unit.assertions.iter().filter(|assertion| is_real(assertion)).peekable();
        let lives_on = checks.peek().is_some() && checks.all(|assertion| gains.take(old.unit, assertion));
        if !lives_on && !old.unit.is_empty() {
            lost.entry(old.file).or_default().push(old.unit);
        }
    }
    for (file, tests) in lost {
        found.extend(deletions(&files[file], &after[file], &tests));
    }
    for ((file, old), new) in files.iter().zip(before).zip(after) {
        let exclusion = first_new(&old.exclusions, &new.exclusions);
        found.extend(exclusion.map(|mark| {
            file.suspect(
                Kind::SkippedTest,
                Some(mark.line),
                format!("`{}` keeps other tests from counting", mark.shown),
            )
        }));
    }
    found.extend(unplugged_modules(files, before, after));
    found
}

fn called(unit: &Unit) -> String {
    format!("{} `{}`", if unit.is_test { "test" } else { "helper" }, excerpt(unit.name, MAX_NAME_CHARS))
}

fn is_real(assertion: &Assertion) -> bool {
    assertion.weight > 0 && !assertion.is_incidental
}

fn first_new<'a>(old: &[Mark], new: &'a [Mark]) -> Option<&'a Mark> {
    let mut old: Bag<_> = old.iter().map(|mark| mark.key).collect();
    new.iter().find(|mark| !old.take(&mark.key))
}

/// The assertions of `unit` that can fail, and that `other` lacks.
fn only_in<'a>(unit: &'a Unit, other: &Unit) -> Vec<&'a Assertion> {
    let mut others: Bag<_> = other.assertions.iter().map(|assertion| other.key(assertion)).collect();
    unit.assertions.iter().filter(|assertion| !others.take(&unit.key(assertion)) && assertion.weight > 0).collect()
}

fn literals(unit: &Unit, among: impl Iterator<Item = usize>) -> impl Iterator<Item = (usize, u64)> {
    among.filter(|at| unit.tokens.is_literal(*at)).map(|at| (at, unit.tokens.hash(at..at + 1)))
}

/// What code that runs has gained, anywhere in the change. What one test lost may have moved there.
struct Gains {
    /// Each with the conditions under which its test is skipped.
    assertions: Bag<(u64, Option<u64>)>,
    /// The literals in new tests and helpers.
    literals: HashSet<u64>,
}

impl Gains {
    fn of(pairing: &Pairing) -> Self {
        let after = || pairing.pairs.iter().map(|(_, new)| new).chain(&pairing.added).map(|new| new.unit);
        let used: HashSet<_> = after().flat_map(|unit| unit.body.clone().map(|at| unit.tokens.code(at))).collect();
        let runs = |new: &&Placed| new.unit.is_test || used.contains(new.unit.name);
        let added = || pairing.added.iter().filter(runs).map(|new| new.unit);
        let keys = |unit: &Unit, assertions: Vec<&Assertion>| -> Vec<_> {
            assertions.iter().map(|assertion| (unit.key(assertion), unit.conditions())).collect()
        };
        let of_added = added().flat_map(|unit| keys(unit, unit.assertions.iter().collect()));
        let of_kept = pairing
            .pairs
            .iter()
            .filter(|(_, new)| runs(&new))
            .flat_map(|(old, new)| keys(new.unit, only_in(new.unit, old.unit)));
        let literals = added().flat_map(|unit| literals(unit, unit.head.start..unit.body.end)).map(|(_, hash)| hash);
        Self { assertions: of_added.chain(of_kept).collect(), literals: literals.collect() }
    }

    /// Whether an assertion of `old` has moved to where it runs no less often. Each gain answers for one loss.
    fn take(&mut self, old: &Unit, assertion: &Assertion) -> bool {
        let key = old.key(assertion);
        self.assertions.take(&(key, old.conditions())) || self.assertions.take(&(key, None))
    }
}

/// The gravest thing that happened to a test or helper, and its line.
fn judge(old: &Unit, new: &Unit, gains: &mut Gains) -> Option<(Kind, u32, String)> {
    let has_checks = old.assertions.iter().any(is_real);
    if !old.is_test && !has_checks {
        return None;
    }
    if let Some(mark) = first_new(&old.skips, &new.skips).filter(|_| old.is_test || new.skips[0].shown == "return") {
        return Some((Kind::SkippedTest, mark.line, format!("may be skipped or excused by `{}`", mark.shown)));
    }
    if new.is_empty() && !old.is_empty() {
        return Some((Kind::LostAssertion, new.line, "was emptied".into()));
    }
    let mut missing = only_in(old, new);
    missing.retain(|assertion| !gains.take(old, assertion));
    let Some(first) = missing.first() else { return changed_value(old, new, gains) };
    let fresh = only_in(new, old);
    // Checks that come with the code they call count only when nothing else is left.
    let is_bare = new.assertions.iter().all(|assertion| assertion.weight == 0);
    let owed = missing.iter().filter(|assertion| !assertion.is_incidental || (is_bare && old.is_test)).count();
    let paid: usize = fresh.iter().map(|assertion| assertion.weight).sum();
    let was = old.tokens.quote(missing.iter().find(|assertion| !assertion.is_incidental).unwrap_or(first).span.clone());
    if owed > paid && !were_joined(old, &missing, new, &fresh) {
        let is_foregone = |assertion: &&Assertion| assertion.weight == 0;
        let foregone = new.assertions.iter().filter(is_foregone).nth(old.assertions.iter().filter(is_foregone).count());
        let (line, what) = match foregone.map(|assertion| assertion.span.clone()) {
            Some(span) => {
                (new.tokens.line(span.start), format!("has `{}`, which proves nothing,", new.tokens.quote(span)))
            }
            None => (new.line, format!("has lost {},", counted(owed - paid, "assertion"))),
        };
        return Some((Kind::LostAssertion, line, format!("{what} and no longer has `{was}`")));
    }
    let (line, what) = match fresh.first().map(|assertion| assertion.span.clone()) {
        Some(span) => (new.tokens.line(span.start), format!("had `{was}`, and now has `{}`", new.tokens.quote(span))),
        None => (new.line, format!("no longer has `{was}`")),
    };
    Some((Kind::ChangedAssertion, line, what))
}

/// Whether fewer assertions say what more did: they name all the same things, as in `assert_eq!((a, b), (1, 2))`.
fn were_joined(old: &Unit, missing: &[&Assertion], new: &Unit, fresh: &[&Assertion]) -> bool {
    fn things(unit: &Unit, assertions: &[&Assertion]) -> HashSet<u64> {
        let tokens = unit.tokens;
        // The first word is the assertion's own name.
        let all = assertions.iter().flat_map(|assertion| assertion.claim.clone().skip(1));
        all.filter(|at| tokens.is_word(*at) || tokens.is_literal(*at)).map(|at| tokens.hash(at..at + 1)).collect()
    }
    !fresh.is_empty() && things(old, missing).is_subset(&things(new, fresh))
}

/// An expected value may stand outside the assertion: in a table of cases, or in a variable.
fn changed_value(old: &Unit, new: &Unit, gains: &Gains) -> Option<(Kind, u32, String)> {
    let mut kept: Bag<_> = literals(new, new.head.clone().chain(new.body.clone())).map(|(_, hash)| hash).collect();
    let rest = old.rest().filter(|at| old.is_test && !is_prose(old, *at));
    let (at, _) = literals(old, rest).find(|(_, hash)| !kept.take(hash) && !gains.literals.contains(hash))?;
    Some((Kind::ChangedAssertion, new.line, format!("no longer has the value `{}`", old.tokens.quote(at..at + 1))))
}

/// A docstring, the reason for a skip, or the message of Rust's `expect`.
fn is_prose(unit: &Unit, at: usize) -> bool {
    let introduction = unit.tokens.code(at.wrapping_sub(2));
    unit.tokens.text(at).is_some()
        && (at == unit.body.start || matches!(introduction, "expect" | "ignore" | "reason" | "skip" | "Skip"))
}

fn deletions(file: &ChangedFile, after: &Outline, tests: &[&Unit]) -> Vec<Suspicion> {
    let Some(text) = &file.after else {
        let detail = format!("the file was deleted, with {}", counted(tests.len(), "test"));
        return vec![file.suspect(Kind::DeletedTest, None, detail)];
    };
    let helpers: HashMap<_, _> = after.units.iter().filter(|unit| !unit.is_test).map(|u| (u.name, u.line)).collect();
    // Each search passes over the text, and no more findings than this are shown.
    let findings = tests.iter().take(super::MAX_FINDINGS).map(|test| {
        let declaration = test.tokens.quote(test.head.end..test.head.end + 2);
        let remains = text.lines().zip(1..).find(|(line, _)| line.contains(&declaration));
        let is_comment = |line: &str| line.trim_start().starts_with(['/', '#', '*']);
        let (kind, line, what) = match (helpers.get(test.name), remains) {
            (Some(line), _) => (Kind::SkippedTest, Some(*line), "is no longer run as a test"),
            (None, Some((text, line))) if is_comment(text) => (Kind::SkippedTest, Some(line), "was commented out"),
            (None, _) => (Kind::DeletedTest, None, "was deleted"),
        };
        file.suspect(kind, line, format!("{} {what}", called(test)))
    });
    findings.collect()
}

/// In Rust a file of tests runs only while a `mod` line names it.
fn unplugged_modules(files: &[ChangedFile], before: &[Outline], after: &[Outline]) -> Vec<Suspicion> {
    let left = files.iter().filter(|file| file.after.is_none() || file.old_path.is_some());
    let left: HashSet<_> =
        left.map(|file| file_name(file.path_before().trim_end_matches("/mod.rs").trim_end_matches(".rs"))).collect();
    let mut found = Vec::new();
    let mut arrived = Vec::new();
    for (old, new) in before.iter().zip(after) {
        let old: HashSet<_> = old.modules.iter().map(|(name, _)| name).collect();
        arrived.extend(new.modules.iter().map(|(name, _)| *name).filter(|name| !old.contains(name)));
    }
    let mut arrived: Bag<_> = arrived.into_iter().collect();
    for ((file, old), new) in files.iter().zip(before).zip(after) {
        let kept: HashMap<_, _> = new.modules.iter().map(|(name, skips)| (name, skips)).collect();
        for (name, skips) in &old.modules {
            let (line, what) = match kept.get(name).map(|new_skips| first_new(skips, new_skips)) {
                Some(Some(mark)) => (Some(mark.line), format!("may be skipped by `{}`", mark.shown)),
                None if !left.contains(name) && !arrived.take(name) => (None, "is no longer compiled".into()),
                Some(None) | None => continue,
            };
            found.push(file.suspect(Kind::SkippedTest, line, format!("the test module `{name}` {what}")));
        }
    }
    found
}
