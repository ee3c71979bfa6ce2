//! Tests in JavaScript and TypeScript, as Jest, Vitest, Mocha, Playwright, AVA and Node's runner write them.

use super::language::is_test_code;
use super::outline::{Assertion, Grammar, Mark, Outline, Unit, is_named_as_assertion};
use super::placeholders::says_unfinished;
use super::tokens::{Span, Tokens};

const GRAMMAR: Grammar = Grammar { assertion, skip, inner_function };
const SKIPS: [&str; 8] = ["skip", "todo", "skipIf", "runIf", "failing", "fails", "fail", "fixme"];
const VARIANTS: [&str; 9] =
    ["only", "each", "for", "concurrent", "serial", "sequential", "parallel", "describe", "test"];
/// A test inherits no more marks than this from the suites around it.
const MAX_SKIPS: usize = 16;

pub fn outline<'a>(path: &str, tokens: &'a Tokens<'a>) -> Outline<'a> {
    let mut outline = Outline::default();
    if !is_test_code(path) {
        outline.placeholders.extend((0..tokens.end()).filter_map(|at| Some(("", placeholder(tokens, at)?))));
        return outline;
    }
    // Each mark holds until the end of its suite.
    let mut around: Vec<(usize, Mark)> = Vec::new();
    let (mut at, mut suite_ends) = (0, Vec::new());
    while at < tokens.end() {
        around.retain(|(end, _)| *end > at);
        while suite_ends.pop_if(|end| *end <= at).is_some() {}
        if let Some(call) = Call::at(tokens, at) {
            let (skips, exclusions) = call.marks(tokens);
            outline.exclusions.extend(exclusions);
            if call.is_suite {
                suite_ends.push(tokens.past(call.opener));
                around.extend(skips.into_iter().map(|skip| (tokens.past(call.opener), skip)));
                at = call.opener;
            } else {
                let mut unit = call.test(tokens);
                unit.skips.extend(skips.into_iter().chain(around.iter().map(|(_, skip)| skip.clone())));
                outline.units.push(unit);
                at = tokens.past(call.opener);
            }
        } else if let Some((name, body)) = helper(tokens, at) {
            let end = body.end;
            outline.units.push(Unit::read(tokens, &GRAMMAR, name, at..at, body));
            at = end;
        } else {
            let end = suite_ends.last().copied().unwrap_or(tokens.end());
            around.extend(skip(tokens, at).map(|span| (end, Mark::of(tokens, span))));
            at += 1;
        }
        around.truncate(MAX_SKIPS);
    }
    outline
}

/// `it.skip.each(table)("title", ...)` and its kin.
struct Call {
    start: usize,
    /// Of the arguments that begin with the title.
    opener: usize,
    is_suite: bool,
}

impl Call {
    fn at(tokens: &Tokens, start: usize) -> Option<Self> {
        let mut is_suite = match tokens.code(start) {
            "describe" | "xdescribe" | "fdescribe" | "context" | "xcontext" | "suite" => true,
            "it" | "xit" | "fit" | "test" | "xtest" | "specify" | "Deno" => false,
            _ => return None,
        };
        if matches!(tokens.code_before(start), "." | "function") {
            return None;
        }
        let mut at = start + 1;
        while tokens.code(at) == "." {
            let word = tokens.code(at + 1);
            if !SKIPS.contains(&word) && !VARIANTS.contains(&word) {
                return None;
            }
            is_suite |= word == "describe";
            at = if matches!(word, "each" | "for" | "skipIf" | "runIf") { tokens.past(at + 2) } else { at + 2 };
        }
        // Playwright's `test.skip(condition, "reason")` declares no test.
        let is_statement = SKIPS.contains(&tokens.code_before(at)) && tokens.text(at + 1).is_none();
        (tokens.code(at) == "(" && !is_statement).then_some(Self { start, opener: at, is_suite })
    }

    /// Those that skip this test, and those that skip all others.
    fn marks(&self, tokens: &Tokens) -> (Vec<Mark>, Vec<Mark>) {
        let parts = tokens.parts(tokens.inside(self.opener));
        let options = parts.get(1).map(|part| part.start).filter(|start| tokens.code(*start) == "{");
        let options = options.into_iter().flat_map(|opener| tokens.level(tokens.inside(opener)));
        let words: Vec<_> = (tokens.level(self.start..self.opener))
            .chain(options.filter(|at| !tokens.reads(at + 1, ": false")))
            .collect();
        let marks = |key, is_one: &dyn Fn(&str) -> bool| {
            let found = words.iter().filter(|at| is_one(tokens.code(**at)));
            found.map(|at| Mark { key, ..Mark::of(tokens, *at..at + 1) }).collect()
        };
        (
            marks(0, &|word| SKIPS.contains(&word) || matches!(word, "xit" | "xtest" | "xdescribe" | "xcontext")),
            marks(1, &|word| matches!(word, "only" | "fit" | "fdescribe")),
        )
    }

