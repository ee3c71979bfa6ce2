//! Checks what a log says was done against what AOS-1 allows.

mod chained;
mod foreign;

pub use chained::ChainedBehaviour;
pub use foreign::ForeignBehaviour;
