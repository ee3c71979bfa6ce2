//! End-to-end tests: the real binaries, processes and files, each test in a temporary project.

mod support;

mod adoption;
mod budgets;
mod commands;
mod crashes;
mod demo;
mod diagrams;
mod dispatch;
mod doctor;
mod edits;
mod files;
mod gates;
mod heartbeat;
mod holds;
mod importing;
mod layers;
mod log;
mod notices;
mod outcomes;
mod overnight;
mod planning;
mod plans;
mod processes;
mod random_kills;
mod reimporting;
mod report;
mod review;
mod runtimes;
mod scale;
mod serve;
mod serve_control;
mod service;
mod tampering;
mod top;
mod validate;
