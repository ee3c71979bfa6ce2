//! Parses source text with tree-sitter, and offers its syntax tree with the comments left out.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::iter;
use std::ops::{ControlFlow, Range};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tree_sitter::{ParseOptions, ParseState, Parser, TreeCursor};

use super::language::Language;
use crate::model::text::excerpt;

/// Some text takes tree-sitter quadratic time, such as thousands of unclosed comments. So a file gets this much
/// processor time, plus `TIME_PER_BYTE`, which is about ten times what ordinary code needs.
const TIME_PER_FILE: Duration = Duration::from_millis(250);
const TIME_PER_BYTE: Duration = Duration::from_micros(2);
/// The parser is handed this much text at once, and the time is checked in between.
const CHUNK_BYTES: usize = 4096;
/// A node this deep is kept as a single token, so that code which walks the tree can recurse safely.
const MAX_DEPTH: u32 = 200;
const MAX_QUOTED_CHARS: usize = 80;

/// Calls `read` with the root of the syntax tree. Returns `None` if parsing takes too long.
/// Text with syntax errors still has a tree, in which `ERROR` nodes hold the parts that made no sense.
pub fn parse<T>(source: &str, language: Language, read: impl FnOnce(Node) -> T) -> Option<T> {
    let deadline = processor_time() + TIME_PER_FILE + TIME_PER_BYTE * source.len() as u32;
    let is_late = || processor_time() > deadline;
    let mut next_chunk = |offset: usize, _| {
        let rest = source.as_bytes().get(offset..).unwrap_or_default();
        if is_late() { &[] } else { &rest[..rest.len().min(CHUNK_BYTES)] }
    };
    let mut progress = |_: &ParseState| if is_late() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).expect("the grammars suit this version of tree-sitter");
    let options = ParseOptions::new().progress_callback(&mut progress);
    let parsed = parser.parse_with_options(&mut next_chunk, None, Some(options))?;
    if is_late() {
        return None;
    }
    let mut tree = Tree { source, entries: vec![Entry::default()] };
    let root = tree.copy(&mut parsed.walk(), ABSENT, ABSENT, /* depth */ 0);
    Some(read(Node { tree: &tree, index: root }))
}

/// Unlike the time of day, this does not pass while a busy machine runs something else.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// A copy of tree-sitter's tree, in which a node's parent and siblings are found in constant time.
struct Tree<'a> {
    source: &'a str,
    /// Each node comes just before its descendants.
    entries: Vec<Entry<'a>>,
}

/// The index of the entry that stands for a node which does not exist.
const ABSENT: usize = 0;

#[derive(Default)]
struct Entry<'a> {
    kind: &'a str,
    field: &'a str,
    is_named: bool,
    bytes: Range<usize>,
    line: u32,
    parent: usize,
    previous: usize,
    next: usize,
    /// The index after its last descendant.
    end: usize,
}

impl<'a> Tree<'a> {
    /// Copies the node at the cursor with its descendants, and returns its index.
    fn copy(&mut self, cursor: &mut TreeCursor<'a>, parent: usize, previous: usize, depth: u32) -> usize {
        let (node, index) = (cursor.node(), self.entries.len());
        self.entries.push(Entry {
            kind: node.kind(),
            field: cursor.field_name().unwrap_or_default(),
            is_named: node.is_named(),
            bytes: node.byte_range(),
            line: node.start_position().row as u32 + 1,
            parent,
            previous,
            ..Entry::default()
        });
        if previous != ABSENT {
            self.entries[previous].next = index;
        }
        if depth < MAX_DEPTH && !self.entries[index].is_string() && cursor.goto_first_child() {
            let mut last_child = ABSENT;
            loop {
                // Comments are extras, which may stand anywhere. So are some errors, which may hold code.
                if !cursor.node().is_extra() || cursor.node().is_error() {
                    last_child = self.copy(cursor, index, last_child, depth + 1);
                }
                if !cursor.goto_next_sibling() {
                    break;
                }
            }
            cursor.goto_parent();
        }
        self.entries[index].end = self.entries.len();
        index
    }
}

impl Entry<'_> {
    fn is_string(&self) -> bool {
        let is_quoted = matches!(self.kind, "string" | "template_string" | "char_literal" | "rune_literal" | "regex");
        self.is_named && (is_quoted || self.kind.ends_with("string_literal"))
    }
}

