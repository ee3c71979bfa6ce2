//! Finds Rust's tests, in their own files and in `#[cfg(test)]` modules.
//!
//! tree-sitter parses the inside of a macro such as `proptest!` only into bracketed tokens. So items are recognised by
//! their keywords, which are siblings of their names and bodies both there and in ordinary code.

use super::assertion::{Assertion, is_named_as_assertion};
use super::call::{Call, last_name};
use super::language::is_test_code;
use super::outline::{BodyRules, Function, MAX_INHERITED_SKIPS, Outline};
use super::placeholders::says_unfinished;
use super::syntax::{Node, Snippet};

const RULES: BodyRules = BodyRules { assertion, skip: |_| None, is_inner_function };

/// What the attributes on an item, and on the modules around it, say about it.
#[derive(Clone, Default)]
struct Attributes {
    is_test: bool,
    is_test_code: bool,
    skips: Vec<Snippet>,
}

impl Attributes {
    /// `parts` are the nodes between the attribute's square brackets.
    fn add(&mut self, parts: &[Node]) {
        let path = parts.iter().take_while(|part| !matches!(part.kind(), "token_tree" | "="));
        let Some(&path_end) = path.last() else { return };
        let (name, arguments) = (last_name(path_end).text(), path_end.next());
        let first_words: Vec<_> = arguments.leaves().take(4).map(Node::text).collect();
        let is_cfg_test = name == "cfg" && first_words == ["(", "test", ")"];
        self.is_test |= name.ends_with("test") || matches!(name, "test_case" | "quickcheck");
        self.is_test_code |= is_cfg_test || (name == "cfg" && first_words == ["(", "all", "(", "test"]);
        match name {
            "ignore" | "should_panic" => self.skips.push(Snippet::of(&[path_end])),
            "cfg" if !is_cfg_test => self.skips.push(Snippet::of(parts)),
            "cfg_attr" if arguments.has_word(&["ignore"]) => self.skips.push(Snippet::of(parts)),
            _ => {}
        }
        self.skips.truncate(MAX_INHERITED_SKIPS);
    }
}

/// Whether an attribute such as `#[test]` or `#[cfg(test)]` keeps its item out of all builds but the tests'.
pub fn is_test_attribute(item: Node) -> bool {
    let mut attributes = Attributes::default();
    attributes.add(&item.child("attribute").children().collect::<Vec<_>>());
    attributes.is_test || attributes.is_test_code
}

/// Collects the tests, helpers and test modules of a file, and the placeholders in its other code.
pub fn outline(path: &str, root: Node) -> Outline {
    let mut outline = Outline::default();
    read_items(&mut outline, root, Attributes { is_test_code: is_test_code(path), ..Attributes::default() });
    outline
}

fn read_items(outline: &mut Outline, parent: Node, mut inherited: Attributes) {
    let mut attributes = inherited.clone();
    let mut attribute_nodes = Vec::new();
    let mut children = parent.children();
    while let Some(mut node) = children.next() {
        match node.kind() {
            "inner_attribute_item" => {
                inherited.add(&node.child("attribute").children().collect::<Vec<_>>());
                attributes = inherited.clone();
            }
            "attribute_item" => {
                attributes.add(&node.child("attribute").children().collect::<Vec<_>>());
                attribute_nodes.push(node);
            }
            // This is an attribute inside a macro.
            "token_tree" if node.previous().kind() == "#" => {
                attributes.add(&node.inside());
                attribute_nodes.push(node);
            }
            "function_item" => {
                add_function(outline, &attributes, &attribute_nodes, node.child("fn"), node.field("body"))
            }
            // This is a function inside a macro, or one with no body.
            "fn" if matches!(node.next().kind(), "identifier" | "metavariable") => {
                let Some(end) = children.find(|later| later.text().starts_with(['{', ';'])) else { return };
                if end.kind() == "token_tree" {
                    add_function(outline, &attributes, &attribute_nodes, node, end);
                }
                node = end;
            }
            "mod" if attributes.is_test_code && node.next().next().kind() == ";" => {
                outline.modules.push((node.next().text().to_owned(), attributes.skips.clone()));
            }
            _ if node.first_child().exists() => {
                read_items(outline, node, Attributes { is_test: false, ..attributes.clone() });
            }
            _ => {}
        }
        let ends_item = node.text().ends_with(['}', ';']);
        if ends_item {
            attributes = inherited.clone();
            attribute_nodes.clear();
        }
    }
}

fn add_function(outline: &mut Outline, attributes: &Attributes, attribute_nodes: &[Node], keyword: Node, body: Node) {
    let name = keyword.next();
    if !attributes.is_test && !attributes.is_test_code {
        let found = body.descendants().filter_map(placeholder);
        outline.placeholders.extend(found.map(|snippet| (name.text().to_owned(), snippet)));
        return;
    }
    let mut function = Function::read(&RULES, name.text(), &[keyword, name], attribute_nodes, body);
    function.is_test = attributes.is_test;
    function.skips.extend(attributes.skips.iter().cloned());
    if let Some(word) = attribute_nodes.iter().flat_map(|node| node.leaves()).find(|leaf| leaf.text() == "should_panic")
    {
        let expected = if word.next().kind() == "token_tree" { word.next() } else { word.absent() };
        function.assertions.insert(0, Assertion::unparsed(&[word, expected]));
    }
    outline.functions.push(function);
}

/// Recognises a macro that stands in for unwritten code, such as `todo!()` or `panic!("not implemented")`.
fn placeholder(node: Node) -> Option<Snippet> {
    let call = Call::with_arguments(node).filter(|call| call.is_macro)?;
    let is_placeholder = match call.name.text() {
        "todo" | "unimplemented" => true,
        "panic" | "unreachable" | "bail" => call.first_argument().string().is_some_and(says_unfinished),
        _ => false,
    };
    is_placeholder.then(|| Snippet::of(&[call.name, call.callee.next()]))
}

/// Recognises a macro such as `assert_eq!` or `panic!`, a call of `unwrap_err`, or a call such as `assert_sorted(…)`.
fn assertion(node: Node) -> Option<Assertion> {
    let call = Call::with_arguments(node)?;
    let code = [call.name, call.list];
    match call.name.text().trim_start_matches("debug_").trim_start_matches("prop_") {
        "assert" | "ensure" if call.is_macro => Some(Assertion::of_call_with_operands(call, 1)),
        "assert_eq" | "assert_ne" if call.is_macro => Some(Assertion::of_call_with_operands(call, 2)),
        "panic" if call.is_macro => {
            Some(Assertion { is_incidental: true, ..Assertion::of_call_with_operands(call, 0) })
        }
        "unwrap_err" | "expect_err" => Some(Assertion::of_call_with_operands(call, 0)),
        name => is_named_as_assertion(name).then(|| Assertion::unparsed(&code)),
    }
}

fn is_inner_function(node: Node) -> bool {
    match node.kind() {
        "closure_expression" | "async_block" | "function_item" => true,
        "token_tree" => node.text().starts_with('{') && matches!(node.previous().text(), "|" | "||" | "async" | "move"),
        _ => false,
    }
}
