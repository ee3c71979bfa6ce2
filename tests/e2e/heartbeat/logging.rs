//! `AOS_LOG` and `run/aos.log`.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, Running};

const LOG: &str = ".aos/run/aos.log";

#[test]
fn a_debug_log_explains_a_run_and_keeps_no_secret() {
    let plan = r#"
        [tasks.build]
        command = "echo built >out"
        checks = ["test from-the-env-file != from-the-environment"]
        [tasks.ship]
        command = "true"
        depends_on = ["build"]
    "#;
    let project = Project::in_worktrees(plan, &[(".gitignore", ".env\n")]);
    project.write(".env", "DB_PASSWORD=from-the-env-file\n").apply();
    let mut command = project.command(&["run"]);
    let ran =
        Running::start(command.env("AOS_LOG", "debug").env("API_TOKEN", "from-the-environment")).finish().exits(0);

    let log = project.read(LOG);
    for expected in [
        "starts attempt 1, to run the task's command: echo built >out",
        "starts, to check the task's work: test [masked] != [masked]",
        "task ship waits for build",
        "ran `echo built >out` in ",
        "ran `git version` in ",
        " ms: exit status: 0",
    ] {
        assert!(log.contains(expected), "no `{expected}` in:\n{log}");
    }
    assert!(!log.contains("from-the-env"), "{log}");
    assert!(ran.stderr.contains("task ship waits for build") && !ran.stdout.contains("DEBUG"));
    assert_eq!(project.path(LOG).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_healthy_run_logs_nothing_by_default() {
    let project = Project::in_worktrees("[tasks.a]\ncommand = 'touch made'", &[]);
    project.run_plan().exits(0).never_says("DEBUG");
    assert!(!project.has(LOG), "{}", project.read(LOG));
}

#[test]
fn a_lost_job_points_to_the_log_which_says_how_its_supervisor_ended() {
    let project =
        Project::with_plan("[tasks.a]\ncommand = 'test -e once || { touch once; kill -9 $PPID; }'\nmax_attempts = 2");
    project.run_plan().exits(0).says(&format!("was lost; {LOG} may say why"));
    assert!(project.read(LOG).contains("SIGKILL"), "{}", project.read(LOG));
}

#[test]
fn a_supervisors_own_error_reaches_the_log() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'true'");
    project.apply().write("launch", "not a launch\n");
    let mut supervisor = project.command(&["__supervise", project.root().to_str().unwrap()]);
    let output = supervisor.stdin(std::fs::File::open(project.path("launch")).unwrap()).output().unwrap();
    assert!(!output.status.success());
    assert!(project.read(LOG).contains("the supervisor failed: cannot read its launch"), "{}", project.read(LOG));
}

#[test]
fn an_unknown_level_is_reported_on_stderr() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'true'");
    let ran = Running::start(project.apply().command(&["status", "--json"]).env("AOS_LOG", "loud")).finish();
    assert!(ran.stderr.contains("AOS_LOG must be off, error, warn or debug"), "{}", ran.stderr);
    assert!(ran.json().is_object());
}
