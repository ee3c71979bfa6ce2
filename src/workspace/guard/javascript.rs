//! Finds the tests in JavaScript and TypeScript, as written for Jest, Vitest, Mocha, Playwright, AVA and Node's runner.

use super::assertion::{Assertion, has_fixed_result, is_named_as_assertion};
use super::call::{Call, is_member_access, last_name, receiver};
use super::language::is_test_code;
use super::outline::{BodyRules, Function, MAX_INHERITED_SKIPS, Outline};
use super::placeholders::says_unfinished;
use super::syntax::{Node, Snippet};

pub const RULES: BodyRules = BodyRules { assertion, skip, is_inner_function: is_function };
/// The modifiers that skip a test or excuse its failure, as in `it.skip(…)`.
const SKIP_MODIFIERS: [&str; 8] = ["skip", "todo", "skipIf", "runIf", "failing", "fails", "fail", "fixme"];
/// The other words that may follow `it`, `test` or `describe` in a declaration, as in `it.each(…)`.
const OTHER_MODIFIERS: [&str; 9] =
    ["only", "each", "for", "concurrent", "serial", "sequential", "parallel", "describe", "test"];

/// The comparisons of `node:assert`, which a test may import one by one, or under any name for the module.
const NODE_COMPARISONS: [&str; 8] = [
    "equal",
    "notEqual",
    "strictEqual",
    "notStrictEqual",
    "deepEqual",
    "notDeepEqual",
    "deepStrictEqual",
    "notDeepStrictEqual",
];

/// Collects the tests and helpers of a test file, or the placeholders of any other file.
pub fn outline(path: &str, root: Node) -> Outline {
    let mut outline = Outline::default();
    if is_test_code(path) {
        read_suite(&mut outline, root, /* inherited */ &mut Vec::new());
    } else {
        outline.placeholders.extend(root.descendants().filter_map(placeholder).map(|found| (String::new(), found)));
    }
    outline
}

/// Adds the tests and helpers below `parent`. `inherited` has the skips that apply from here to the end of the suite.
fn read_suite(outline: &mut Outline, parent: Node, inherited: &mut Vec<Snippet>) {
    for node in parent.children() {
        inherited.truncate(MAX_INHERITED_SKIPS);
        if let Some(declaration) = Declaration::read(node) {
            // Focusing on one test or suite, as `it.only` does, keeps all the others from running.
            outline.exclusions.extend(declaration.find_words(|word| matches!(word, "only" | "fit" | "fdescribe")));
            // A leading `x` skips too, as in `xit` and `xdescribe`.
            let mut skips = declaration.find_words(|word| SKIP_MODIFIERS.contains(&word) || word.starts_with('x'));
            skips.extend(inherited.iter().cloned());
            if declaration.is_suite {
                read_suite(outline, declaration.arguments, &mut skips);
            } else {
                outline.functions.push(declaration.read_test(skips));
            }
        } else if let Some(helper) = read_helper(node) {
            outline.functions.push(helper);
        } else {
            inherited.extend(skip(node));
            read_suite(outline, node, inherited);
        }
    }
}

/// A call that declares a test or a suite, such as `it.skip.each(table)("title", …)`.
struct Declaration<'a> {
    callee: Node<'a>,
    /// The function's name and its modifiers: here `it`, `skip` and `each`.
    words: Vec<Node<'a>>,
    /// The list that begins with the title.
    arguments: Node<'a>,
    is_suite: bool,
}

impl<'a> Declaration<'a> {
    /// Reads `node` as the declaration of a test or a suite, if it is one.
    fn read(node: Node<'a>) -> Option<Self> {
        if node.kind() != "call_expression" {
            return None;
        }
        let (callee, arguments) = (node.field("function"), node.child("arguments"));
        let mut words = Vec::new();
        // Walk the chain of modifiers from right to left, until the name that it starts with.
        let mut link = callee;
        while link.kind() != "identifier" {
            let is_called = link.kind() == "call_expression";
            let member = if is_called { link.field("function") } else { link };
            let word = member.field("property");
            let is_modifier = SKIP_MODIFIERS.contains(&word.text()) || OTHER_MODIFIERS.contains(&word.text());
            let takes_arguments = matches!(word.text(), "each" | "for" | "skipIf" | "runIf");
            if !is_modifier || is_called != takes_arguments {
                return None;
            }
            words.push(word);
            link = member.field("object");
        }
        let is_suite = match link.text() {
            "describe" | "xdescribe" | "fdescribe" | "context" | "xcontext" | "suite" => true,
            "it" | "xit" | "fit" | "test" | "xtest" | "specify" | "Deno" => {
                words.iter().any(|w| w.text() == "describe")
            }
            _ => return None,
        };
        words.push(link);
        // Playwright's `test.skip(condition, "reason")` declares no test.
        let is_skip_statement =
            SKIP_MODIFIERS.contains(&last_name(callee).text()) && title(arguments).string().is_none();
        (arguments.exists() && !is_skip_statement).then_some(Self { callee, words, arguments, is_suite })
    }

    /// Returns the wanted words among its modifiers and among its options, as in `it("title", { skip: true }, …)`.
    /// Every snippet gets the key 0, so they compare as equal, and rewriting `xit` as `it.skip` is not a new skip.
    fn find_words(&self, is_wanted: fn(&str) -> bool) -> Vec<Snippet> {
        let mut words = self.words.clone();
        for option in self.second_argument().children().filter(|_| self.second_argument().kind() == "object") {
            let key = if option.kind() == "pair" { option.field("key") } else { option };
            if (key.text() == "only" || SKIP_MODIFIERS.contains(&key.text())) && option.field("value").kind() != "false"
            {
                words.push(key);
            }
        }
        words.retain(|word| is_wanted(word.text()));
        words.iter().map(|word| Snippet { key: 0, ..Snippet::of(&[*word]) }).collect()
    }