/// A node of the syntax tree. A method that finds no node returns an absent one, which has an empty kind, an empty
/// text and no relatives, so that lookups can be chained.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree<'a>,
    index: usize,
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry<'a> {
        &self.tree.entries[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { tree: self.tree, index }
    }

    pub fn absent(self) -> Self {
        self.at(ABSENT)
    }

    pub fn exists(self) -> bool {
        self.index != ABSENT
    }

    /// The grammar's name for it. For a keyword or punctuation, that is its text.
    pub fn kind(self) -> &'a str {
        self.entry().kind
    }

    /// The name of the field that it fills in its parent, such as `body`.
    pub fn field_name(self) -> &'a str {
        self.entry().field
    }

    pub fn bytes(self) -> Range<usize> {
        self.entry().bytes.clone()
    }

    pub fn text(self) -> &'a str {
        self.tree.source.get(self.bytes()).unwrap_or_default()
    }

    pub fn line(self) -> u32 {
        self.entry().line
    }

    pub fn parent(self) -> Self {
        self.at(self.entry().parent)
    }

    pub fn previous(self) -> Self {
        self.at(self.entry().previous)
    }

    pub fn next(self) -> Self {
        self.at(self.entry().next)
    }

    pub fn first_child(self) -> Self {
        self.at(if self.entry().end > self.index + 1 { self.index + 1 } else { ABSENT })
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self.first_child()), |child| Some(child.next())).take_while(|child| child.exists())
    }

    pub fn child(self, kind: &str) -> Self {
        self.children().find(|child| child.kind() == kind).unwrap_or(self.absent())
    }

    pub fn field(self, name: &str) -> Self {
        self.children().find(|child| child.field_name() == name).unwrap_or(self.absent())
    }

    /// The node itself and everything below it, in the order of the source.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().end).map(move |index| self.at(index))
    }

    pub fn leaves(self) -> impl Iterator<Item = Self> {
        self.descendants().filter(|node| !node.first_child().exists())
    }

    pub fn has_word(self, words: &[&str]) -> bool {
        self.leaves().any(|leaf| words.contains(&leaf.text()))
    }

    /// The children of a bracketed list, without the brackets.
    pub fn inside(self) -> Vec<Self> {
        self.children().skip(1).filter(|child| child.next().exists()).collect()
    }

    /// What stands between the quotes, if this is a string. A regular expression is returned whole.
    pub fn string(self) -> Option<&'a str> {
        if !self.entry().is_string() {
            return None;
        }
        let quoted = self.text().trim_start_matches(|c: char| c.is_alphabetic() || c == '#').trim_end_matches('#');
        let unquote = |quote: &str| quoted.strip_prefix(quote)?.strip_suffix(quote);
        Some(["\"\"\"", "'''", "\"", "'", "`"].into_iter().find_map(unquote).unwrap_or(quoted))
    }

    /// The token of a leaf. `None` for any other node, and for what formatters add and remove: round and curly
    /// brackets, commas and semicolons.
    pub fn token(self) -> Option<Token> {
        let text = self.text();
        if let Some(string) = self.string() {
            // Which characters need a backslash depends on the quotes, which formatters change too.
            return Some(Token::Literal(hash(("string", string.replace('\\', "")))));
        }
        if self.first_child().exists() || matches!(text, "" | "(" | ")" | "{" | "}" | "," | ";") {
            None
        } else if text.starts_with(|c: char| c.is_ascii_digit()) || matches!(text, "true" | "false" | "True" | "False")
        {
            Some(Token::Literal(hash(text)))
        } else if text.contains(|c: char| c.is_alphabetic() || c == '_' || c == '$') {
            Some(Token::word(text))
        } else {
            Some(Token::Symbol(hash(text)))
        }
    }
}

/// A leaf of the tree, with a hash in place of its text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Token {
    /// A name or a keyword.
    Word(u64),
    Literal(u64),
    Symbol(u64),
}

impl Token {
    /// Spaces are ignored, since the text of a JSX element is one leaf and formatters wrap it.
    pub fn word(text: &str) -> Self {
        Self::Word(hash(text.split_whitespace().collect::<String>()))
    }
}

pub fn tokens(nodes: &[Node]) -> Vec<Token> {
    nodes.iter().flat_map(|node| node.descendants()).filter_map(Node::token).collect()
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// A piece of code that can be compared with another and shown in a finding.
#[derive(Clone, Default)]
pub struct Snippet {
    /// A hash of its tokens. Snippets with the same key count as the same code, however they are formatted.
    pub key: u64,
    /// The start of its source, on one line.
    pub quote: String,
    pub line: u32,
    pub bytes: Range<usize>,
}

impl Snippet {
    /// The key covers only these nodes. The quote runs from the first to the last, with whatever lies between.
    pub fn of(nodes: &[Node]) -> Self {
        let mut present = nodes.iter().filter(|node| node.exists());
        let Some(first) = present.next() else { return Self::default() };
        let bytes = first.bytes().start..present.next_back().unwrap_or(first).bytes().end;
        let text = first.tree.source.get(bytes.clone()).unwrap_or_default();
        Self { key: hash(tokens(nodes)), quote: excerpt(text, MAX_QUOTED_CHARS), line: first.line(), bytes }
    }
}
