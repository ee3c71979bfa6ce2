//! Lists the names that a change declares, or gives a new signature. A test that uses one may not even load without the
//! change.

use std::collections::{HashMap, HashSet};

use crate::workspace::guard::call::last_name;
use crate::workspace::guard::change::ChangedFile;
use crate::workspace::guard::language::{Language, file_name};
use crate::workspace::guard::syntax::{self, Node, hash, tokens};

/// How often a file declares each name with each signature.
type Declarations = HashMap<(String, u64), usize>;

pub fn added_by(work: &[ChangedFile]) -> HashSet<String> {
    let mut names = HashSet::new();
    for file in work.iter().filter(|file| Language::of(&file.path).is_some()) {
        // Whatever moves to another file has a new name to import it by.
        let is_new = file.before.is_none() || file.old_path.is_some();
        if is_new && Language::of(&file.path) != Some(Language::Go) {
            names.insert(module_name(&file.path).to_owned());
        }
        let before = if is_new { Declarations::new() } else { declarations(&file.path, file.before.as_deref()) };
        for (declaration, count) in declarations(&file.path, file.after.as_deref()) {
            if count > before.get(&declaration).copied().unwrap_or(0) {
                names.insert(declaration.0);
            }
        }
    }
    names
}

/// The name that code imports the file by.
pub fn module_name(path: &str) -> &str {
    match file_name(path).split('.').next().unwrap_or_default() {
        "mod" | "__init__" | "index" => path.rsplit('/').nth(1).unwrap_or_default(),
        stem => stem,
    }
}

fn declarations(path: &str, source: Option<&str>) -> Declarations {
    let mut reader = Reader { found: Declarations::new(), exports_its_imports: path.ends_with("__init__.py") };
    if let (Some(language), Some(source)) = (Language::of(path), source) {
        syntax::parse(source, language, |root| reader.read(root));
    }
    reader.found
}

struct Reader {
    found: Declarations,
    exports_its_imports: bool,
}

impl Reader {
    fn add(&mut self, name: Node, signature: &[Node]) {
        if name.kind().contains("identifier") {
            *self.found.entry((name.text().to_owned(), hash(tokens(signature)))).or_default() += 1;
        }
    }

    /// Reads code that is outside any function.
    fn read(&mut self, node: Node) {
        let is_import = node.kind().starts_with("import") || node.kind() == "use_declaration";
        if is_import {
            if self.exports_its_imports || node.child("visibility_modifier").exists() {
                node.leaves().filter(|leaf| is_last_of_path(*leaf)).for_each(|leaf| self.add(leaf, &[]));
            }
        } else if is_function(node) {
            // A whole library may be wrapped in one function.
            node.descendants().filter(|inner| is_function(*inner)).for_each(|inner| self.add_function(inner));
            // In Python and JavaScript, an assignment is what declares an attribute.
            let is_assigned =
                |inner: &Node| inner.field_name() == "left" && inner.parent().kind().starts_with("assignment");
            let attributes =
                node.descendants().filter(|inner| matches!(inner.kind(), "attribute" | "member_expression"));
            for attribute in attributes.filter(is_assigned) {
                self.found.entry((last_name(attribute).text().to_owned(), 0)).or_insert(1);
            }
        } else {
            let parent = node.parent();
            let is_declared = match node.field_name() {
                "name" => {
                    let is_a_use = parent.kind().starts_with("scoped_") || parent.kind() == "keyword_argument";
                    !is_a_use && parent.kind() != "qualified_type" && !parent.text().contains("= require(")
                }
                "left" => parent.kind().starts_with("assignment"),
                "key" => parent.kind() == "pair",
                _ => node.kind() == "shorthand_property_identifier",
            };
            if is_declared {
                self.add(last_name(node), &[parent.child("visibility_modifier")]);
            }
            // A type gains the methods of a trait without any new name.
            if node.kind() == "impl_item" && node.field("trait").exists() {
                self.add(node.field("type").leaves().next().unwrap_or(node), &[node.field("trait")]);
            }
            node.children().for_each(|child| self.read(child));
        }
    }

    fn add_function(&mut self, function: Node) {
        // A parameter's name is left out of the signature, except in Python, whose callers may use it. Python's grammar
        // has none of these kinds.
        let is_parameter_name = |word: &Node| {
            let kinds = ["parameter", "parameter_declaration", "required_parameter", "optional_parameter"];
            // Go's `x, y int` keeps its `y`, so that the number of parameters still counts.
            word.kind() == "identifier" && kinds.contains(&word.parent().kind()) && word.previous().kind() != ","
        };
        let parts = function.children().filter(|part| part.field_name() != "body");
        let signature: Vec<Node> = parts.flat_map(Node::leaves).filter(|word| !is_parameter_name(word)).collect();
        let name = match function.field("name") {
            name if matches!(name.text(), "__init__" | "constructor") => function.parent().parent().field("name"),
            name if name.exists() => name,
            _ if matches!(function.previous().text(), "=" | ":") => last_name(function.previous().previous()),
            absent => absent,
        };
        self.add(name, &signature);
    }
}

fn is_function(node: Node) -> bool {
    let kind = node.kind();
    node.field("body").exists() && (kind.contains("function") || kind.starts_with("method_") || kind == "func_literal")
}

/// Whether this word of an import is what it brings in, and not where that comes from.
fn is_last_of_path(word: Node) -> bool {
    word.next().text() != "::" && word.parent().next().text() != "::" && word.parent().field_name() != "module_name"
}
