//! Finds files of `src/` that import each other in a circle.
//!
//! It uses only `std`, so `rustc --edition 2024 --test` builds this file by itself. Run that from the repository's top.

use std::collections::{BTreeMap, BTreeSet};

/// A path such as `crate::model::Task`, split at each `::`. The crate's root module is the empty path.
type Segments = Vec<String>;

/// What one source file says about other modules.
#[derive(Default)]
struct Module {
    file: String,
    /// The names of its `mod` declarations.
    children: Vec<String>,
    /// The path behind each name that a `use` brings into scope.
    imports: BTreeMap<String, Segments>,
    /// The paths that it depends on. A `pub use` only passes a name on, so it is not among them.
    paths: Vec<Segments>,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The length of the comment, string or character literal that `text` starts with, if it starts with one.
fn comment_or_literal(text: &str) -> Option<usize> {
    let through = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    if text.starts_with("//") {
        return Some(through(2, "\n"));
    }
    if text.starts_with("/*") {
        return Some(through(2, "*/"));
    }
    if let Some(raw) = text.strip_prefix('r').or(text.strip_prefix("br")) {
        let quoted = raw.trim_start_matches('#');
        if quoted.starts_with('"') {
            let hashes = &raw[..raw.len() - quoted.len()];
            return Some(through(text.len() - quoted.len() + 1, &format!("\"{hashes}")));
        }
    }
    if text.starts_with("'\\") {
        return Some(through(3, "'"));
    }
    if text.starts_with('\'') && text.chars().nth(2) == Some('\'') {
        return Some(through(1, "'"));
    }
    if text.starts_with('"') {
        let mut escaped = false;
        for (at, c) in text.char_indices().skip(1) {
            if c == '"' && !escaped {
                return Some(at + 1);
            }
            escaped = c == '\\' && !escaped;
        }
    }
    None
}

/// Splits code into words, `::` and single marks, and drops its comments and literals.
fn tokenize(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        if let Some(length) = comment_or_literal(text) {
            text = &text[length..];
            continue;
        }
        let length = if is_word(first) {
            text.find(|c| !is_word(c)).unwrap_or(text.len())
        } else if text.starts_with("::") {
            2
        } else {
            first.len_utf8()
        };
        if !first.is_whitespace() {
            tokens.push(&text[..length]);
        }
        text = &text[length..];
    }
    tokens
}

/// The number of tokens in the item or statement that `tokens` starts with.
fn item_length(tokens: &[&str]) -> usize {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        match *token {
            "{" | "(" | "[" => depth += 1,
            "}" | ")" | "]" => depth -= 1,
            _ => {}
        }
        if depth <= 0 && matches!(*token, ";" | "}") {
            return at + 1;
        }
    }
    tokens.len()
}

/// Each name that a `use` brings into scope, with its path. `tree` is what stands between `use` and `;`.
fn expand_use(tree: &[&str]) -> Vec<(String, Segments)> {
    let mut imports = Vec::new();
    let mut path = Segments::new();
    let mut prefix_lengths = Vec::new();
    let mut name = None;
    let mut tokens = tree.iter().copied().chain([","]);
    while let Some(token) = tokens.next() {
        match token {
            "::" => {}
            "as" => name = tokens.next().map(String::from),
            "self" if !path.is_empty() => name = path.last().cloned(),
            "{" => {
                prefix_lengths.push(path.len());
                name = None;
            }
            "," | "}" => {
                imports.extend(name.take().map(|name| (name, path.clone())));
                if token == "}" {
                    prefix_lengths.pop();
                }
                path.truncate(prefix_lengths.last().copied().unwrap_or(0));
            }
            word => {
                path.push(word.into());
                name = Some(word.into());
            }
        }
    }
    imports
}

fn parse(file: String, text: &str) -> Module {
    let mut module = Module { file, ..Module::default() };
    let tokens = tokenize(text);
    let mut at = 0;
    while at < tokens.len() {
        let previous = tokens[..at].last().copied();
        at += match &tokens[at..] {
            item @ ["#", "[", "cfg", "(", "test", ")", "]", ..] => item_length(item),
            ["mod", name, ";", ..] => {
                module.children.push(name.to_string());
                3
            }
            ["use", rest @ ..] if rest[0] != "<" => {
                let end = rest.iter().position(|token| *token == ";").unwrap();
                for (name, path) in expand_use(&rest[..end]) {
                    // Names behind a `*` cannot be followed, so such a re-export counts as a dependency.
                    if name == "*" || !matches!(previous, Some("pub" | ")")) {
                        module.paths.push(path.clone());
                    }
                    module.imports.insert(name, path);
                }
                end + 2
            }
            [word, rest @ ..] if word.starts_with(is_word) && previous != Some("::") => {
                let mut path = vec![word.to_string()];
                path.extend(rest.chunks_exact(2).take_while(|pair| pair[0] == "::").map(|pair| pair[1].to_string()));
                let is_field_or_method = previous == Some(".") && path.len() == 1;
                if !is_field_or_method {
                    module.paths.push(path);
                }
                1
            }
            _ => 1,
        };
    }
    module
}

/// Every module that is compiled outside tests. `read` gives the text of a file under `src/`.
fn load(read: impl Fn(&str) -> Option<String>) -> BTreeMap<Segments, Module> {
    let mut modules = BTreeMap::new();
    let mut pending = vec![Segments::new()];
    while let Some(path) = pending.pop() {
        let stem = if path.is_empty() { "lib".to_string() } else { path.join("/") };
        let mut files = [format!("{stem}.rs"), format!("{stem}/mod.rs")].into_iter();
        let module = files.find_map(|file| read(&file).map(|text| parse(file, &text)));
        let module = module.unwrap_or_else(|| panic!("no file for the module {stem}"));
        pending.extend(module.children.iter().map(|child| [path.as_slice(), std::slice::from_ref(child)].concat()));
        modules.insert(path, module);
    }
    modules
}

