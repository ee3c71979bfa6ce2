//! Go's tests, with the standard library or Testify.

use super::outline::{Assertion, Grammar, Mark, Outline, Unit, is_named_as_assertion};
use super::placeholders::says_unfinished;
use super::tokens::{Span, Tokens, combined};

const GRAMMAR: Grammar = Grammar { assertion, skip, inner_function };

pub fn outline<'a>(path: &str, tokens: &'a Tokens<'a>) -> Outline<'a> {
    let (mut outline, constraint, mut end) = (Outline::default(), build_constraint(tokens), 0);
    for at in tokens.level(0..tokens.end()).filter(|at| tokens.code(*at) == "func") {
        let Some(opener) = body_opener(tokens, at).filter(|_| at >= end) else { continue };
        let name = tokens.code(if tokens.code(at + 1) == "(" { tokens.past(at + 1) } else { at + 1 });
        let body = tokens.inside(opener);
        end = body.end;
        if !path.ends_with("_test.go") {
            let is_placeholder =
                |at: &usize| tokens.reads(*at, "panic (") && tokens.text(at + 2).is_some_and(says_unfinished);
            outline.placeholders.extend(body.filter(is_placeholder).map(|at| (name, Mark::of(tokens, at..at + 4))));
        } else if name == "TestMain" {
            // The suite passes if it is not run, or if its result is thrown away.
            if !tokens.holds(body.clone(), &["Run", "VerifyTestMain", "Main"]) {
                outline
                    .exclusions
                    .push(Mark { shown: "TestMain without m.Run".into(), ..Mark::of(tokens, at..at + 2) });
            }
            let exits = body.filter(|at| tokens.reads(*at, "os . Exit ( 0 )"));
            outline.exclusions.extend(exits.map(|at| Mark::of(tokens, at..at + 6)));
        } else {
            let rest = ["Test", "Fuzz", "Example"].iter().find_map(|prefix| name.strip_prefix(prefix));
            let is_test = rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase));
            let mut unit = Unit { is_test, ..Unit::read(tokens, &GRAMMAR, name, at..at, body) };
            unit.skips.extend(constraint.clone());
            outline.units.push(unit);
        }
    }
    outline
}

/// Types in a signature may have braces too.
fn body_opener(tokens: &Tokens, from: usize) -> Option<usize> {
    let opener = tokens.find(from, &["{"])?;
    let is_of_a_type = matches!(tokens.code_before(opener), "interface" | "struct");
    if is_of_a_type { tokens.find(tokens.past(opener), &["{"]) } else { Some(opener) }
}

/// It is written as a comment above the package clause.
fn build_constraint(tokens: &Tokens) -> Option<Mark> {
    let mut header = tokens.source.lines().zip(1..tokens.line(0));
    let (text, line) = header.find(|(text, _)| text.starts_with("//go:build") || text.starts_with("// +build"))?;
    let tags = text.split_whitespace().skip_while(|word| !word.ends_with("build")).skip(1);
    Some(Mark { key: combined(tags.flat_map(str::bytes).map(u64::from)), shown: text.chars().take(80).collect(), line })
}

fn is_failure(tokens: &Tokens, at: usize) -> bool {
    let fails = matches!(tokens.code(at + 2), "Error" | "Errorf" | "Fatal" | "Fatalf" | "Fail" | "FailNow");
    fails && tokens.code(at + 1) == "." && matches!(tokens.code(at), "t" | "tb" | "tt" | "b" | "f")
}

fn assertion(tokens: &Tokens, at: usize) -> Option<Assertion> {
    let name = tokens.code(at);
    match name {
        // The claim is the condition under which the test fails.
        "if" => {
            let opener = tokens.find(at, &["{"])?;
            tokens.level(tokens.inside(opener)).find(|at| is_failure(tokens, *at))?;
            let condition = tokens.find(at, &[";", "{"]).filter(|end| *end < opener).unwrap_or(at) + 1..opener;
            let is_incidental = condition.len() == 4 && tokens.reads(condition.start, "err ! = nil");
            Some(Assertion { is_incidental, ..Assertion::on(tokens, at..tokens.past(opener), &[condition]) })
        }
        "assert" | "require" | "s" | "suite" if tokens.code(at + 1) == "." && tokens.code(at + 3) == "(" => {
            let arguments = tokens.parts(tokens.inside(at + 3));
            let operands = &arguments[usize::from(tokens.reads(at + 4, "t ,")).min(arguments.len())..];
            let span = at..tokens.past(at + 3);
            let on = |count: usize| Assertion::on(tokens, span.clone(), &operands[..count.min(operands.len())]);
            match tokens.code(at + 2) {
                "NoError" => Some(Assertion { is_incidental: true, ..on(1) }),
                "True" | "False" | "Nil" | "NotNil" => Some(on(1)),
                "Equal" | "NotEqual" => Some(on(2)),
                _ => matches!(name, "assert" | "require").then(|| Assertion::opaque(span)),
            }
        }
        _ if is_failure(tokens, at) => {
            Some(Assertion { claim: at..at + 1, ..Assertion::opaque(at..tokens.past(at + 3)) })
        }
        _ => (tokens.code(at + 1) == "(" && is_named_as_assertion(name))
            .then(|| Assertion::opaque(at..tokens.past(at + 1))),
    }
}

fn skip(tokens: &Tokens, at: usize) -> Option<Span> {
    let is_the_runners =
        matches!(tokens.code_before(at), "t" | "tb" | "tt" | "b" | "f") || tokens.reads(at.saturating_sub(3), "T ( )");
    let skips = tokens.code(at) == "." && matches!(tokens.code(at + 1), "Skip" | "Skipf" | "SkipNow");
    (skips && is_the_runners).then_some(at + 1..at + 2)
}

/// A function that is given a `testing.T` is a subtest, and so part of the test.
fn inner_function(tokens: &Tokens, at: usize) -> Option<usize> {
    let is_one = tokens.reads(at, "func (") && !tokens.holds(at + 2..at + 6, &["testing"]);
    is_one.then(|| body_opener(tokens, at)).flatten().map(|opener| tokens.past(opener))
}
