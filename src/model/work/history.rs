//! A definition together with its earlier versions, which edits are merged against.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History<T> {
    current: T,
    /// Each earlier version, with the `seq` that replaced it.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    replaced: Vec<(u64, T)>,
    /// The plan's latest version, if that differs from `current`.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    planned: Option<Box<T>>,
}

impl<T: Clone + PartialEq> History<T> {
    pub fn new(first: T) -> Self {
        Self { current: first, replaced: Vec::new(), planned: None }
    }

    /// Makes `next` current at event `seq`. `as_planned` is the plan's own version, when a plan caused the change.
    pub fn replace(&mut self, seq: u64, next: T, as_planned: Option<&T>) {
        let planned = as_planned.unwrap_or(self.as_planned()).clone();
        self.planned = (planned != next).then(|| Box::new(planned));
        self.replaced.push((seq, std::mem::replace(&mut self.current, next)));
    }

    /// The version in force just after event `seq`.
    pub fn at(&self, seq: u64) -> &T {
        self.since(seq).next().unwrap_or(&self.current)
    }

    /// The version in force just after event `seq`, then each later one.
    pub fn since(&self, seq: u64) -> impl Iterator<Item = &T> {
        let replaced_later = self.replaced.iter().filter(move |(replaced_at, _)| *replaced_at > seq);
        replaced_later.map(|(_, version)| version).chain([&self.current])
    }

    pub fn forget_past(&mut self) {
        self.replaced = Vec::new();
    }

    /// The version that the plan last gave, without later edits from elsewhere.
    pub fn as_planned(&self) -> &T {
        self.planned.as_deref().unwrap_or(&self.current)
    }
}

impl<T> Deref for History<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.current
    }
}
