//! aos keeps coding agents and shell commands working toward one goal, unattended.
//!
//! The public interface is the commands and the files. `docs/architecture.md` maps the modules.

mod cli;
mod conformance;
mod engine;
mod heartbeat;
mod host;
mod job;
mod mcp;
mod model;
mod monitor;
mod plan;
mod runtime;
mod store;
mod tui;
mod view;
mod web;
mod workspace;

pub use cli::main as aos_main;
pub use cli::validate::main as validate_main;
