//! A fault in someone's input, and the place in the document that it concerns.

use crate::model::values::remedy::Hint;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    Key(String),
    Index(usize),
}

/// The path from a document's top to one value. `store::source` turns it into a line and column.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldPath(pub Vec<Segment>);

impl FieldPath {
    pub fn key(&self, key: &str) -> Self {
        self.then(Segment::Key(key.to_owned()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Segment::Index(index))
    }

    fn then(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub path: FieldPath,
    pub message: String,
    pub hint: Hint,
}

impl Problem {
    pub fn new(path: FieldPath, message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        Self { path, message: message.into(), hint: hint.into() }
    }
}
