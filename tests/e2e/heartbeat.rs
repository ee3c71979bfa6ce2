//! Starting, stopping and pausing the heartbeat, its ticks, and its config.

mod logging;

use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::support::{COLUMNS, Process, Project, Signal, wait_until};

const WAITING_TASK: &str = "[tasks.work]\ncommand = 'echo ran >> ran; barrier work'";

#[test]
fn ctrl_c_ends_the_jobs_at_no_cost_in_attempts() {
    let project = Project::with_plan(WAITING_TASK);
    let mut terminal = project.start_on_terminal(&["run", "plan.toml"]);
    let shell = project.await_barrier("work");
    terminal.press("\x03").exits(3).await_text("aos run");
    assert!(!shell.is_alive());
    assert_eq!((project.summary().as_str(), &project.task("work")["attempts"]), ("work: ready", &json!(0)));
    assert_eq!(project.json("state/heartbeat.json")["status"], "stopped");
}

#[test]
fn sigterm_and_sighup_leave_the_jobs_for_the_next_heartbeat() {
    for signal in [Signal::TERM, Signal::HUP] {
        let project = Project::with_plan(WAITING_TASK);
        let heartbeat = project.start_plan();
        let shell = project.await_barrier("work");
        heartbeat.signal(signal);
        heartbeat.finish().exits(3).says("1 job left running");
        assert!(shell.is_alive());

        project.open_barrier("work").run().exits(0);
        assert_eq!(project.lines("ran").len(), 1);
    }
}

#[test]
fn stop_ends_the_jobs_with_a_heartbeat_or_without() {
    let project = Project::with_plan(WAITING_TASK);
    let heartbeat = project.start_plan();
    let shell = project.await_barrier("work");
    project.aos(&["stop"]).exits(0).says("Stopped the heartbeat and 1 job");
    assert!(!shell.is_alive());
    heartbeat.finish().exits(3);

    project.aos(&["tick"]).exits(0);
    let shell = project.await_barrier_times("work", 2);
    project.aos(&["stop"]).exits(0).says("Stopped 1 job");
    assert!(!shell.is_alive());
    assert_eq!(project.task("work")["attempts"], 0);
    project.aos(&["stop"]).exits(0).says("Nothing was running");
}

#[test]
fn a_pause_lets_the_attempt_under_way_finish_and_starts_no_other() {
    let project = Project::with_plan(&format!("{WAITING_TASK}\n[tasks.next]\ncommand = 'true'\ndepends_on = ['work']"));
    let heartbeat = project.start_plan();
    project.await_barrier("work");
    project.aos(&["pause"]).exits(0);
    project.open_barrier("work").await_task("next", "ready");
    project.aos(&["status"]).exits(3).says("paused").says("aos resume");
    assert_eq!(project.json("state/heartbeat.json")["status"], "paused");
    assert_eq!(project.starts(), ["work"]);

    project.aos(&["resume"]).exits(0);
    heartbeat.finish().exits(0);
    let types: Vec<_> = project.events().into_iter().map(|event| event["type"].clone()).collect();
    assert!(types.contains(&json!("human.pause")) && types.contains(&json!("human.resume")));
}

#[test]
fn cancelling_the_goal_ends_its_jobs_and_its_heartbeat() {
    let project = Project::with_plan(WAITING_TASK);
    let heartbeat = project.start_plan();
    let shell = project.await_barrier("work");
    project.aos(&["cancel", "--yes"]).exits(0);
    assert!(!shell.is_alive());
    heartbeat.finish().exits(4);
    project.aos(&["status"]).exits(4).says("cancelled");
    assert_eq!(project.json("state/heartbeat.json")["status"], "stopped");
}

#[test]
fn ticks_from_cron_carry_a_goal_to_its_end() {
    let project = Project::with_plan(
        "checks = ['test -f b']
        [tasks.a]\ncommand = 'touch a'\nchecks = ['test -f a']
        [tasks.b]\ncommand = 'cp a b'\ndepends_on = ['a']",
    );
    project.apply();
    wait_until("the goal is achieved", || {
        project.aos(&["tick"]).exits(0);
        project.goal()["status"] == "achieved"
    });
    assert_eq!(project.starts(), ["a", "b"]);
    assert_eq!(project.json("state/heartbeat.json")["status"], "stopped");
}

#[test]
fn a_tick_that_meets_a_heartbeat_is_skipped_on_the_record() {
    let project = Project::with_plan(WAITING_TASK);
    let _heartbeat = project.start_plan();
    project.await_barrier("work");
    project.aos(&["tick"]).exits(0).says("Skipped");
    assert_eq!(project.await_event("tick_skipped")["type"], "heartbeat.skipped");
}

#[test]
fn a_service_heartbeat_waits_for_one_goal_after_another() {
    let project = Project::with_plan("title = 'First'\n[tasks.a]\ncommand = 'true'");
    project.aos(&["init"]).exits(0);
    let heartbeat = project.start(&["run", "--exit-when", "never"]);
    project.apply().await_goal("achieved");
    project.write_plan("title = 'Second'\n[tasks.b]\ncommand = 'true'").apply().await_task("b", "done");
    project.await_goal("achieved");
    heartbeat.signal(Signal::TERM);
    heartbeat.finish().exits(0);
}

