//! Sends spans to an OpenTelemetry collector, as OTLP/HTTP with JSON. The heartbeat's exporter calls it.

mod payload;
mod proxy;
mod send;
mod settings;
mod tls;

pub use self::payload::Span;
pub use self::send::SendError;
pub use self::settings::{Collector, PREFIX, Setup};
