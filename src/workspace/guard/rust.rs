//! Rust's tests, in their own files and in `#[cfg(test)]` modules.

use super::language::is_test_code;
use super::outline::{Assertion, Grammar, Mark, Outline, Unit, is_named_as_assertion};
use super::placeholders::says_unfinished;
use super::tokens::{Span, Tokens};

const GRAMMAR: Grammar = Grammar { assertion, skip: |_, _| None, inner_function };
/// A test inherits no more conditions than this from the modules around it.
const MAX_SKIPS: usize = 16;

/// What attributes say of an item.
#[derive(Clone, Default)]
struct Setting {
    is_test: bool,
    is_for_tests: bool,
    skips: Vec<Mark>,
}

impl Setting {
    fn add(&mut self, tokens: &Tokens, attribute: Span) {
        let path_end = tokens.level(attribute.clone()).find(|at| matches!(tokens.code(*at), "(" | "="));
        let name = tokens.code_before(path_end.unwrap_or(attribute.end));
        self.is_test |= name.ends_with("test") || matches!(name, "test_case" | "quickcheck");
        self.is_for_tests |=
            ["cfg ( test )", "cfg ( all ( test"].iter().any(|code| tokens.reads(attribute.start, code));
        let skip = match name {
            "ignore" | "should_panic" => Some(attribute.start..attribute.start + 1),
            "cfg" if !tokens.reads(attribute.start, "cfg ( test )") => Some(attribute),
            "cfg_attr" if tokens.holds(attribute.clone(), &["ignore"]) => Some(attribute),
            _ => None,
        };
        self.skips.extend(skip.filter(|_| self.skips.len() < MAX_SKIPS).map(|span| Mark::of(tokens, span)));
    }
}

pub fn outline<'a>(path: &str, tokens: &'a Tokens<'a>) -> Outline<'a> {
    let mut outline = Outline::default();
    let mut blocks = vec![(0..tokens.end(), Setting { is_for_tests: is_test_code(path), ..Setting::default() })];
    while let Some((block, mut around)) = blocks.pop() {
        let (mut at, mut item_start, mut setting) = (block.start, block.start, around.clone());
        while at < block.end {
            let name = tokens.code(at + 1);
            match tokens.code(at) {
                "#" if tokens.reads(at + 1, "! [") => {
                    around.add(tokens, tokens.inside(at + 2));
                    setting = around.clone();
                }
                "#" if name == "[" => setting.add(tokens, tokens.inside(at + 1)),
                "mod" if tokens.code(at + 2) == ";" && setting.is_for_tests => {
                    outline.modules.push((name, setting.skips.clone()));
                }
                "fn" if tokens.is_word(at + 1) => {
                    if let Some(opener) = tokens.find(at, &["{", ";"]).filter(|end| tokens.code(*end) == "{") {
                        add_function(&mut outline, tokens, item_start..at, tokens.inside(opener), &setting);
                        at = opener;
                    }
                }
                // A module, an `impl` or a macro such as `proptest!`.
                "{" => blocks.push((tokens.inside(at), Setting { is_test: false, ..setting.clone() })),
                _ => {}
            }
            if matches!(tokens.code(at), "{" | ";") {
                (item_start, setting) = (tokens.past(at), around.clone());
            }
            at = tokens.past(at);
        }
    }
    outline
}

fn add_function<'a>(outline: &mut Outline<'a>, tokens: &'a Tokens<'a>, head: Span, body: Span, setting: &Setting) {
    let name = tokens.code(head.end + 1);
    if !setting.is_test && !setting.is_for_tests {
        outline.placeholders.extend(body.filter_map(|at| Some((name, placeholder(tokens, at)?))));
        return;
    }
    let mut unit = Unit { is_test: setting.is_test, ..Unit::read(tokens, &GRAMMAR, name, head.clone(), body) };
    unit.skips.extend(setting.skips.iter().cloned());
    if let Some(at) = head.into_iter().find(|at| tokens.code(*at) == "should_panic") {
        let end = if tokens.code(at + 1) == "(" { tokens.past(at + 1) } else { at + 1 };
        unit.assertions.insert(0, Assertion::opaque(at..end));
    }
    outline.units.push(unit);
}

fn placeholder(tokens: &Tokens, at: usize) -> Option<Mark> {
    let is_one = match tokens.code(at) {
        "todo" | "unimplemented" => true,
        "panic" | "unreachable" | "bail" => tokens.text(at + 3).is_some_and(says_unfinished),
        _ => false,
    };
    (is_one && tokens.code(at + 1) == "!" && matches!(tokens.code(at + 2), "(" | "{" | "["))
        .then(|| Mark { shown: format!("{}!", tokens.code(at)), ..Mark::of(tokens, at..at + 1) })
}

fn assertion(tokens: &Tokens, at: usize) -> Option<Assertion> {
    let name = tokens.code(at);
    let is_macro = tokens.code(at + 1) == "!";
    let opener = at + 1 + usize::from(is_macro);
    if !tokens.is_word(at) || !(tokens.code(opener) == "(" || (is_macro && matches!(tokens.code(opener), "[" | "{"))) {
        return None;
    }
    let whole = at..tokens.past(opener);
    match name.trim_start_matches("debug_").trim_start_matches("prop_") {
        "assert" | "ensure" if is_macro => Some(Assertion::call(tokens, at, opener, 1)),
        "assert_eq" | "assert_ne" if is_macro => Some(Assertion::call(tokens, at, opener, 2)),
        "panic" if is_macro => Some(Assertion { claim: at..at + 1, is_incidental: true, ..Assertion::opaque(whole) }),
        "unwrap_err" | "expect_err" => Some(Assertion { claim: at..at + 1, ..Assertion::opaque(whole) }),
        name => is_named_as_assertion(name).then(|| Assertion::opaque(whole)),
    }
}

fn inner_function(tokens: &Tokens, at: usize) -> Option<usize> {
    match tokens.code(at) {
        "|" | "async" | "move" if tokens.code(at + 1) == "{" => Some(tokens.past(at + 1)),
        "fn" => tokens.find(at, &["{", ";"]).map(|end| tokens.past(end)),
        _ => None,
    }
}
