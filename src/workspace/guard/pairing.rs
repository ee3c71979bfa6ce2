//! Finds what became of each test and helper, even if it was moved, renamed or edited.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::mem;

use super::outline::{Function, OutlinedFile};
use super::syntax::Token;

/// Two tests are compared by their n-grams, which are runs of this many tokens.
const NGRAM_TOKENS: usize = 3;
/// An n-gram that more new tests share than this tells nothing, and would make the search quadratic.
const MAX_TESTS_PER_NGRAM: usize = 16;

/// A function, and the index of its file in the change.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub file: usize,
    pub function: &'a Function,
}

#[derive(Default)]
pub struct Pairing<'a> {
    /// Each old function with the new one that it became.
    pub pairs: Vec<(Located<'a>, Located<'a>)>,
    pub removed: Vec<Located<'a>>,
    pub added: Vec<Located<'a>>,
}

impl<'a> Pairing<'a> {
    pub fn of(files: &'a [OutlinedFile]) -> Self {
        let mut pairing = Self::default();
        for (file, outlined) in files.iter().enumerate() {
            pairing.removed.extend(outlined.before.functions.iter().map(|function| Located { file, function }));
            pairing.added.extend(outlined.after.functions.iter().map(|function| Located { file, function }));
        }
        // The surest matches are made first.
        pairing.pair_by(|it| (it.file, &it.function.name, &it.function.body));
        pairing.pair_by(|it| (&it.function.name, &it.function.body));
        pairing.pair_by(|it| (it.file, &it.function.name));
        pairing.pair_by(|it| &it.function.body);
        pairing.pair_by(|it| &it.function.name);
        pairing.pair_by_similarity();
        pairing
    }

    /// Pairs functions that have the same key. A test is never paired with a helper.
    fn pair_by<K: Eq + Hash>(&mut self, key: impl Fn(Located<'a>) -> K) {
        let mut candidates: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (index, new) in self.added.iter().enumerate() {
            candidates.entry((new.function.is_test, key(*new))).or_default().push_back(index);
        }
        self.pair(|old| candidates.get_mut(&(old.function.is_test, key(old)))?.pop_front());
    }

    /// Pairs each old test with the new one that has the most of its n-grams, if that is at least half of them.
    fn pair_by_similarity(&mut self) {
        let mut tests_by_ngram: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, new) in self.added.iter().enumerate().filter(|(_, new)| new.function.is_test) {
            for ngram in ngrams(new.function) {
                tests_by_ngram.entry(ngram).or_default().push(index);
            }
        }
        let mut taken = HashSet::new();
        self.pair(|old| {
            if !old.function.is_test {
                return None;
            }
            let mut shared_counts = HashMap::<usize, usize>::new();
            let mut total = 0;
            for ngram in ngrams(old.function) {
                let tests = tests_by_ngram.get(ngram).map_or(&[][..], Vec::as_slice);
                if tests.len() <= MAX_TESTS_PER_NGRAM {
                    total += 1;
                    for index in tests {
                        *shared_counts.entry(*index).or_default() += 1;
                    }
                }
            }
            shared_counts.retain(|index, count| !taken.contains(index) && 2 * *count >= total);
            let (best, _) = shared_counts.into_iter().max_by_key(|(index, count)| (*count, Reverse(*index)))?;
            taken.insert(best);
            Some(best)
        });
    }

    /// Moves each match from `removed` and `added` to `pairs`. `find_match` returns an index into `added`, and never
    /// the same one twice.
    fn pair(&mut self, mut find_match: impl FnMut(Located<'a>) -> Option<usize>) {
        let mut added: Vec<_> = self.added.drain(..).map(Some).collect();
        for old in mem::take(&mut self.removed) {
            match find_match(old).and_then(|index| added[index].take()) {
                Some(new) => self.pairs.push((old, new)),
                None => self.removed.push(old),
            }
        }
        self.added.extend(added.into_iter().flatten());
    }
}

fn ngrams(function: &Function) -> HashSet<&[Token]> {
    function.body.windows(NGRAM_TOKENS).collect()
}
