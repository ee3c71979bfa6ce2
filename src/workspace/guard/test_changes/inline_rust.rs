//! Separates the tests inside Rust's source files from the code around them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::new_names::module_name;
use crate::workspace::guard::change::ChangedFile;
use crate::workspace::guard::language::Language;
use crate::workspace::guard::rust::is_test_attribute;
use crate::workspace::guard::syntax::{self, Node};

#[derive(Default)]
pub struct RustSplit {
    /// Each file without its tests.
    pub work: Vec<ChangedFile>,
    /// Only the tests of each file whose tests have changed.
    pub tests: Vec<ChangedFile>,
    /// The old code with the new tests, for each file in which that differs from the old file.
    pub with_only_tests: BTreeMap<String, String>,
}

/// One version of a file.
#[derive(Default)]
struct Source<'a> {
    text: &'a str,
    /// For each item that exists only in tests: the path of its inline module, and its bytes, attributes included.
    test_items: Vec<(String, Range<usize>)>,
    /// Where the closing bracket of each other inline module is, by its path.
    module_ends: BTreeMap<String, usize>,
    /// The names in its other `mod name;` lines.
    declared_modules: Vec<String>,
}

impl<'a> Source<'a> {
    /// A file that takes too long to parse counts as having no tests.
    fn read(text: Option<&'a str>) -> Self {
        let mut source = Self { text: text.unwrap_or_default(), ..Self::default() };
        if source.text.contains("test") || source.text.contains("mod ") {
            syntax::parse(source.text, Language::Rust, |root| source.add_items(root, ""));
        }
        source
    }

    fn add_items(&mut self, parent: Node, module: &str) {
        let (mut start, mut is_for_tests) = (None, false);
        for node in parent.children() {
            if node.kind() == "attribute_item" {
                start.get_or_insert(node.bytes().start);
                is_for_tests |= is_test_attribute(node);
                continue;
            }
            let (name, body) = (node.field("name").text(), node.field("body"));
            if let Some(start) = start.filter(|_| is_for_tests) {
                self.test_items.push((module.to_owned(), start..node.bytes().end));
            } else if node.kind() == "mod_item" && body.text().ends_with('}') {
                let inner = format!("{module}::{name}");
                self.module_ends.insert(inner.clone(), body.bytes().end - 1);
                self.add_items(body, &inner);
            } else if node.kind() == "mod_item" && module.is_empty() {
                self.declared_modules.push(name.to_owned());
            }
            (start, is_for_tests) = (None, false);
        }
    }

    fn tests(&self) -> String {
        self.test_items.iter().map(|(_, bytes)| format!("{}\n", &self.text[bytes.clone()])).collect()
    }

    /// Its code with the tests of `other` in place of its own.
    fn with_tests_of(&self, other: &Self) -> String {
        let (mut edits, mut new_items) = (Vec::new(), other.test_items.iter().peekable());
        for (module, bytes) in &self.test_items {
            let replacement = new_items.next_if(|(other_module, _)| other_module == module);
            edits.push((bytes.clone(), replacement.map_or("", |(_, bytes)| &other.text[bytes.clone()]).to_owned()));
        }
        for (module, bytes) in new_items {
            let end = self.module_ends.get(module).copied().unwrap_or(self.text.len());
            edits.push((end..end, format!("\n{}\n", &other.text[bytes.clone()])));
        }
        edits.sort_by_key(|(bytes, _)| bytes.start);
        let (mut text, mut copied_up_to) = (String::new(), 0);
        for (bytes, replacement) in edits {
            text += &self.text[copied_up_to..bytes.start];
            text += &replacement;
            copied_up_to = bytes.end;
        }
        text + &self.text[copied_up_to..]
    }
}

pub fn split(files: Vec<ChangedFile>) -> RustSplit {
    let sources: Vec<_> =
        files.iter().map(|file| (Source::read(file.before.as_deref()), Source::read(file.after.as_deref()))).collect();
    let new_modules = new_modules_with_tests(&files, &sources);
    let mut split = RustSplit::default();
    for (file, (before, after)) in files.iter().zip(&sources) {
        let part = |of: &dyn Fn(&Source) -> String| ChangedFile {
            before: file.before.as_ref().map(|_| of(before)),
            after: file.after.as_ref().map(|_| of(after)),
            ..file.clone()
        };
        split.work.push(part(&|source| source.with_tests_of(&Source::default())));
        let have_tests_changed = before.tests() != after.tests();
        if have_tests_changed || (file.old_path.is_some() && !before.test_items.is_empty()) {
            split.tests.push(part(&|source| source.tests()));
        }
        // The compiler finds the tests of a new file only through a `mod` line.
        let is_newly_declared = |name: &&String| new_modules.contains(*name) && !before.declared_modules.contains(name);
        let declarations: String =
            after.declared_modules.iter().filter(is_newly_declared).map(|name| format!("mod {name};\n")).collect();
        if file.after.is_some() && file.old_path.is_none() && (have_tests_changed || !declarations.is_empty()) {
            let mut text = before.with_tests_of(after).trim_start().to_owned();
            if !declarations.is_empty() {
                text += &format!("\n{declarations}");
            }
            split.with_only_tests.insert(file.path.clone(), text);
        }
    }
    split
}

/// The names of the new modules that have tests, in their own file or in a new one below it.
fn new_modules_with_tests(files: &[ChangedFile], sources: &[(Source, Source)]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    loop {
        let count = names.len();
        for (file, (_, after)) in files.iter().zip(sources).filter(|(file, _)| file.before.is_none()) {
            if !after.test_items.is_empty() || after.declared_modules.iter().any(|name| names.contains(name)) {
                names.insert(module_name(&file.path).to_owned());
            }
        }
        if names.len() == count {
            return names;
        }
    }
}