#[test]
fn a_detached_run_reports_success_only_once_it_beats() {
    let project = Project::with_plan(WAITING_TASK);
    project.aos(&["run", "plan.toml", "--detach"]).exits(0).says("running in the background");
    let beat = project.json("state/heartbeat.json");
    assert_eq!((&beat["status"], &beat["seq"]), (&json!("running"), &json!(1)));
    project.aos(&["run", "--detach"]).exits(1).says("already running");

    project.open_barrier("work").await_goal("achieved");
    Process(beat["pid"].as_u64().unwrap() as u32).await_end();
}

#[test]
fn a_detached_run_that_cannot_start_prints_the_cause() {
    for (config, cause) in [("{\n  \"interval_s\": 5,\n}", "trailing comma"), ("{\"max_parallel\": 0}", "max_parallel")]
    {
        let project = Project::with_plan(WAITING_TASK);
        project.save("heartbeat/config.json", config);
        let ran = project.aos(&["run", "plan.toml", "--detach"]).exits(1);
        ran.says(cause).says("config.json:").never_says("running in the background");
        assert!(project.starts().is_empty());
    }
}

#[test]
fn a_config_that_was_broken_between_two_runs_stops_nothing() {
    let project = Project::with_plan("[tasks.work]\napproval = 'before'");
    project.agent("touch ran").run_plan().exits(3);
    project.aos(&["approve", "work", "--yes"]).exits(0);
    project.save("heartbeat/config.json", "{");
    project.run().exits(3).says("config.json:1:");
    assert!(project.has("ran"));
}

#[test]
fn a_saved_config_takes_effect_without_a_restart() {
    let project = Project::with_plan("[tasks.work]");
    let heartbeat = project.start_plan();
    project.await_goal("blocked");
    project.configure(json!({"interval_s": 1})).await_ticks(2);
    assert_eq!(project.json("state/heartbeat.json")["interval_s"], 1);
    project.agent("true");
    heartbeat.finish().exits(0);
}

#[test]
fn an_unknown_config_key_gets_a_warning_and_the_node_runners_keys_get_none() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'true'");
    project.configure(json!({"max_paralel": 4, "sim_ticks_to_done": 2}));
    project.run_plan().exits(0).says("did you mean `max_parallel`").never_says("sim_ticks");
}

#[test]
#[cfg(target_os = "linux")]
fn failed_ticks_back_off_and_the_heartbeat_recovers() {
    let project = Project::with_plan(WAITING_TASK);
    project.configure(json!({"interval_s": 1}));
    let heartbeat = project.start_with_faults(&["run", "plan.toml"]);
    project.await_barrier("work");
    project.fill_disk(true);
    heartbeat.await_output("the next tick is in 2").await_output("the next tick is in 4");
    project.fill_disk(false);
    project.await_ticks(1).open_barrier("work");
    heartbeat.finish().exits(0).says("No space left");
    assert_eq!(project.json("state/heartbeat.json")["consecutive_errors"], 0);
}

#[test]
fn a_question_that_nobody_answers_does_not_hold_up_the_heartbeat() {
    let project = Project::with_plan(&format!("{WAITING_TASK}\n[tasks.deploy]\ncommand = 'true'\napproval = 'before'"));
    let heartbeat = project.start_plan();
    project.await_barrier("work");
    let mut question = project.start_on_terminal(&["approve", "deploy"]);
    question.await_text("Approve?");

    project.open_barrier("work").await_task("work", "done");
    question.press("y\n").exits(0);
    heartbeat.finish().exits(0);
}

#[test]
fn output_that_nobody_reads_does_not_hold_up_the_heartbeat() {
    let id = "long-name-".repeat(15);
    let tasks = (0..400).map(|n| format!("[tasks.{id}{n}]\ncommand = 'true'\n")).collect::<String>();
    let project = Project::with_plan(&tasks);
    project.apply();
    let mut unread = [&["events", "--follow", "--json"][..], &["run"]]
        .map(|arguments| project.command(arguments).stdout(Stdio::piped()).spawn().unwrap());

    project.await_goal("achieved");
    for command in &mut unread {
        let _ = (command.kill(), command.wait());
        let mut held_back = Vec::new();
        command.stdout.take().unwrap().read_to_end(&mut held_back).unwrap();
        assert!(held_back.len() < 400 * 2 * id.len(), "the pipe never filled");
    }
}

#[test]
fn on_a_terminal_a_run_shows_live_progress_that_fits_and_is_cleared_at_the_end() {
    let words = "reading the code ".repeat(10);
    let project = Project::with_plan(&format!(
        "[tasks.quick]\ncommand = 'true'
        [tasks.slow]\ncommand = 'aos progress --usd 0.5 \"{words}\"; barrier slow'"
    ));
    let mut terminal = project.start_on_terminal(&["run", "plan.toml"]);
    terminal.await_text("1 of 2 done").await_text("$0.50").await_text("· reading the code");
    let live = terminal.screen();
    assert_eq!(live.lines().last().unwrap().chars().count(), COLUMNS, "{live}");

    project.open_barrier("slow");
    terminal.exits(0).await_text("2 of 2 done");
    assert!(!terminal.screen().contains("1 of 2 done") && !terminal.screen().contains("· reading the code"));
}

#[test]
fn off_a_terminal_a_run_prints_plain_lines() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'true'");
    project.run_plan().exits(0).says("work").says("achieved").never_says("\x1b").never_says("\r");
}

#[test]
fn a_run_that_ends_at_a_gate_asks_once() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'true'\napproval = 'before'");
    assert_eq!(project.run_plan().exits(3).stdout.matches("aos approve work").count(), 1);
}
