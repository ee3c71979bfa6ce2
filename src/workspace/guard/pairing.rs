//! Finds what became of each test, though it was moved, renamed or edited.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use super::outline::{Outline, Unit};
use super::tokens::combined;

/// A phrase that more new tests share than this says nothing, and would make the search quadratic.
const MAX_SHARERS: usize = 16;
const PHRASE_TOKENS: usize = 3;

/// A set that counts.
pub struct Bag<T>(HashMap<T, usize>);

impl<T: Eq + Hash> Bag<T> {
    /// Returns whether there was one to take.
    pub fn take(&mut self, item: &T) -> bool {
        self.0.get_mut(item).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}

impl<T: Eq + Hash> FromIterator<T> for Bag<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut counts = HashMap::new();
        items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }
}

/// A unit, and the index of its file in the change.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub file: usize,
    pub unit: &'a Unit<'a>,
}

pub struct Pairing<'a> {
    pub pairs: Vec<(Placed<'a>, Placed<'a>)>,
    pub gone: Vec<Placed<'a>>,
    pub added: Vec<Placed<'a>>,
}

impl<'a> Pairing<'a> {
    pub fn of(before: &'a [Outline<'a>], after: &'a [Outline<'a>]) -> Self {
        let all = |outlines: &'a [Outline<'a>]| {
            let files = outlines.iter().enumerate();
            files.flat_map(|(file, outline)| outline.units.iter().map(move |unit| Placed { file, unit })).collect()
        };
        let body = |placed: Placed| placed.unit.tokens.hash(placed.unit.body.clone());
        let mut pairing = Self { pairs: Vec::new(), gone: all(before), added: all(after) };
        pairing.pair_by(|placed| (placed.file, placed.unit.name, body(placed)));
        pairing.pair_by(|placed| (placed.unit.name, body(placed)));
        pairing.pair_by(|placed| (placed.file, placed.unit.name));
        pairing.pair_by(body);
        pairing.pair_by(|placed| placed.unit.name);
        pairing.pair_by_likeness();
        pairing
    }

    fn pair_by<K: Eq + Hash>(&mut self, key: impl Fn(Placed<'a>) -> K) {
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (index, new) in self.added.iter().enumerate() {
            waiting.entry((new.unit.is_test, key(*new))).or_default().push_back(index);
        }
        self.pair(|old| waiting.get_mut(&(old.unit.is_test, key(old)))?.pop_front());
    }

    /// A test lives on in the new one that keeps the most of its phrases, if that is at least half.
    fn pair_by_likeness(&mut self) {
        let mut sharers: HashMap<u64, Vec<usize>> = HashMap::new();
        for (index, new) in self.added.iter().enumerate().filter(|(_, new)| new.unit.is_test) {
            phrases(new.unit).into_iter().for_each(|phrase| sharers.entry(phrase).or_default().push(index));
        }
        let mut taken = HashSet::new();
        self.pair(|old| {
            let (mut shared, mut telling) = (HashMap::<usize, usize>::new(), 0);
            for phrase in old.unit.is_test.then(|| phrases(old.unit))? {
                let sharers = sharers.get(&phrase).map_or(&[][..], Vec::as_slice);
                if sharers.len() <= MAX_SHARERS {
                    telling += 1;
                    sharers.iter().for_each(|index| *shared.entry(*index).or_default() += 1);
                }
            }
            let free = shared.into_iter().filter(|(index, count)| !taken.contains(index) && 2 * count >= telling);
            let (best, _) = free.max_by_key(|(index, count)| (*count, Reverse(*index)))?;
            taken.insert(best);
            Some(best)
        });
    }

    /// `heir` answers with an index into `added`, and with each at most once.
    fn pair(&mut self, mut heir: impl FnMut(Placed<'a>) -> Option<usize>) {
        let mut added: Vec<_> = self.added.drain(..).map(Some).collect();
        self.gone.retain(|old| {
            let new = heir(*old).and_then(|index| added[index].take());
            self.pairs.extend(new.map(|new| (*old, new)));
            new.is_none()
        });
        self.added.extend(added.into_iter().flatten());
    }
}

fn phrases(unit: &Unit) -> HashSet<u64> {
    let hashes: Vec<_> = unit.tokens.hashes(unit.body.clone()).collect();
    hashes.windows(PHRASE_TOKENS).map(|phrase| combined(phrase.iter().copied())).collect()
}
