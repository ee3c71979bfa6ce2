//! What macOS does differently, as far as Linux can stand in for it.

use crate::support::Project;

#[test]
fn a_lost_jobs_orphan_is_ended_though_its_environment_says_nothing() {
    let project = Project::with_plan(
        r#"[tasks.work]
        max_attempts = 1
        command = '''bash -c 'set -m; env -i /bin/sleep 600 & echo $! >orphan.pid'; barrier work'''"#,
    );
    let _heartbeat = project.start_plan();
    project.await_barrier("work");
    let orphan = project.process_in("orphan.pid");
    project.supervisor_of("work").kill();
    project.await_task("work", "failed");
    assert!(!orphan.is_alive());
}

#[test]
fn a_goal_runs_on_a_disk_that_refuses_a_full_sync() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'true'");
    project.refuse_full_syncs();
    project.start_with_faults(&["run", "plan.toml"]).finish().exits(0);
    assert_eq!(project.task("work")["status"], "done");
}
