//! What the guard knows of a source file, in any language.

use std::collections::HashMap;

use super::language::Language;
use super::tokens::{Span, Tokens, combined};

#[derive(Default)]
pub struct Outline<'a> {
    pub units: Vec<Unit<'a>>,
    /// Marks such as `.only`, which keep all other tests from running.
    pub exclusions: Vec<Mark>,
    /// Rust's `mod name;` lines that bring in tests, each with the conditions on it.
    pub modules: Vec<(&'a str, Vec<Mark>)>,
    /// Each with the name of the function that it is in.
    pub placeholders: Vec<(&'a str, Mark)>,
}

/// A piece of code that matters by being there.
#[derive(Clone)]
pub struct Mark {
    /// Equal for marks that mean the same.
    pub key: u64,
    pub shown: String,
    pub line: u32,
}

impl Mark {
    pub fn of(tokens: &Tokens, span: Span) -> Self {
        Self { key: tokens.hash(span.clone()), line: tokens.line(span.start), shown: tokens.quote(span) }
    }
}

/// A test, or another function in test code.
pub struct Unit<'a> {
    pub tokens: &'a Tokens<'a>,
    pub name: &'a str,
    pub is_test: bool,
    pub line: u32,
    /// Attributes and decorators, which may hold a table of cases.
    pub head: Span,
    pub body: Span,
    pub skips: Vec<Mark>,
    pub assertions: Vec<Assertion>,
}

pub struct Assertion {
    pub span: Span,
    /// What it asserts, without its message.
    pub claim: Span,
    /// How many checks it stands for: none if it cannot fail, and several if it calls a helper.
    pub weight: usize,
    /// It comes and goes with the code that it calls, as Go's `if err != nil` does.
    pub is_incidental: bool,
}

impl Assertion {
    /// One whose operands mean nothing to us.
    pub fn opaque(span: Span) -> Self {
        Self { claim: span.clone(), span, weight: 1, is_incidental: false }
    }

    /// One that tests a single operand, or compares two.
    pub fn on(tokens: &Tokens, span: Span, operands: &[Span]) -> Self {
        let claim = span.start..operands.last().map_or(span.end, |last| last.end);
        Self { claim, span, weight: usize::from(!is_foregone(tokens, operands)), is_incidental: false }
    }

    /// A call whose first `count` arguments are the operands.
    pub fn call(tokens: &Tokens, start: usize, opener: usize, count: usize) -> Self {
        let operands = tokens.parts(tokens.inside(opener));
        Self::on(tokens, start..tokens.past(opener), &operands[..count.min(operands.len())])
    }
}

/// Whether the outcome is the same whatever the code under test does.
fn is_foregone(tokens: &Tokens, operands: &[Span]) -> bool {
    let same = |a: Span, b: Span| tokens.hash(a) == tokens.hash(b);
    let varies = |at| tokens.is_word(at) && !tokens.is_literal(at) && !matches!(tokens.code(at), "not" | "is" | "None");
    match operands {
        [] => false,
        _ if !operands.iter().cloned().flatten().any(varies) => true,
        [one] => {
            let escapes = ["| | true", "or True", "or 1", "& & false", "true | |", "True or", "false & &"];
            let is_escape = |at| escapes.iter().any(|escape| tokens.reads(at, escape));
            let has_escape = tokens
                .level(one.clone())
                .any(|at| is_escape(at) && tokens.code_before(at) != "=" && tokens.code_before(at) != "is");
            let comparison = tokens.level(one.clone()).find(|at| tokens.reads(*at, "= =") || tokens.reads(*at, "! ="));
            has_escape
                || comparison
                    .is_some_and(|at| same(one.start..at, at + 2 + usize::from(tokens.code(at + 2) == "=")..one.end))
        }
        [left, right, ..] => same(left.clone(), right.clone()),
    }
}

/// By convention a function with such a name asserts something.
pub fn is_named_as_assertion(name: &str) -> bool {
    ["assert", "expect", "verify"].iter().any(|verb| {
        name.strip_prefix(verb).is_some_and(|rest| rest.starts_with(|c: char| c == '_' || c.is_ascii_uppercase()))
    })
}

/// How a language's test bodies are read. Each function is asked about one token.
pub struct Grammar {
    pub assertion: fn(&Tokens, usize) -> Option<Assertion>,
    /// The words that skip the test.
    pub skip: fn(&Tokens, usize) -> Option<Span>,
    /// The end of an inner function, whose `return` does not leave the test.
    pub inner_function: fn(&Tokens, usize) -> Option<usize>,
}

