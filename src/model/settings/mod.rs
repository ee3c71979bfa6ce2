//! The settings of `heartbeat/config.json`. To add one, see `declare`.

pub mod config;
pub mod declare;
pub mod driver;
pub mod isolation;
pub mod kubernetes;
pub mod role;
pub mod value_type;
pub mod wallet;
