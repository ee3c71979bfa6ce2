//! Short stories that drive the engine on a pretend clock.

mod budgets;
mod dispatch;
mod world;
