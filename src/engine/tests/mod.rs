//! Short stories that drive the engine on a pretend clock.

mod budgets;
mod dispatch;
mod providers;
mod task_budgets;
mod world;
