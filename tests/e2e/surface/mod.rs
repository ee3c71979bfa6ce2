//! What programs may rely on, held against the snapshots beside this file. docs/compatibility.md has the promise.

mod commands;
mod jobs;
mod json;
mod mcp;
mod routes;
mod scene;
mod schemas;
mod snapshot;

#[test]
fn the_library_keeps_its_two_entry_points() {
    let _: [fn() -> std::process::ExitCode; 2] = [aos::aos_main, aos::validate_main];
    let exported = include_str!("../../../src/lib.rs").lines().filter(|line| line.starts_with("pub "));
    assert_eq!(exported.count(), 2, "a new export is promised for good: name it above, with its signature");
}
