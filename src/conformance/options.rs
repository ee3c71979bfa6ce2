//! The options of `aos validate` that change what is checked.

use crate::model::Timestamp;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The time to use in place of the clock's.
    pub now: Option<Timestamp>,
    /// Makes wrong behaviour in another tool's log a failure and not a warning.
    pub strict: bool,
    /// Makes an event type that AOS-1 does not list a warning and not a failure.
    pub allow_extensions: bool,
    /// The hash, whole or shortened, of a line that the chain must contain.
    pub head: Option<String>,
}
