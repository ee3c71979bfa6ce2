//! Cuts source text into words, literals and marks, and drops comments. It accepts any text, and passes over it once.

use super::language::Language;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// A string, a character or a regular expression, without its quotes.
    Text,
    /// One character of punctuation.
    Mark,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// Where it lies in the source, quotes included.
    pub start: usize,
    pub end: usize,
    pub line: u32,
    /// Its column, if it is the first on its line.
    pub indent: Option<usize>,
}

pub fn lex(source: &str, language: Language) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    let (mut start, mut line, mut line_start) = (0, 1, Some(0));
    while start < source.len() {
        let rest = &source[start..];
        let length = blank(rest, language).unwrap_or_else(|| {
            let (kind, length, quote) = token(rest, language, tokens.last().map(|last| (last, last.end == start)));
            let text = rest.get(quote.0..length.saturating_sub(quote.1)).unwrap_or_default();
            let indent = line_start.take().map(|line_start| start - line_start);
            tokens.push(Token { kind, text, start, end: start + length, line, indent });
            length
        });
        line += rest[..length].bytes().filter(|byte| *byte == b'\n').count() as u32;
        start += length;
        if rest.starts_with('\n') {
            line_start = Some(start);
        }
    }
    tokens
}

/// The length of the space or comment that `rest` starts with.
fn blank(rest: &str, language: Language) -> Option<usize> {
    let is_python = language == Language::Python;
    match rest.as_bytes() {
        [byte, ..] if byte.is_ascii_whitespace() => Some(1),
        [b'\\', b'\n', ..] => Some(2),
        [b'#', ..] if is_python => Some(line_length(rest)),
        [b'/', b'/', ..] if !is_python => Some(line_length(rest)),
        [b'/', b'*', ..] if !is_python => Some(block_comment(rest.as_bytes(), language == Language::Rust)),
        _ => None,
    }
}

fn line_length(rest: &str) -> usize {
    rest.find('\n').unwrap_or(rest.len())
}

fn block_comment(bytes: &[u8], nests: bool) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < bytes.len() {
        match &bytes[at..] {
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            [b'/', b'*', ..] if nests => (at, depth) = (at + 2, depth + 1),
            _ => at += 1,
        }
    }
    at
}

/// The kind and length of the next token, and the lengths of its quotes. `last` says too whether it touches this one.
fn token(rest: &str, language: Language, last: Option<(&Token, bool)>) -> (Kind, usize, (usize, usize)) {
    let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').unwrap_or(rest.len());
    let prefix = &rest[..word];
    if language == Language::Rust && matches!(prefix, "r" | "br" | "cr") {
        let hashes = rest[word..].bytes().take_while(|byte| *byte == b'#').count();
        if rest[word + hashes..].starts_with('"') {
            let (open, close) = (word + hashes + 1, format!("\"{}", "#".repeat(hashes)));
            let length = rest[open..].find(&close).map_or(rest.len(), |at| open + at + close.len());
            return (Kind::Text, length, (open, close.len()));
        }
    }
    if word > 0 {
        return (if rest.as_bytes()[0].is_ascii_digit() { Kind::Number } else { Kind::Word }, word, (0, 0));
    }
    let text = |length, quote| (Kind::Text, length, (quote, quote));
    let follows_value = last.is_some_and(|(last, _)| match last.kind {
        Kind::Word => !matches!(last.text, "return" | "case" | "typeof" | "in" | "of" | "from" | "await"),
        Kind::Number | Kind::Text => true,
        Kind::Mark => matches!(last.text, ")" | "]" | "}" | "<"),
    });
    let mark = (Kind::Mark, rest.chars().next().map_or(1, char::len_utf8), (0, 0));
    match (language, rest.as_bytes()) {
        (Language::Python, [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => text(quoted(rest, 3, true), 3),
        // A lifetime or a label.
        (Language::Rust, [b'\'', next, ..]) if *next != b'\\' && rest.chars().nth(2) != Some('\'') => mark,
        (Language::Rust, [b'"', ..]) => text(quoted(rest, 1, true), 1),
        // An apostrophe in the prose of JSX.
        (Language::JavaScript, [b'\'', ..]) if follows_value && last.is_some_and(|(_, touches)| touches) => mark,
        (_, [b'"' | b'\'', ..]) => text(quoted(rest, 1, false), 1),
        (Language::Go, [b'`', ..]) => text(rest[1..].find('`').map_or(rest.len(), |at| at + 2), 1),
        (Language::JavaScript, [b'`', ..]) => text(template(rest.as_bytes()), 1),
        (Language::JavaScript, [b'/', ..]) if !follows_value => text(pattern(rest.as_bytes()), 1),
        _ => mark,
    }
}

fn quoted(rest: &str, quote_length: usize, spans_lines: bool) -> usize {
    let (bytes, mut at) = (rest.as_bytes(), quote_length);
    while at < bytes.len() {
        match bytes[at] {
            b'\\' => at += 2,
            b'\n' if !spans_lines => return at,
            _ if bytes[at..].starts_with(&bytes[..quote_length]) => return at + quote_length,
            _ => at += 1,
        }
    }
    bytes.len()
}

/// A template may hold code, which may hold templates.
fn template(bytes: &[u8]) -> usize {
    let (mut awaited, mut at) = (vec![b'`'], 1);
    while let (Some(&closer), Some(&byte)) = (awaited.last(), bytes.get(at)) {
        match (closer, byte) {
            (_, b'\\') => at += 1,
            _ if byte == closer => drop(awaited.pop()),
            (b'`', b'$') if bytes.get(at + 1) == Some(&b'{') => {
                awaited.push(b'}');
                at += 1;
            }
            (b'}', b'{') => awaited.push(b'}'),
            (b'}', b'`') => awaited.push(b'`'),
            _ => {}
        }
        at += 1;
    }
    at.min(bytes.len())
}

fn pattern(bytes: &[u8]) -> usize {
    let (mut at, mut is_in_class) = (1, false);
    while at < bytes.len() {
        match bytes[at] {
            b'\\' => at += 1,
            b'\n' => return at,
            b'/' if !is_in_class => return at + 1,
            bracket @ (b'[' | b']') => is_in_class = bracket == b'[',
            _ => {}
        }
        at += 1;
    }
    bytes.len()
}
