//! What the guard knows of a source file, in any language.

use std::collections::HashMap;
use std::ops::Range;

use super::assertion::Assertion;
use super::call::{Call, last_name};
use super::change::ChangedFile;
use super::syntax::{Node, Snippet, Token, hash, tokens};

/// A test takes no more skips than this from the modules, classes or suites around it.
pub const MAX_INHERITED_SKIPS: usize = 16;
/// A call inside more calls than this is not taken for a call of a helper.
const MAX_NESTED_CALLS: usize = 8;

/// A changed file with its outline on each side of the change.
pub struct OutlinedFile<'a> {
    pub file: &'a ChangedFile,
    pub before: Outline,
    pub after: Outline,
}

#[derive(Default)]
pub struct Outline {
    pub functions: Vec<Function>,
    /// Code such as `.only`, which keeps all other tests from running.
    pub exclusions: Vec<Snippet>,
    /// Rust's `mod name;` lines that bring in tests, each with the attributes that may skip it.
    pub modules: Vec<(String, Vec<Snippet>)>,
    /// Code such as `todo!()`, each with the name of the function that it is in.
    pub placeholders: Vec<(String, Snippet)>,
}

impl Outline {
    pub fn tests(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| function.is_test)
    }
}

/// A test, or a helper, which is any other function in test code.
#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_test: bool,
    /// The words that declare it, such as `fn adds`.
    pub declaration: Snippet,
    pub body: Vec<Token>,
    /// Where it is in the file, from its first attribute to the end of its body.
    pub bytes: Range<usize>,
    /// Whether its body does nothing.
    pub is_empty: bool,
    /// The code that may keep it from running to its end, or may excuse its failure.
    pub skips: Vec<Snippet>,
    pub assertions: Vec<Assertion>,
    /// The keys of all its literals, including those in its attributes or decorators.
    pub literals: Vec<u64>,
    /// The literals outside its assertions that may be inputs or expected values.
    pub values: Vec<Snippet>,
    /// The calls that `count_helper_calls` turns into assertions if they call a helper that asserts.
    calls: Vec<Assertion>,
}

/// How to recognise the parts of a test's body in one language. Each function is asked about every node.
pub struct BodyRules {
    pub assertion: fn(Node) -> Option<Assertion>,
    /// Recognises code that skips the test or excuses its failure.
    pub skip: fn(Node) -> Option<Snippet>,
    /// A `return` in an inner function does not leave the test.
    pub is_inner_function: fn(Node) -> bool,
}

impl Function {
    /// Reads a function from its syntax. Its `attributes`, or decorators, may contain a table of cases.
    pub fn read(rules: &BodyRules, name: &str, declaration: &[Node], attributes: &[Node], body: Node) -> Self {
        let mut function = Self {
            name: name.to_owned(),
            declaration: Snippet::of(declaration),
            body: tokens(&[body]),
            bytes: attributes.first().unwrap_or(&body).bytes().start..body.bytes().end,
            is_empty: !body.leaves().any(does_something),
            ..Self::default()
        };
        for leaf in attributes.iter().flat_map(|node| node.leaves()) {
            function.add_literal(leaf, !is_message(leaf));
        }
        let docstring = body.leaves().find(|leaf| leaf.token().is_some());
        let docstring_start = docstring.filter(|leaf| leaf.string().is_some()).map(|leaf| leaf.bytes().start);
        let mut returns = Vec::new();
        let mut enclosing_call_ends = Vec::new();
        let (mut assertion_end, mut inner_function_end) = (0, 0);
        for node in body.descendants() {
            let start = node.bytes().start;
            function.skips.extend((rules.skip)(node).or_else(|| dead_branch(node)));
            if start >= assertion_end
                && let Some(assertion) = (rules.assertion)(node)
            {
                assertion_end = assertion.code.bytes.end;
                function.assertions.push(assertion);
            }
            let is_in_assertion = start < assertion_end;
            function.add_literal(node, !is_in_assertion && !is_message(node) && Some(start) != docstring_start);
            if is_in_assertion {
                continue;
            }
            if let Some(call) = Call::with_arguments(node).filter(|call| call.is_statement()) {
                enclosing_call_ends.retain(|end| *end > start);
                if enclosing_call_ends.len() < MAX_NESTED_CALLS {
                    enclosing_call_ends.push(node.bytes().end);
                    // Many helpers only prepare something, and assert that they could.
                    function.calls.push(Assertion { is_incidental: true, ..Assertion::unparsed(&[call.name, node]) });
                }
            }
            if start >= inner_function_end && (rules.is_inner_function)(node) {
                inner_function_end = node.bytes().end;
            } else if start >= inner_function_end && is_plain_return(node) {
                returns.push(Snippet::of(&[node]));
            }
        }
        // A `return` skips something only if an assertion comes after it or, where there are none, any code does.
        let last_check = match function.assertions.last() {
            Some(assertion) => assertion.code.bytes.start,
            None => body.leaves().filter(|leaf| does_something(*leaf)).last().map_or(0, |leaf| leaf.bytes().start),
        };
        function.skips.extend(returns.into_iter().filter(|snippet| snippet.bytes.start < last_check));
        function
    }

