//! Keeping the machine awake, and what `run` says of terminals and logins.

use serde_json::json;

use crate::support::{Process, Project};

const KEEPER: &str = if cfg!(target_os = "macos") { "caffeinate" } else { "systemd-inhibit" };
/// Like the real ones, it runs its last argument and lasts as long as that does.
const HOLDS: &str = r#"echo $$ >>"$HOME/keepers"; for last; do :; done; exec "$last""#;
const PLAN: &str = "[tasks.work]\ncommand = 'barrier work'";

fn await_keeper(project: &Project, count: usize) -> Process {
    Process(project.await_lines("keepers", count)[count - 1].parse().unwrap())
}

#[test]
fn the_machine_is_kept_awake_for_work_and_not_for_a_person() {
    let gated = "[tasks.ship]\ncommand = 'barrier ship'\ndepends_on = ['work']\napproval = 'before'";
    let project = Project::with_plan(&format!("{PLAN}\n{gated}"));
    let _service = project.fake(KEEPER, HOLDS).start(&["run", "plan.toml", "--exit-when", "never"]);
    let first = await_keeper(&project, 1);
    project.await_barrier("work");
    assert!(first.is_alive());
    project.open_barrier("work").await_goal("blocked");
    first.await_end();

    project.aos(&["approve", "ship", "--yes"]).exits(0);
    let second = await_keeper(&project, 2);
    project.open_barrier("ship").await_goal("achieved");
    second.await_end();
    assert_eq!(project.calls(KEEPER).len(), 2);
}

#[test]
fn a_killed_heartbeat_lets_the_machine_sleep_though_its_job_runs_on() {
    let project = Project::with_plan(PLAN);
    let heartbeat = project.fake(KEEPER, HOLDS).start_plan();
    let (keeper, job) = (await_keeper(&project, 1), project.await_barrier("work"));
    heartbeat.kill();
    keeper.await_end();
    assert!(job.is_alive());
}

#[test]
fn the_setting_takes_effect_while_the_heartbeat_runs() {
    let project = Project::with_plan(PLAN);
    let _heartbeat = project.configure(json!({"keep_awake": false, "interval_s": 1})).fake(KEEPER, HOLDS).start_plan();
    project.await_ticks(2);
    assert!(project.calls(KEEPER).is_empty());
    let keeper = await_keeper(project.configure(json!({"keep_awake": true})), 1);
    project.configure(json!({"keep_awake": false}));
    keeper.await_end();
}

#[test]
fn a_refusal_is_one_warning_and_the_work_goes_on() {
    let project = Project::with_plan(PLAN);
    project.configure(json!({"interval_s": 1})).fake(KEEPER, "echo 'Access denied' >&2; exit 1");
    let heartbeat = project.start_plan();
    heartbeat.await_output("exited with 1: Access denied");
    project.await_ticks(2).open_barrier("work");
    assert_eq!(heartbeat.finish().exits(0).stdout.matches("may fall asleep").count(), 1);
}

#[test]
fn a_detached_heartbeat_says_that_it_outlives_the_terminal() {
    let project = Project::with_plan(PLAN);
    project.aos(&["run", "plan.toml", "--detach"]).exits(0).says("logging out").never_says("Closing this terminal");
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_run_says_whether_closing_it_stops_the_heartbeat() {
    use crate::support::Running;

    let project = Project::with_plan("[tasks.work]\ncommand = 'true'");
    let on_terminal = |prefix: &str| {
        let line = format!("{prefix} \"$AOS\" run plan.toml");
        let mut script = project.program("script");
        Running::start(script.args(["-qec", &line, "/dev/null"]).env("AOS", env!("CARGO_BIN_EXE_aos")))
            .finish()
            .exits(0)
    };
    on_terminal("env --default-signal=HUP").says("Closing this terminal or logging out stops the heartbeat");
    on_terminal("trap '' HUP;").says("logging out").never_says("Closing this terminal");
    on_terminal("TMUX=1").says("logging out").never_says("Closing this terminal");
}