impl<'a> Unit<'a> {
    pub fn read(tokens: &'a Tokens<'a>, grammar: &Grammar, name: &'a str, head: Span, body: Span) -> Self {
        let (mut assertions, mut skips, mut returns) = (Vec::<Assertion>::new(), Vec::new(), Vec::new());
        let (mut inner_end, mut assertion_end) = (0, 0);
        for at in body.clone() {
            if at >= assertion_end
                && let Some(assertion) = (grammar.assertion)(tokens, at)
            {
                assertion_end = assertion.span.end;
                assertions.push(assertion);
            }
            let never = ["if false {", "if False :", "if 0 :", "if ( false )", "if ( 0 )"];
            let dead = || never.iter().find(|code| tokens.reads(at, code)).map(|code| at..at + code.split(' ').count());
            skips.extend((grammar.skip)(tokens, at).or_else(dead).map(|span| Mark::of(tokens, span)));
            if at >= inner_end {
                inner_end = (grammar.inner_function)(tokens, at).unwrap_or(0);
                returns.extend((at >= assertion_end && is_plain_return(tokens, at)).then_some(at));
            }
        }
        let last_check = assertions.last().map_or(body.end.saturating_sub(2), |last| last.span.start);
        skips.extend(returns.into_iter().filter(|at| *at < last_check).map(|at| Mark::of(tokens, at..at + 1)));
        Self { tokens, name, is_test: false, line: tokens.line(head.end), head, body, skips, assertions }
    }

    pub fn key(&self, assertion: &Assertion) -> u64 {
        self.tokens.hash(assertion.claim.clone())
    }

    /// Stands for the marks that may skip it.
    pub fn conditions(&self) -> Option<u64> {
        const MAX_MARKS: usize = 32;
        (!self.skips.is_empty()).then(|| combined(self.skips.iter().take(MAX_MARKS).map(|mark| mark.key)))
    }

    pub fn is_empty(&self) -> bool {
        let does_something = |at| self.tokens.is_word(at) && !matches!(self.tokens.code(at), "pass" | "return" | "Ok");
        !self.body.clone().any(does_something)
    }

    /// The tokens of the head and body that lie in no assertion.
    pub fn rest(&self) -> impl Iterator<Item = usize> {
        let mut spans = self.assertions.iter().map(|assertion| &assertion.span).peekable();
        self.head.clone().chain(self.body.clone().filter(move |at| {
            while spans.next_if(|span| span.end <= *at).is_some() {}
            !spans.peek().is_some_and(|span| span.contains(at))
        }))
    }

    /// Where a function is called for its effect alone: `check(1)`, `self.check(1)` or `await check(1)`.
    fn is_bare_call(&self, at: usize) -> bool {
        let tokens = self.tokens;
        let start = if tokens.code_before(at) == "." { at.saturating_sub(2) } else { at };
        let starts_statement = matches!(tokens.code_before(start), "{" | "}" | ";" | "await")
            || (tokens.language != Language::Rust && tokens.indent(start).is_some())
            || start == self.body.start;
        starts_statement && tokens.code(at + 1) == "(" && tokens.code(tokens.past(at + 1)) != "."
    }
}

fn is_plain_return(tokens: &Tokens, at: usize) -> bool {
    tokens.code(at) == "return"
        && (matches!(tokens.code(at + 1), ";" | "}" | "," | "None")
            || tokens.indent(at + 1).is_some()
            || tokens.reads(at + 1, "Ok ( ( ) )"))
}

/// Makes each call of a helper that asserts an assertion itself. Both sides of the change use one list of helpers,
/// so that moving a helper changes nothing.
pub fn count_helper_calls<'a>(before: &mut [Outline<'a>], after: &mut [Outline<'a>]) {
    let mut weights = HashMap::new();
    for helper in before.iter().chain(&*after).flat_map(|outline| &outline.units).filter(|unit| !unit.is_test) {
        let checks = helper.assertions.iter().filter(|assertion| !assertion.is_incidental);
        let weight: usize = checks.map(|assertion| assertion.weight).sum();
        if weight > 0 {
            weights.insert(helper.name, weight);
        }
    }
    for unit in before.iter_mut().chain(after).flat_map(|outline| &mut outline.units) {
        let (tokens, mut calls, mut end) = (unit.tokens, Vec::new(), unit.body.start);
        for at in unit.rest() {
            if at >= end && weights.contains_key(tokens.code(at)) && unit.is_bare_call(at) {
                end = tokens.past(at + 1);
                // Many helpers only prepare, and assert that they could.
                calls.push(Assertion { is_incidental: true, ..Assertion::opaque(at..end) });
            }
        }
        unit.assertions.extend(calls);
        unit.assertions.sort_by_key(|assertion| assertion.span.start);
        for assertion in &mut unit.assertions {
            assertion.weight = weights.get(tokens.code(assertion.span.start)).copied().unwrap_or(assertion.weight);
        }
    }
}
