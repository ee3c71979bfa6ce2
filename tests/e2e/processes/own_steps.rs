//! Our own steps end at the job's limits and at `aos stop`, and so do jobs whose heartbeat or supervisor is suspended.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Project, Signal};

/// Git waits in `barrier filter` when it checks out (`smudge`) or saves (`clean`) a file named `*.big`.
fn with_slow_filter(plan: &str, direction: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::in_worktrees(plan, &[&[(".gitattributes", "*.big filter=slow\n")], files].concat());
    project.git(&["config", &format!("filter.slow.{direction}"), "barrier filter; cat"]);
    project
}

const WRITES_A_BIG_FILE: &str = "[tasks.a]\ndescription = 'aos progress --usd 2; echo work >a.big'\nmax_attempts = 1\n";

#[test]
fn the_time_limit_ends_a_save_that_hangs_and_the_spend_still_counts() {
    let project = with_slow_filter(&format!("{WRITES_A_BIG_FILE}timeout = '5s'"), "clean", &[]);
    let run = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    let filter = project.await_barrier("filter");
    run.finish().exits(3).says("reached its time limit").says("aos was still saving the job's work").says("$2.00");
    assert!(!filter.is_alive());
}

#[test]
fn a_stop_ends_a_save_that_hangs_and_loses_neither_work_nor_attempt() {
    let plan = "[tasks.a]\ndescription = 'test -e a.big || { echo first >a.big; barrier agent; }'\nmax_attempts = 1";
    let project = with_slow_filter(plan, "clean", &[]);
    let _heartbeat = project.start_plan();
    project.await_barrier("agent");
    project.aos(&["stop"]).exits(0);
    assert!(!project.await_barrier("filter").is_alive());
    project.open_barrier("filter").run().exits(0);
    assert_eq!(project.on_branch("a.big"), "first\n");
}

#[test]
fn a_stop_ends_a_checkout_that_hangs() {
    let project = with_slow_filter("[tasks.a]\ndescription = 'touch work'", "smudge", &[("old.big", "old")]);
    let _heartbeat = project.start_plan();
    let filter = project.await_barrier("filter");
    project.aos(&["stop"]).exits(0);
    assert!(!filter.is_alive());
    project.open_barrier("filter").run().exits(0);
    assert_eq!(project.on_branch("old.big"), "old");
}

#[test]
fn the_goals_wall_clock_ends_a_step_that_hangs_with_no_heartbeat() {
    let project = with_slow_filter("budget = { max_wall_clock = '5s' }\n[tasks.a]", "smudge", &[("old.big", "old")]);
    let heartbeat = project.start_plan();
    let filter = project.await_barrier("filter");
    heartbeat.kill();
    filter.await_end();
}

#[test]
fn a_signer_that_git_gave_up_on_ends_with_its_job() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'touch work $HOME/worked'", &[]);
    project.git(&["config", "commit.gpgsign", "true"]);
    let signer =
        project.write(".git/signer", "#!/bin/sh\ntest -e $HOME/worked && barrier signer\n").path(".git/signer");
    std::fs::set_permissions(&signer, Permissions::from_mode(0o755)).unwrap();
    project.git(&["config", "gpg.program", signer.to_str().unwrap()]);
    project.run_plan().exits(0).says("could not sign");
    assert!(!project.await_barrier("signer").is_alive());
}

#[test]
fn the_time_limit_ends_the_hashing_of_a_huge_artifact() {
    let project = Project::with_plan(
        "[tasks.a]\ncommand = 'dd if=/dev/null of=$AOS_ARTIFACTS/huge bs=1048576 seek=1000000'\ntimeout = '5s'\nmax_attempts = 1",
    );
    project.run_plan().exits(3).says("reached its time limit").says("hashing its artifacts");
}

#[test]
fn a_stop_ends_the_git_that_puts_a_cancelled_goals_worktrees_away() {
    let project = with_slow_filter("[tasks.a]\ndescription = 'echo work >a.big; barrier agent'", "clean", &[]);
    let _heartbeat = project.start(&["run", "plan.toml", "--exit-when", "never"]);
    project.await_barrier("agent");
    let cancel = project.start(&["cancel", "--yes"]);
    // The first is the job's own save.
    let filter = project.await_barrier_times("filter", 2);
    project.aos(&["stop"]).exits(0);
    assert!(!filter.is_alive());
    project.open_barrier("filter");
    cancel.finish();
}

#[test]
fn a_stop_ends_the_jobs_of_a_suspended_heartbeat_and_of_a_suspended_supervisor() {
    for (heartbeat_is_suspended, supervisor_is_suspended) in [(true, false), (false, true), (true, true)] {
        let project = Project::with_plan("[tasks.a]\ncommand = 'barrier work'\nmax_attempts = 1");
        let heartbeat = project.configure(json!({"keep_awake": false})).start_plan();
        let job = project.await_barrier("work");
        if heartbeat_is_suspended {
            heartbeat.signal(Signal::STOP);
        }
        if supervisor_is_suspended {
            project.supervisor_of("a").signal(Signal::STOP);
        }
        project.aos(&["stop"]).exits(0).says("Stopped the heartbeat and 1 job");
        assert!(!job.is_alive());
        heartbeat.finish().exits(3);
        project.open_barrier("work").run().exits(0);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_stop_ends_the_jobs_while_a_suspended_command_has_the_write_lock() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'barrier work'");
    let _heartbeat = project.start_plan();
    let job = project.await_barrier("work");
    let note = project.start_frozen_in_mid_write(&["note", "Hello"]);
    crate::support::wait_until("the note is in the log", || String::from_utf8_lossy(&project.log()).contains("Hello"));
    let stop = project.start(&["stop"]);
    job.await_end();
    note.kill();
    stop.finish().exits(0);
}