/// The module that defines the item which `path` names inside `from`. A module or another crate's item gives `None`.
fn definer(modules: &BTreeMap<Segments, Module>, from: &[String], path: &[String]) -> Option<Segments> {
    let (first, rest) = path.split_first()?;
    let module = &modules[from];
    let import = module.imports.get(first).filter(|_| first != "*");
    // A module and a function may share a name. Only the module can have more of the path after it.
    let is_child = module.children.contains(first) && (import.is_none() || !rest.is_empty());
    match (first.as_str(), import) {
        ("crate", _) => definer(modules, &[], rest),
        ("self", _) => definer(modules, from, rest),
        ("super", _) => definer(modules, from.split_last()?.1, rest),
        _ if is_child => definer(modules, &[from, &path[..1]].concat(), rest),
        (_, Some(import)) if import[0] == *first && !module.children.contains(first) => None,
        (_, Some(import)) => definer(modules, from, &[import, rest].concat()),
        (_, None) => Some(from.to_vec()),
    }
}

/// For each file, the other files that it uses, and the names that it takes from each.
type Graph = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

fn graph(read: impl Fn(&str) -> Option<String>) -> Graph {
    let modules = load(read);
    let mut graph = Graph::new();
    for (from, module) in &modules {
        let uses = graph.entry(module.file.clone()).or_default();
        for path in &module.paths {
            if let Some(to) = definer(&modules, from, path).filter(|to| to != from) {
                uses.entry(modules[&to].file.clone()).or_default().extend(path.last().cloned());
            }
        }
    }
    graph
}

fn reachable<'a>(graph: &'a Graph, from: &'a String) -> BTreeSet<&'a String> {
    let mut seen = BTreeSet::new();
    let mut pending = vec![from];
    while let Some(file) = pending.pop() {
        pending.extend(graph[file].keys().filter(|used| seen.insert(*used)));
    }
    seen
}

/// The groups of files in which each file can reach every other.
fn circles(graph: &Graph) -> BTreeSet<Vec<&str>> {
    let reach: BTreeMap<_, _> = graph.keys().map(|file| (file, reachable(graph, file))).collect();
    let circle_of = |file| reach[file].iter().filter(|other| reach[*other].contains(file)).map(|other| other.as_str());
    graph.keys().map(|file| circle_of(file).collect::<Vec<_>>()).filter(|circle| !circle.is_empty()).collect()
}

/// Lists the imports that form `circle`, one pair of files to a line.
fn describe(graph: &Graph, circle: &[&str]) -> String {
    let mut text = format!("{} files import each other in a circle:\n", circle.len());
    for file in circle {
        for (used, names) in graph[*file].iter().filter(|(used, _)| circle.contains(&used.as_str())) {
            text += &format!("  {file} -> {used}: {}\n", Vec::from_iter(names.iter().cloned()).join(", "));
        }
    }
    text
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    // The module `system` has one file for each operating system. The one for Linux stands for them all.
    let on_disk = |file: &str| format!("src/{}", file.replace("process/system.rs", "process/linux.rs"));
    let graph = graph(|file| std::fs::read_to_string(on_disk(file)).ok());
    assert!(graph["engine/tick.rs"].contains_key("engine/transaction.rs"), "the sources were not understood");
    let report: String = circles(&graph).iter().map(|circle| describe(&graph, circle)).collect();
    assert!(report.is_empty(), "\n{report}");
}

/// Whether `a/one.rs` closes a circle with `a/two.rs`, which imports it, if it has this text.
fn closes_a_circle(text: &str) -> bool {
    let files = BTreeMap::from([
        ("lib.rs", "mod a;"),
        ("a/mod.rs", "mod one; mod two; mod three; pub use two::{Two as Second, two}; pub use three::Three;"),
        ("a/one.rs", text),
        ("a/two.rs", "use super::one::One;"),
        ("a/three.rs", "pub struct Three;"),
    ]);
    let graph = graph(|file| files.get(file).map(|text| text.to_string()));
    circles(&graph).contains(&vec!["a/one.rs", "a/two.rs"])
}

#[test]
fn a_circle_is_found_however_it_is_spelt() {
    for text in [
        "use super::two::Two;",
        "use super::two::*;",
        "use crate::a::{Three, two::{self as other}}; fn f() { other::run() }",
        "use crate::a::Second;",
        "use super::two;",
        "fn f<'a>(quote: &'a str) { g('\"', \"\\\\\", super::two::run()) }",
        "pub use super::two::Two; fn f(_: Two) {}",
        "#[cfg(test)] mod tests { fn f() {} } fn g() { crate::a::two() }",
    ] {
        assert!(closes_a_circle(text), "{text}");
    }
}

#[test]
fn comments_strings_tests_and_re_exports_make_no_circle() {
    for text in [
        "use super::Three;",
        "pub use super::two::Two;",
        "/// See super::two::Two.\nconst A: [&str; 2] = [\"\\\" super::two::Two\", r#\"\" super::two::Two\"#];",
        "#[cfg(test)] mod tests { use crate::a::two::Two; }",
    ] {
        assert!(!closes_a_circle(text), "{text}");
    }
}
