//! Tasks as the front ends show them.

pub mod cards;
pub mod detail;
pub mod evidence;
pub mod list;
pub mod mark;
pub mod output;
pub mod panel;
