//! Searches text for known values and for key shapes, in one pass.

use std::ops::Range;

use super::shapes::{self, Match};
use super::values::KnownValue;

pub struct Found<'a> {
    pub range: Range<usize>,
    /// Such as "a GitHub token" or "the value of DB_PASSWORD".
    pub what: &'a str,
    /// False for what is masked only to be safe, such as a setting in an env file.
    pub is_credential: bool,
}

pub struct Search<'a> {
    pub found: Vec<Found<'a>>,
    /// From here on, only more text can tell whether a secret begins.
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
        let (mut found, mut at): (Vec<Found>, usize) = (Vec::new(), start);
        while at < text.len() {
            if at + 1 < text.len() && !self.first_pairs[pair_index(text[at], text[at + 1])] {
                at += 1;
                continue;
            }
            match self.match_at(text, at, is_last) {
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

    /// The longest match wins, so that no end of a longer secret is left showing.
    fn match_at(&self, text: &[u8], at: usize, is_last: bool) -> Match<'_> {
        let (rest, mut best) = (&text[at..], shapes::match_at(text, at, is_last));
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
                let found = Found { range: at..end, what: &value.what, is_credential: value.is_credential };
                best = Match::Secrets(vec![found]);
            }
        }
        best
    }
}