    fn add_literal(&mut self, node: Node, is_value: bool) {
        if let Some(Token::Literal(key)) = node.token() {
            self.literals.push(key);
            if is_value {
                self.values.push(Snippet { key, ..Snippet::of(&[node]) });
            }
        }
    }

    /// A hash that is equal for functions which are skipped under the same conditions. `None` if it always runs.
    pub fn skip_conditions(&self) -> Option<u64> {
        let keys: Vec<_> = self.skips.iter().take(2 * MAX_INHERITED_SKIPS).map(|skip| skip.key).collect();
        if keys.is_empty() { None } else { Some(hash(keys)) }
    }
}

fn does_something(leaf: Node) -> bool {
    matches!(leaf.token(), Some(Token::Word(_))) && !matches!(leaf.text(), "pass" | "return" | "Ok")
}

/// Whether this is a string for people to read: the reason for a skip, or the message of Rust's `expect`.
fn is_message(node: Node) -> bool {
    let before = node.previous();
    let label = if before.kind() == "(" { node.parent().previous() } else { before.previous() };
    node.string().is_some() && matches!(last_name(label).text(), "expect" | "ignore" | "reason" | "skip" | "Skip")
}

/// Recognises `if false`, whose body never runs.
fn dead_branch(node: Node) -> Option<Snippet> {
    let condition = node.next();
    let is_whole_condition = condition.field_name() == "condition" || condition.next().kind() == "token_tree";
    let is_dead = node.kind() == "if"
        && is_whole_condition
        && matches!(condition.text().trim_matches(['(', ')', ' ']), "false" | "False" | "0");
    is_dead.then(|| Snippet::of(&[node, condition]))
}

/// Whether this is a `return` that ends the test as passed, such as `return;` or `return Ok(())`.
fn is_plain_return(node: Node) -> bool {
    node.kind() == "return" && matches!(node.next().text(), "" | ";" | "," | "}" | "None" | "Ok" | "Ok(())")
}

/// Counts each call of a helper that asserts as an assertion itself. Both sides of the change share one list of
/// helpers, so that moving a helper changes nothing.
pub fn count_helper_calls(files: &mut [OutlinedFile]) {
    let mut check_counts = HashMap::new();
    let outlines = files.iter().map(|file| &file.before).chain(files.iter().map(|file| &file.after));
    for function in outlines.flat_map(|outline| &outline.functions) {
        let essential = function.assertions.iter().filter(|assertion| assertion.is_essential());
        let check_count: usize = essential.map(|assertion| assertion.check_count).sum();
        if !function.is_test && check_count > 0 {
            check_counts.insert(function.name.clone(), check_count);
        }
    }
    for function in files.iter_mut().flat_map(|file| file.before.functions.iter_mut().chain(&mut file.after.functions))
    {
        let mut calls: Vec<Assertion> = Vec::new();
        for call in function.calls.drain(..) {
            let is_nested = calls.last().is_some_and(|outer| outer.code.bytes.contains(&call.code.bytes.start));
            if check_counts.contains_key(&call.name) && !is_nested {
                calls.push(call);
            }
        }
        // These calls now count as assertions, and `values` has only the literals outside assertions.
        function.values.retain(|value| {
            let index = calls.partition_point(|call| call.code.bytes.end <= value.bytes.start);
            !calls.get(index).is_some_and(|call| call.code.bytes.contains(&value.bytes.start))
        });
        function.assertions.extend(calls);
        function.assertions.sort_by_key(|assertion| assertion.code.bytes.start);
        for assertion in &mut function.assertions {
            if let Some(check_count) = check_counts.get(&assertion.name) {
                assertion.check_count = *check_count;
            }
        }
    }
}
