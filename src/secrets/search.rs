//! Searches text for known values and for key shapes, in one pass.

use super::shapes::{self, FoundSecret, Match};
use super::values::KnownValue;

/// The byte that starts a terminal's colour code.
const ESCAPE: u8 = 0x1b;
const ESCAPE_IN_JSON: &[u8] = br"\u001b";
/// An escape sequence with more parameter bytes than this is not a colour code, so its end is not waited for.
const MAX_PARAMETER_BYTES: usize = 40;

/// The result of a search.
pub struct Search<'a> {
    pub found: Vec<FoundSecret<'a>>,
    /// The offset up to which the search is final. The rest may be the start of a secret, which only more text can
    /// tell.
    pub decided: usize,
}

pub struct Searcher {
    values: Vec<KnownValue>,
    /// For each pair of bytes, whether any secret begins with it. This passes over most text quickly.
    first_pairs: Vec<bool>,
}

fn pair_index(first: u8, second: u8) -> usize {
    usize::from(first) << 8 | usize::from(second)
}

impl Searcher {
    pub fn new(values: Vec<KnownValue>) -> Self {
        let mut first_pairs = vec![false; 1 << 16];
        for start in values.iter().map(|value| value.text.as_bytes()).chain(shapes::prefixes()) {
            first_pairs[pair_index(start[0], start[1])] = true;
        }
        Self { values, first_pairs }
    }

    /// Searches `text` from `start` on. With `is_last`, no more text will follow.
    pub fn search(&self, text: &[u8], start: usize, is_last: bool) -> Search<'_> {
        let rest = &text[start..];
        if !rest.contains(&ESCAPE) && memchr::memmem::find(rest, ESCAPE_IN_JSON).is_none() {
            return self.search_plain(text, start, is_last, |at| shapes::begins_a_word(&text[..at]));
        }
        // `grep --color` puts colour codes inside a key, and whatever shows the log takes them out again.
        let plain = WithoutColours::of(text, start, is_last);
        let begins_a_word = |at: usize| shapes::begins_a_word(&text[..plain.offsets[at]]);
        let mut search = self.search_plain(&plain.text, 0, is_last, begins_a_word);
        for secret in &mut search.found {
            secret.range = plain.offsets[secret.range.start]..plain.offsets[secret.range.end - 1] + 1;
        }
        search.decided = plain.offsets[search.decided];
        search
    }

    fn search_plain(
        &self,
        text: &[u8],
        start: usize,
        is_last: bool,
        begins_a_word: impl Fn(usize) -> bool,
    ) -> Search<'_> {
        let mut found: Vec<FoundSecret> = Vec::new();
        let mut at = start;
        while at < text.len() {
            if at + 1 < text.len() && !self.first_pairs[pair_index(text[at], text[at + 1])] {
                at += 1;
                continue;
            }
            match self.match_at(text, at, begins_a_word(at), is_last) {
                Match::Undecided => break,
                Match::None => at += 1,
                Match::Secrets(secrets) => {
                    at = secrets.last().map_or(at + 1, |last| last.range.end);
                    found.extend(secrets);
                }
            }
        }
        Search { found, decided: at }
    }

    /// The secret that starts at `at`. The longest match wins, so that the end of a longer secret is not left showing.
    fn match_at(&self, text: &[u8], at: usize, begins_a_word: bool, is_last: bool) -> Match<'_> {
        let (rest, mut best) = (&text[at..], shapes::match_at(text, at, begins_a_word, is_last));
        for value in &self.values {
            let (bytes, end) = (value.text.as_bytes(), at + value.text.len());
            if !is_last && bytes.len() > rest.len() && bytes.starts_with(rest) {
                return Match::Undecided;
            }
            let is_longer = match &best {
                Match::Undecided => return Match::Undecided,
                Match::None => true,
                Match::Secrets(secrets) => secrets.last().is_none_or(|last| last.range.end < end),
            };
            if is_longer && rest.starts_with(bytes) {
                let found = FoundSecret { range: at..end, what: &value.what, is_credential: value.is_credential };
                best = Match::Secrets(vec![found]);
            }
        }
        best
    }
}

/// A text with the terminal's control sequences taken out.
struct WithoutColours {
    text: Vec<u8>,
    /// Where each byte stood in the original. One more entry says how much of the original was read.
    offsets: Vec<usize>,
}

impl WithoutColours {
    /// Strips `original` from `start` on. Unless `is_last`, it stops before a sequence that is cut off.
    fn of(original: &[u8], start: usize, is_last: bool) -> Self {
        let mut plain = Self { text: Vec::new(), offsets: Vec::new() };
        let mut at = start;
        while at < original.len() {
            let rest = &original[at..];
            if let Some(after) = rest.strip_prefix(&[ESCAPE]).or(rest.strip_prefix(ESCAPE_IN_JSON)) {
                let is_parameter = |byte: &&u8| byte.is_ascii_digit() || b"[;:?".contains(byte);
                let parameters = after.iter().take(MAX_PARAMETER_BYTES).take_while(is_parameter).count();
                match after.get(parameters) {
                    None if !is_last => break,
                    Some(letter) if letter.is_ascii_alphabetic() && after[0] == b'[' => {
                        at += rest.len() - after.len() + parameters + 1;
                        continue;
                    }
                    _ => {}
                }
            }
            plain.text.push(original[at]);
            plain.offsets.push(at);
            at += 1;
        }
        plain.offsets.push(at);
        plain
    }
}
