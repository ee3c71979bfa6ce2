//! The config's settings.

pub mod config;
pub mod driver;
pub mod isolation;
pub mod kubernetes;
