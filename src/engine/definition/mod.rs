//! Changes to the definitions of tasks, and the rules that they must keep.

pub mod define;
pub mod graph_rules;
pub mod three_way;
