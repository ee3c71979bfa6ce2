//! Python's tests, as pytest and unittest collect them.

use std::collections::HashSet;

use super::language::{file_name, is_test_code};
use super::outline::{Assertion, Grammar, Mark, Outline, Unit, is_named_as_assertion};
use super::placeholders::says_unfinished;
use super::tokens::{Span, Tokens};

const GRAMMAR: Grammar = Grammar { assertion, skip, inner_function };
/// Classes that lie deeper are not read.
const MAX_DEPTH: usize = 8;

/// The file or class that a function is in.
#[derive(Clone, Default)]
struct Around {
    depth: usize,
    is_test_code: bool,
    is_collected: bool,
    is_abstract: bool,
    skips: Vec<Mark>,
}

pub fn outline<'a>(path: &str, tokens: &'a Tokens<'a>) -> Outline<'a> {
    let is_collected = file_name(path).starts_with("test") || path.ends_with("_test.py");
    let around = Around { is_test_code: is_test_code(path), is_collected, ..Around::default() };
    let mut outline = Outline::default();
    read_block(&mut outline, tokens, 0..tokens.end(), around);
    outline
}

/// A statement with its decorators, and all that is indented below it.
pub struct Statement {
    pub head: Span,
    pub end: usize,
}

pub fn statements(tokens: &Tokens, block: Span) -> Vec<Statement> {
    let (mut found, mut start, mut at) = (Vec::new(), block.start, block.start);
    while at < block.end {
        let end = statement_end(tokens, at).min(block.end);
        if tokens.code(at) != "@" {
            found.push(Statement { head: start..at + usize::from(tokens.code(at) == "async"), end });
            start = end;
        }
        at = end;
    }
    found
}

fn statement_end(tokens: &Tokens, start: usize) -> usize {
    let own = tokens.indent(start).unwrap_or(usize::MAX);
    let is_next = |at: &usize| tokens.indent(*at).is_some_and(|indent| indent <= own);
    tokens.level(tokens.past(start)..tokens.end()).find(is_next).unwrap_or(tokens.end())
}

fn read_block<'a>(outline: &mut Outline<'a>, tokens: &'a Tokens<'a>, block: Span, mut around: Around) {
    const MAX_SKIPS: usize = 16;
    let statements = statements(tokens, block);
    let skips_in = |span: Span| span.filter_map(|at| skip(tokens, at)).take(MAX_SKIPS).map(|at| Mark::of(tokens, at));
    for Statement { head, end } in &statements {
        let is_setup = tokens.code(head.end + 1).to_lowercase().starts_with("setup");
        if is_setup || !matches!(tokens.code(head.end), "def" | "class" | "import" | "from") {
            around.skips.extend(skips_in(head.end..*end));
            around.skips.truncate(MAX_SKIPS);
        }
    }
    // Of two definitions with one name, the later replaces the earlier.
    let mut defined = HashSet::new();
    for Statement { head, end } in statements.into_iter().rev() {
        let (keyword, name) = (tokens.code(head.end), tokens.code(head.end + 1));
        let Some(colon) = tokens.find(head.end, &[":"]).filter(|colon| *colon < end) else { continue };
        let (body, mut inner) = (colon + 1..end, Around { depth: around.depth + 1, ..around.clone() });
        inner.skips.extend(skips_in(head.clone()));
        if matches!(keyword, "def" | "class") && !defined.insert(name) {
            inner.skips.push(Mark { key: 0, shown: format!("a second {name}"), line: tokens.line(head.end) });
        }
        let mentions = |span: Span, words: &[&str]| {
            span.into_iter().any(|at| words.iter().any(|word| tokens.code(at).contains(word)))
        };
        match keyword {
            "def" if around.is_test_code => {
                let is_test = around.is_collected && name.starts_with("test") && !mentions(head.clone(), &["fixture"]);
                let mut unit = Unit { is_test, ..Unit::read(tokens, &GRAMMAR, name, head, body) };
                unit.skips.extend(inner.skips);
                outline.units.push(unit);
            }
            "def" if around.is_abstract || mentions(head.clone(), &["abstract", "overload", "singledispatch"]) => {}
            "def" => {
                let found = body.clone().filter_map(|at| placeholder(tokens, at, body.start));
                outline.placeholders.extend(found.map(|mark| (name, mark)));
            }
            "class" if around.depth < MAX_DEPTH => {
                let has_bases = tokens.code(head.end + 2) == "(" && !tokens.reads(head.end + 3, "object )");
                inner.is_collected &= has_bases || name.starts_with("Test") || name.contains("Mixin");
                inner.is_abstract = mentions(head.end..colon, &["ABC", "Protocol"])
                    || mentions(head.end + 1..head.end + 2, &["Abstract", "Base", "Interface", "Mixin"]);
                read_block(outline, tokens, body, inner);
            }
            "if" | "else" | "try" | "with" if around.depth < MAX_DEPTH => {
                inner.skips.push(Mark::of(tokens, head.end..colon));
                read_block(outline, tokens, body, inner);
            }
            _ => {}
        }
    }
}

