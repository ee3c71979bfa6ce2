//! `aos top`, drawn once. `.ci/suites/top.sh` uses it live, under tmux.

use crate::support::Project;

#[test]
fn it_shows_needs_tasks_the_running_task_s_output_and_events_all_as_text() {
    let project = Project::with_plan(
        r#"[tasks.first]
command = 'true'
[tasks.build]
title = "日本語 \u001b[2J"
depends_on = ['first']
command = '''aos progress linking --usd 0.5; printf '\033[31mred\033[0m\t10%%\n1%%\r99%%\n'; barrier build'''
[tasks.ship]
command = 'true'
approval = 'before'"#,
    );
    let _heartbeat = project.start_plan();
    project.await_barrier("build");
    let screen = crate::support::eventually("the output is on the screen", || {
        Some(project.aos(&["top", "--once"]).exits(0)).filter(|screen| screen.stdout.contains("\n99%\n"))
    });
    let screen = screen.never_says("\x1b").says("A test  active  heartbeat alive").says("1 of 3 done");
    let screen = screen.says("Needs you  aos approve ship  ship needs").says("─ Output build, attempt 1");
    let screen =
        screen.says("日本語 \\u{1b}[2J").says("$0.50").says(" · linking").says("\nred    10%\n").says("  first done\n");
    let places = ["◆ needs approval  ship", "▸ running         build", "✓ verified        first"]
        .map(|row| screen.stdout.find(row));
    assert!(places[0].is_some() && places.is_sorted(), "{}", screen.stdout);

    let sight = project.aos(&["top", "--json"]).exits(0).json();
    assert_eq!((&sight["rows"][1]["mark"], &sight["spotlight"]["attempt"]), (&"running".into(), &1.into()));
}

#[test]
fn with_no_terminal_and_no_heartbeat_it_draws_once_and_shows_the_check_that_failed() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'echo built'\nchecks = ['echo 2 tests failed; false']");
    project.aos(&["top"]).exits(1).says("hint:");
    project.run_plan().exits(3);
    project.aos(&["top"]).says("failed after 3 attempts: the check `echo").says("…\n");
    project.aos(&["top"]).exits(0).says("no heartbeat: aos run").says("✗ failed").says("─\n2 tests failed\n");
}

#[test]
fn it_shows_a_bare_state_folder() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'true'");
    project.run_plan().exits(0);
    for name in ["goal.json", "tasks.json"] {
        project.write(&format!("copy/{name}"), project.read(&format!(".aos/state/{name}")));
    }
    project.aos(&["--root", "copy", "top", "--once"]).exits(0).says("A test  achieved").says("1 of 1 done");
}
