//! Calls of functions, methods and macros, which have much the same shape in every grammar.

use super::syntax::Node;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// In `a.b.c(x)` this is `a.b.c`.
    pub callee: Node<'a>,
    /// In `a.b.c(x)` this is `c`.
    pub name: Node<'a>,
    /// The list of arguments, with its brackets.
    pub list: Node<'a>,
    pub is_macro: bool,
}

impl<'a> Call<'a> {
    /// Returns the call that `list` is the argument list of, if it is one. Starting from the list finds chained calls
    /// in the order of the source, and works inside Rust's macros, which tree-sitter parses only into bracketed tokens.
    pub fn with_arguments(list: Node<'a>) -> Option<Self> {
        if list.field_name() != "arguments" && list.kind() != "token_tree" {
            return None;
        }
        let mut callee = list.previous();
        let is_macro = callee.kind() == "!";
        if is_macro || callee.kind() == "type_arguments" {
            callee = callee.previous();
        } else if callee.kind() == "generic_function" {
            callee = callee.field("function");
        }
        let name = last_name(callee);
        let is_call = name.kind().ends_with("identifier") && (is_macro || list.text().starts_with('('));
        is_call.then_some(Self { callee, name, list, is_macro })
    }

    /// In `a.b.c(x)` this is `b`.
    pub fn receiver(self) -> Node<'a> {
        receiver(self.name)
    }

    /// An argument is one node, except in a Rust macro, where it is a run of tokens.
    pub fn arguments(self) -> Vec<Vec<Node<'a>>> {
        let inside = self.list.inside();
        inside.split(|node| node.kind() == ",").filter(|nodes| !nodes.is_empty()).map(<[_]>::to_vec).collect()
    }

    pub fn first_argument(self) -> Node<'a> {
        self.list.first_child().next()
    }

    /// Whether it is called for its effect alone, as in `check(1);`, `self.check(1)` or `await check(1)`.
    pub fn is_statement(self) -> bool {
        let mut parent = self.list.parent();
        if parent.kind() == "token_tree" {
            return !self.is_macro && matches!(self.name.previous().kind(), "{" | ";");
        }
        while matches!(parent.parent().kind(), "await" | "await_expression" | "try_expression") {
            parent = parent.parent();
        }
        let stands_alone =
            matches!(parent.parent().kind(), "expression_statement" | "block") || parent.field_name() == "body";
        let ends_a_chain = self.callee.first_child().first_child().exists();
        stands_alone && !self.is_macro && !ends_a_chain
    }
}

/// Whether the node has the form `a.b` or `a::b`.
pub fn is_member_access(node: Node) -> bool {
    matches!(
        node.kind(),
        "attribute" | "field_expression" | "member_expression" | "scoped_identifier" | "selector_expression"
    )
}

/// Returns the `c` of `a.b.c`. Any other kind of node is returned as it is.
pub fn last_name(node: Node) -> Node {
    if is_member_access(node) { node.children().last().unwrap_or(node) } else { node }
}

/// Given the `c` of `a.b.c`, returns `b`. The result is absent if no dot comes before the name.
pub fn receiver(name: Node) -> Node {
    let dot = name.previous();
    if matches!(dot.text(), "." | "?.") { last_name(dot.previous()) } else { name.absent() }
}