/// Under a condition, the error usually refuses a case on purpose.
fn placeholder(tokens: &Tokens, at: usize, body_start: usize) -> Option<Mark> {
    if tokens.code(at) != "raise" {
        return None;
    }
    let message = tokens.text(at + 3).filter(|_| tokens.code(at + 2) == "(").unwrap_or_default().to_lowercase();
    let is_for_heirs = ["subclass", "overrid", "abstract"].iter().any(|word| message.contains(word));
    let is_bare = tokens.code(at + 1) == "NotImplementedError" && tokens.indent(at) == tokens.indent(body_start);
    (!is_for_heirs && (is_bare || says_unfinished(&message))).then(|| Mark::of(tokens, at..at + 2))
}

fn assertion(tokens: &Tokens, at: usize) -> Option<Assertion> {
    let name = tokens.code(at);
    if name == "assert" {
        let is_past = |next: &usize| tokens.indent(*next).is_some() || tokens.code(*next) == ";";
        let end = tokens.level(at + 1..tokens.end()).find(is_past).unwrap_or(tokens.end());
        let mut claim = tokens.parts(at + 1..end).into_iter().next()?;
        if tokens.code(claim.start) == "(" && tokens.past(claim.start) == claim.end {
            claim = tokens.inside(claim.start);
            // A tuple is always true.
            if tokens.parts(claim.clone()).len() > 1 {
                return Some(Assertion { weight: 0, ..Assertion::opaque(at..end) });
            }
        }
        return Some(Assertion::on(tokens, at..end, &[claim]));
    }
    match name {
        _ if tokens.code(at + 1) != "(" => None,
        "assertTrue" | "assertFalse" | "assertIsNone" | "assertIsNotNone" => {
            Some(Assertion::call(tokens, at, at + 1, 1))
        }
        "assertEqual" | "assertNotEqual" | "assertIs" | "assertIn" => Some(Assertion::call(tokens, at, at + 1, 2)),
        _ => (matches!(name, "raises" | "warns" | "fail") || is_named_as_assertion(name))
            .then(|| Assertion::opaque(at..tokens.past(at + 1))),
    }
}

fn skip(tokens: &Tokens, at: usize) -> Option<Span> {
    let is_the_runners = match tokens.code_before(at) {
        "." => matches!(tokens.code_before(at - 1), "pytest" | "mark" | "unittest"),
        before => before == "@",
    };
    match tokens.code(at) {
        "skip" | "xfail" | "exit" if is_the_runners => Some(at..at + 1),
        // The condition is part of the mark, so that widening it is seen.
        "skipif" | "skipIf" | "skipUnless" if tokens.code(at + 1) == "(" => {
            Some(at..tokens.find(at + 2, &[","]).unwrap_or(tokens.past(at + 1)).min(at + 50))
        }
        "skipTest" | "SkipTest" | "expectedFailure" | "importorskip" => Some(at..at + 1),
        "__test__" if tokens.reads(at + 1, "= False") => Some(at..at + 3),
        "except" | "suppress" if tokens.holds(at + 1..at + 3, &["AssertionError"]) => Some(at..at + 3),
        _ => None,
    }
}

fn inner_function(tokens: &Tokens, at: usize) -> Option<usize> {
    let starts_one = tokens.code(at) == "def" || tokens.reads(at, "async def");
    (starts_one && tokens.indent(at).is_some()).then(|| statement_end(tokens, at))
}
