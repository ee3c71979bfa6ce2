//! End-to-end tests: the real binaries, processes and files, each test in a temporary project.

mod support;

mod demo;
mod doctor;
mod notices;
mod overnight;
mod service;
mod tampering;
mod validate;
