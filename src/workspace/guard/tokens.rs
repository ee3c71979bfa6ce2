//! A file's tokens, with their brackets matched. Any index may be asked about: past the end there is nothing.

use std::hash::{DefaultHasher, Hasher};
use std::iter;
use std::ops::Range;

use super::language::Language;
use super::lexer::{Kind, Token, lex};
use crate::model::text::excerpt;

pub type Span = Range<usize>;

/// A search looks no further, so that no text can make the work quadratic.
const MAX_LOOKAHEAD: usize = 100;
const MAX_QUOTED_CHARS: usize = 80;

pub struct Tokens<'a> {
    pub language: Language,
    pub source: &'a str,
    list: Vec<Token<'a>>,
    /// For an opening bracket the index of its partner, and for any other token its own.
    closers: Vec<usize>,
}

impl<'a> Tokens<'a> {
    pub fn read(source: &'a str, language: Language) -> Self {
        let list = lex(source, language);
        let mut closers: Vec<usize> = (0..list.len()).collect();
        let mut open = Vec::new();
        for (at, token) in list.iter().enumerate().filter(|(_, token)| token.kind == Kind::Mark) {
            match token.text {
                "(" | "[" | "{" => open.push(at),
                ")" | "]" | "}" => open.pop().into_iter().for_each(|opener| closers[opener] = at),
                _ => {}
            }
        }
        Self { language, source, list, closers }
    }

    pub fn end(&self) -> usize {
        self.list.len()
    }

    /// A word, number or mark. What is inside a string is never code.
    pub fn code(&self, at: usize) -> &'a str {
        self.list.get(at).filter(|token| token.kind != Kind::Text).map_or("", |token| token.text)
    }

    pub fn code_before(&self, at: usize) -> &'a str {
        self.code(at.wrapping_sub(1))
    }

    pub fn text(&self, at: usize) -> Option<&'a str> {
        self.list.get(at).filter(|token| token.kind == Kind::Text).map(|token| token.text)
    }

    pub fn is_word(&self, at: usize) -> bool {
        self.list.get(at).is_some_and(|token| token.kind == Kind::Word)
    }

    pub fn is_literal(&self, at: usize) -> bool {
        self.list.get(at).is_some_and(|token| matches!(token.kind, Kind::Number | Kind::Text))
            || matches!(self.code(at), "true" | "false" | "True" | "False")
    }

    pub fn line(&self, at: usize) -> u32 {
        self.list.get(at).or(self.list.last()).map_or(1, |token| token.line)
    }

    pub fn indent(&self, at: usize) -> Option<usize> {
        self.list.get(at)?.indent
    }

    /// Whether the tokens from `at` on are these, which are set apart by spaces.
    pub fn reads(&self, at: usize, pattern: &str) -> bool {
        pattern.split(' ').enumerate().all(|(offset, code)| self.code(at + offset) == code)
    }

    pub fn holds(&self, mut span: Span, codes: &[&str]) -> bool {
        span.any(|at| codes.contains(&self.code(at)))
    }

    /// The index after this token, or after the group that it opens.
    pub fn past(&self, at: usize) -> usize {
        self.closers.get(at).unwrap_or(&at) + 1
    }

    pub fn inside(&self, opener: usize) -> Span {
        opener + 1..(self.past(opener) - 1).max(opener + 1)
    }

    /// The indexes in `span` that lie in none of its brackets.
    pub fn level(&self, span: Span) -> impl Iterator<Item = usize> {
        iter::successors(Some(span.start), |at| Some(self.past(*at))).take_while(move |at| *at < span.end)
    }

    /// The next of `codes` nearby, on the same level.
    pub fn find(&self, from: usize, codes: &[&str]) -> Option<usize> {
        let nearby = self.level(from..self.end()).take(MAX_LOOKAHEAD);
        nearby.take_while(|at| !matches!(self.code(*at), ")" | "]" | "}")).find(|at| codes.contains(&self.code(*at)))
    }

    /// The parts of `span` between its commas.
    pub fn parts(&self, span: Span) -> Vec<Span> {
        let mut start = span.start;
        let ends = self.level(span.clone()).filter(|at| self.code(*at) == ",").chain([span.end]);
        ends.map(|end| std::mem::replace(&mut start, end + 1)..end).filter(|part| !part.is_empty()).collect()
    }

    /// A hash of each token, less what formatters change: round and curly brackets, separators, quotes and escapes.
    pub fn hashes(&self, span: Span) -> impl Iterator<Item = u64> {
        let tokens = span.filter(|at| !matches!(self.code(*at), "(" | ")" | "{" | "}" | "," | ";"));
        tokens.filter_map(|at| self.list.get(at)).map(|token| {
            let mut hasher = DefaultHasher::new();
            hasher.write_u8(token.kind as u8);
            token.text.split('\\').for_each(|piece| hasher.write(piece.as_bytes()));
            hasher.finish()
        })
    }

    pub fn hash(&self, span: Span) -> u64 {
        combined(self.hashes(span))
    }

    /// The start of the span's source, on one line.
    pub fn quote(&self, span: Span) -> String {
        let tokens = self.list.get(span.start..span.end.min(self.end())).unwrap_or_default();
        let Some((first, last)) = tokens.first().zip(tokens.last()) else { return String::new() };
        let start: String = self.source[first.start..last.end].chars().take(8 * MAX_QUOTED_CHARS).collect();
        excerpt(&start, MAX_QUOTED_CHARS)
    }
}

pub fn combined(hashes: impl IntoIterator<Item = u64>) -> u64 {
    let mut hasher = DefaultHasher::new();
    hashes.into_iter().for_each(|hash| hasher.write_u64(hash));
    hasher.finish()
}