    fn second_argument(&self) -> Node<'a> {
        self.arguments.child(",").next()
    }

    fn read_test(&self, skips: Vec<Snippet>) -> Function {
        let title = title(self.arguments);
        // The test's function may be defined elsewhere and only named here.
        let inline_function = self.arguments.children().find(|argument| is_function(*argument));
        let body = inline_function.map_or(self.second_argument(), |function| function.field("body"));
        let name = title.string().unwrap_or(title.text());
        let mut test = Function::read(&RULES, name, &[self.arguments.first_child(), title], &[self.callee], body);
        test.is_test = true;
        test.skips.extend(skips);
        test
    }
}

/// Returns the first token of the first argument, which is usually a string and the whole title.
fn title(arguments: Node) -> Node {
    arguments.leaves().nth(1).unwrap_or(arguments)
}

fn is_function(node: Node) -> bool {
    matches!(node.kind(), "arrow_function" | "function_expression" | "function_declaration" | "method_definition")
        || node.kind().starts_with("generator_function")
}

/// Reads a named function that declares no tests of its own.
fn read_helper(node: Node) -> Option<Function> {
    let function = if node.kind() == "variable_declarator" { node.field("value") } else { node };
    let (name, body) = (node.field("name"), function.field("body"));
    if name.kind() != "identifier" || !is_function(function) {
        return None;
    }
    let declares_tests = body.descendants().any(|inner| Declaration::read(inner).is_some());
    (!declares_tests).then(|| Function::read(&RULES, name.text(), &[name], &[], body))
}

/// Recognises a `throw` that stands in for unwritten code, such as `throw new Error("not implemented")`.
fn placeholder(node: Node) -> Option<Snippet> {
    let error = node.next();
    if node.kind() != "throw" || error.kind() != "new_expression" {
        return None;
    }
    let is_placeholder = error.field("constructor").text().starts_with("NotImplemented")
        || title(error.field("arguments")).string().is_some_and(says_unfinished);
    is_placeholder.then(|| Snippet::of(&[node, error]))
}

/// Returns the name and what is chained after it: the properties and argument lists of `name(a).b.c(d)`.
fn chain(name: Node) -> Vec<Node> {
    let mut links = vec![name];
    let mut node = if name.field_name() == "property" { name.parent() } else { name };
    while matches!(node.field_name(), "object" | "function") {
        node = node.parent();
        links.push(if is_member_access(node) { last_name(node) } else { node.field("arguments") });
    }
    links
}

/// Recognises the assertion that starts at the name `node`, such as `expect(a).toBe(b)`, `assert(a)` or `t.is(a, b)`.
fn assertion(node: Node) -> Option<Assertion> {
    let name = node.text();
    let is_of_node = || NODE_COMPARISONS.contains(&name);
    let may_assert =
        || matches!(name, "expect" | "assert" | "should" | "t") || is_named_as_assertion(name) || is_of_node();
    if !matches!(node.kind(), "identifier" | "property_identifier") || !may_assert() {
        return None;
    }
    let links = chain(node);
    let is_called = links.get(1)?.kind() == "arguments";
    let calls: Vec<_> = links.iter().filter_map(|link| Call::with_arguments(*link)).collect();
    match name {
        "expect" if is_called => {
            // The operands are the first arguments of `expect` and of the matcher.
            let first_and_last = calls.first().into_iter().chain(calls.iter().skip(1).next_back());
            let operands: Vec<_> = first_and_last.filter_map(|call| call.arguments().into_iter().next()).collect();
            // Without a matcher nothing is checked, unless this is Supertest's `.expect(200)`.
            let has_matcher = links.len() > 2;
            let can_fail = receiver(node).exists() || (has_matcher && !has_fixed_result(&operands));
            Some(Assertion { check_count: usize::from(can_fail), ..Assertion::unparsed(&links) })
        }
        "assert" if is_called => Some(Assertion::of_call_with_operands(*calls.first()?, 1)),
        "assert" | "t" if !is_called => {
            let call = calls.last()?;
            let operand_count = match call.name.text() {
                "ok" | "true" | "false" | "truthy" | "falsy" | "isTrue" => 1,
                // "qual" matches both `equal` and names such as `deepEqual` and `notStrictEqual`.
                method if method.ends_with("qual") || matches!(method, "is" | "not" | "same" | "match") => 2,
                method => {
                    return (name == "assert" || method.starts_with("throws")).then(|| Assertion::unparsed(&links));
                }
            };
            let operands: Vec<_> = call.arguments().into_iter().take(operand_count).collect();
            Some(Assertion::with_operands(&links, &links[..links.len() - 1], &operands))
        }
        _ if is_of_node() => {
            let call = calls.first().filter(|call| is_called && call.is_statement())?;
            Some(Assertion::of_call_with_operands(*call, 2))
        }
        "expect" | "should" => Some(Assertion::unparsed(&links)),
        _ => (is_called && name != "t").then(|| Assertion::unparsed(&links)),
    }
}

/// Recognises a call that skips tests at run time, such as `this.skip()` or `t.todo()`.
fn skip(node: Node) -> Option<Snippet> {
    let call = Call::with_arguments(node)?;
    let is_of_runner = matches!(call.receiver().text(), "this" | "t" | "test" | "ctx" | "context" | "testInfo");
    (is_of_runner && matches!(call.name.text(), "skip" | "todo" | "fixme")).then(|| Snippet::of(&[call.callee]))
}
