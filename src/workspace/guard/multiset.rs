//! A set that counts how often it contains each item.

use std::collections::HashMap;
use std::hash::Hash;

pub struct Multiset<T>(HashMap<T, usize>);

impl<T: Eq + Hash> Multiset<T> {
    /// Removes one copy of the item, and returns whether there was one.
    pub fn remove(&mut self, item: &T) -> bool {
        match self.0.get_mut(item) {
            None | Some(0) => false,
            Some(count) => {
                *count -= 1;
                true
            }
        }
    }
}

impl<T: Eq + Hash> FromIterator<T> for Multiset<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut counts = HashMap::new();
        for item in items {
            *counts.entry(item).or_default() += 1;
        }
        Self(counts)
    }
}
