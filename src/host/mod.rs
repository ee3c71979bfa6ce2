//! The machine that aos runs on: its service manager, sleep, logins, desktop, agent CLIs and collector of traces.

pub mod agents;
pub mod alerts;
pub mod awake;
pub mod desktop;
pub mod integrate;
pub mod logout;
pub mod notice;
pub mod otlp;
pub mod presence;
pub mod project_setup;
pub mod service;
pub mod watchdog;

pub use crate::job::program;