    fn test<'a>(&self, tokens: &'a Tokens<'a>) -> Unit<'a> {
        let name = tokens.text(self.opener + 1).unwrap_or(tokens.code(self.opener + 1));
        let parts = tokens.parts(tokens.inside(self.opener));
        let body = parts.iter().find_map(|part| function_body(tokens, part.start, part.end));
        // The test may be a function that is named here.
        let body = body.or(parts.get(1).cloned()).unwrap_or(self.opener..self.opener);
        Unit { is_test: true, ..Unit::read(tokens, &GRAMMAR, name, self.start..self.opener, body) }
    }
}

/// If a function starts at `start`. One without braces reaches to `end`.
fn function_body(tokens: &Tokens, start: usize, end: usize) -> Option<Span> {
    let start = start + usize::from(tokens.code(start) == "async");
    if tokens.code(start) == "function" {
        return Some(tokens.inside(tokens.find(start, &["{"])?));
    }
    let after_parameters = tokens.past(start);
    let arrow = if tokens.code(after_parameters) == ":" { tokens.find(start, &["="])? } else { after_parameters };
    let body = tokens.reads(arrow, "= >").then_some(arrow + 2)?;
    Some(if tokens.code(body) == "{" { tokens.inside(body) } else { body..end.max(body) })
}

/// A named function that declares no tests of its own.
fn helper<'a>(tokens: &Tokens<'a>, at: usize) -> Option<(&'a str, Span)> {
    const MAX_HELPER_TOKENS: usize = 2000;
    let body = match tokens.code(at) {
        "function" if tokens.is_word(at + 1) => function_body(tokens, at, at)?,
        "const" if tokens.code(at + 2) == "=" => function_body(tokens, at + 3, tokens.find(at, &[";"]).unwrap_or(at))?,
        _ => return None,
    };
    let is_helper = body.len() < MAX_HELPER_TOKENS && body.clone().all(|at| Call::at(tokens, at).is_none());
    is_helper.then(|| (tokens.code(at + 1), body))
}

fn placeholder(tokens: &Tokens, at: usize) -> Option<Mark> {
    let is_one = tokens.reads(at, "throw new")
        && (tokens.code(at + 2).starts_with("NotImplemented") || tokens.text(at + 4).is_some_and(says_unfinished));
    is_one.then(|| Mark::of(tokens, at..tokens.past(at + 3).min(at + 8)))
}

/// The end of `.a.b(c).d`, and the opening bracket of its last call.
fn chain(tokens: &Tokens, mut at: usize) -> (usize, Option<usize>) {
    const MAX_LINKS: usize = 32;
    let mut last_call = None;
    for _ in 0..MAX_LINKS {
        match tokens.code(at) {
            "." => at += 2,
            "(" => (last_call, at) = (Some(at), tokens.past(at)),
            _ => break,
        }
    }
    (at, last_call)
}

fn assertion(tokens: &Tokens, at: usize) -> Option<Assertion> {
    let (name, next) = (tokens.code(at), tokens.code(at + 1));
    match name {
        "expect" if next == "(" => {
            let (end, matcher) = chain(tokens, tokens.past(at + 1));
            let first_of = |opener| tokens.parts(tokens.inside(opener)).into_iter().next();
            let operands: Vec<_> = [Some(at + 1), matcher].into_iter().flatten().filter_map(first_of).collect();
            let mut assertion = Assertion { claim: at..end, ..Assertion::on(tokens, at..end, &operands) };
            // Without a matcher nothing is checked, unless this is Supertest's `.expect(200)`.
            if tokens.code_before(at) == "." {
                assertion.weight = 1;
            } else if end == tokens.past(at + 1) {
                assertion.weight = 0;
            }
            Some(assertion)
        }
        "assert" if next == "(" => Some(Assertion::call(tokens, at, at + 1, 1)),
        "assert" | "t" if next == "." => {
            let (end, opener) = chain(tokens, at + 1);
            let opener = opener?;
            match tokens.code_before(opener) {
                "ok" | "true" | "false" | "truthy" | "falsy" | "isTrue" => Some(Assertion::call(tokens, at, opener, 1)),
                method if method.ends_with("qual") || matches!(method, "is" | "not" | "same" | "match") => {
                    Some(Assertion::call(tokens, at, opener, 2))
                }
                method => (name == "assert" || method.starts_with("throws")).then(|| Assertion::opaque(at..end)),
            }
        }
        "expect" | "should" if next == "." || next == "(" => Some(Assertion::opaque(at..chain(tokens, at + 1).0)),
        _ => (next == "(" && is_named_as_assertion(name)).then(|| Assertion::opaque(at..chain(tokens, at + 1).0)),
    }
}

fn skip(tokens: &Tokens, at: usize) -> Option<Span> {
    let is_the_runners = matches!(tokens.code(at), "this" | "t" | "test" | "ctx" | "context" | "testInfo");
    let skips = is_the_runners && [". skip (", ". todo (", ". fixme ("].iter().any(|code| tokens.reads(at + 1, code));
    skips.then_some(at..at + 3)
}

fn inner_function(tokens: &Tokens, at: usize) -> Option<usize> {
    match tokens.code(at) {
        "=" if tokens.reads(at + 1, "> {") => Some(tokens.past(at + 2)),
        "function" => tokens.find(at, &["{"]).map(|opener| tokens.past(opener)),
        _ => None,
    }
}
