//! A machine that cannot start a process for a while costs no attempt.

use serde_json::json;

use crate::support::{Project, wait_until};

const WAITING: &str = "waiting until the machine can start processes again";
const RUN: [&str; 4] = ["run", "plan.toml", "--exit-when", "idle"];

#[track_caller]
fn await_status(project: &Project, text: &str) {
    wait_until(&format!("status says {text:?}"), || project.aos(&["status"]).stdout.contains(text));
}

#[test]
fn a_heartbeat_waits_to_start() {
    for mishap in ["no-processes", "no-threads"] {
        let project = Project::in_worktrees("[tasks.a]\ndescription = 'touch work'\nmax_attempts = 1", &[]);
        project.switch(mishap, true);
        let run = project.start_with_faults(&RUN);
        run.await_output(WAITING);
        project.switch(mishap, false);
        run.finish().exits(0);
    }
}

#[test]
fn a_heartbeat_waits_for_a_supervisor_and_keeps_an_approval() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'true'\napproval = 'before'\nmax_attempts = 1");
    project.init_git().configure(json!({"interval_s": 3600}));
    let run = project.start_with_faults(&["run", "plan.toml"]);
    project.await_goal("blocked").switch("no-processes", true);
    project.aos(&["approve", "a", "--yes"]).exits(0);
    run.await_output(WAITING);
    await_status(&project, "Resource temporarily unavailable");
    project.switch("no-processes", false);
    run.finish().exits(0);
}

#[test]
fn a_supervisor_waits_for_its_thread_and_for_the_shell_and_can_be_stopped_meanwhile() {
    for mishap in ["no-room-in-jobs", "no-shells"] {
        let project = Project::with_plan("[tasks.a]\ncommand = 'echo ran >>runs'\nmax_attempts = 1");
        project.apply().switch(mishap, true);
        let run = project.start_with_faults(&RUN);
        await_status(&project, WAITING);
        project.aos(&["stop"]).exits(0);
        run.finish().exits(3);

        let run = project.start_with_faults(&RUN);
        await_status(&project, WAITING);
        project.switch(mishap, false);
        run.finish().exits(0);
        assert_eq!(project.lines("runs"), ["ran"]);
    }
}

#[test]
fn saving_the_work_waits_for_git() {
    let plan = "[tasks.a]\ndescription = 'echo ran >>work; : >$HOME/no-room-in-jobs'\nmax_attempts = 1";
    let project = Project::in_worktrees(plan, &[]);
    let run = project.apply().start_with_faults(&RUN);
    await_status(&project, WAITING);
    project.switch("no-room-in-jobs", false);
    run.finish().exits(0);
    assert_eq!(project.on_branch("work"), "ran\n");
}

#[test]
fn git_that_cannot_fork_is_run_again() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'echo work >a.big'\nmax_attempts = 1", &[]);
    project.write(".gitattributes", "*.big filter=big\n").commit_all();
    let filter = "test -e $HOME/tried || { touch $HOME/tried; echo 'sh: 1: Cannot fork' >&2; exit 2; }; cat";
    for (key, value) in [("clean", filter), ("smudge", "cat"), ("required", "true")] {
        project.git(&["config", &format!("filter.big.{key}"), value]);
    }
    project.run_plan().exits(0);
    assert_eq!(project.on_branch("a.big"), "work\n");
    assert_eq!(
        project.events_of("job_ended").iter().filter(|end| end["data"]["outcome"]["changed"] == true).count(),
        1
    );
}

#[test]
fn a_command_or_a_check_whose_own_shell_cannot_fork_is_run_again() {
    let starve = |name| format!("test -e {name} || {{ : >{name}; : >$HOME/no-processes; /bin/true | /bin/true; }}");
    let plan =
        format!("[tasks.a]\ncommand = '{}'\nchecks = ['{}']\nmax_attempts = 1", starve("ran"), starve("checked"));
    let project = Project::with_plan(&plan);
    let run = project.apply().start_with_faults(&RUN);
    for name in ["ran", "checked"] {
        wait_until("the shortage begins", || project.has(name) && project.home().join("no-processes").exists());
        let reports = format!(".aos/run/reports/{}", project.jobs_of("a").pop().unwrap());
        wait_until("the job reports its wait", || project.read(&reports).contains(WAITING));
        project.switch("no-processes", false);
    }
    run.finish().exits(0);
    assert_eq!(project.failures_of("a"), [""; 0]);
}

#[test]
fn a_command_that_always_blames_a_shortage_fails_in_the_end() {
    let project =
        Project::with_plan("[tasks.a]\ncommand = 'echo ran >>runs; echo sh: Cannot fork; exit 2'\nmax_attempts = 1");
    project.run_plan().exits(3).says("exited with 2");
    assert_eq!(project.lines("runs").len(), 7);
}
