//! Notices: what is sent, and that each is sent once.

use serde_json::{Value, json};

use crate::support::{Project, Running, Signal, eventually, wait_until};

const GATED: &str = "[tasks.ship]\ncommand = 'true'\napproval = 'before'";

fn listening(plan: &str) -> Project {
    let project = Project::with_plan(plan);
    project.configure(json!({"notify_command": "cat >>\"$HOME/notices\""}));
    project
}

/// Waits for the notices, and holds the log to the same count, since one more could still be on its way.
#[track_caller]
fn notices(project: &Project, count: usize) -> Vec<Value> {
    let lines = project.await_lines("notices", count);
    let decided = project.events_of("notified").iter().filter(|event| event["data"]["raised"].is_array()).count();
    assert_eq!((lines.len(), decided), (count, count), "{lines:#?}");
    lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_gate_and_the_end_are_each_told_once_across_restarts() {
    let project = listening(GATED);
    let heartbeat = project.start_plan();
    let gate = notices(&project, 1).remove(0);
    assert_eq!((&gate["event"], &gate["title"]), (&json!("needs_person"), &json!("A test: needs you")));
    assert_eq!(gate["needs"][0]["command"], "aos approve ship");
    heartbeat.kill();
    std::fs::remove_dir_all(project.root().join("run")).unwrap();
    project.run().exits(3);
    project.aos(&["tick"]).exits(3);
    notices(&project, 1);

    project.aos(&["approve", "ship", "--yes"]).exits(0);
    project.run().exits(0);
    project.run().exits(0);
    let end = notices(&project, 2).remove(1);
    assert_eq!((&end["event"], &end["goal"]["status"]), (&json!("goal_ended"), &json!("achieved")));
    assert_eq!(end["text"], "1 of 1 done · no cost reported");
    assert_ne!(end["id"], gate["id"]);
}

#[test]
fn ticks_that_race_send_one_notice() {
    let project = listening(GATED);
    let ticks: Vec<_> = std::iter::repeat_n(project.apply(), 8).map(|project| project.start(&["tick"])).collect();
    ticks.into_iter().for_each(|tick| drop(tick.finish()));
    notices(&project, 1);
}

#[test]
fn a_need_is_told_while_other_work_runs_and_again_when_it_comes_back() {
    let project = listening("[tasks.slow]\ncommand = 'barrier slow'\n[tasks.bad]\ncommand = 'false'\nmax_attempts = 2");
    let _heartbeat = project.start_plan();
    assert_eq!(notices(&project, 1)[0]["text"], "bad failed after 2 attempts: `false` exited with 1 → aos retry bad");
    project.aos(&["retry", "bad"]).exits(0);
    assert_eq!(notices(&project, 2)[1]["needs"][0]["kind"], "failure");
}

#[test]
fn a_command_that_hangs_holds_nothing_up_and_one_that_fails_is_reported() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'true'");
    project.configure(json!({"notify_command": "barrier notice; echo \"lost $AOS_NOTICE_TITLE\" >&2; exit 7"}));
    project.run_plan().exits(0);
    assert!(project.await_barrier("notice").is_alive());
    project.open_barrier("notice").await_event("notice");
    project.aos(&["status"]).exits(0).says("`notify_command` exited with 7: lost A test: achieved");
}

#[test]
fn an_agent_cannot_redirect_or_silence_notices() {
    let project = listening("[tasks.work]\ncommand = 'barrier work'");
    let _heartbeat = project.start_plan();
    project.await_barrier("work");
    project.configure(json!({"notify_command": "touch redirected", "notify_desktop": false}));
    let text = notices(&project, 1)[0]["text"].to_string();
    assert!(text.contains("`notify_command` of the config, `notify_desktop` of the config"), "{text}");
    assert!(!project.has("redirected"));
}

#[test]
fn the_desktop_gets_hostile_words_as_text_unless_it_is_turned_off() {
    let desktop = if cfg!(target_os = "macos") { "osascript" } else { "notify-send" };
    let plan = "title = \"-u $(touch x) \\u001b[2J\"\n[tasks.bad]\ncommand = 'false \"<b>\\a&\"'\nmax_attempts = 1";
    let project = Project::with_plan(plan);
    project.fake(desktop, "").run_plan().exits(3);
    let call = eventually("the desktop is called", || project.calls(desktop).pop());
    assert!(call.contains(" -- -u $(touch x) \\u{1b}[2J: needs you bad failed"), "{call}");
    assert!(cfg!(target_os = "macos") || call.contains(r#""&lt;b&gt;\\a&amp;""#), "{call}");

    project.configure(json!({"notify_desktop": false})).aos(&["retry", "bad"]).exits(0);
    project.run().exits(3);
    assert_eq!((project.events_of("notified").len(), project.has("x")), (1, false));
}

#[test]
fn a_heartbeat_that_died_is_told_of_once_and_one_that_was_stopped_is_not() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'barrier work'");
    let heartbeat = project.start_plan();
    project.await_barrier("work");
    heartbeat.signal(Signal::TERM);
    heartbeat.finish();
    let heartbeat = project.start(&["run"]);
    wait_until("it beats", || project.json("state/heartbeat.json")["pid"] == heartbeat.process().0);
    project.aos(&["status"]).never_says("had died");
    heartbeat.kill();
    project.aos(&["tick"]).exits(0).says("the heartbeat had died, and was started again");
    project.open_barrier("work").run().exits(0);
    assert_eq!(project.events_of("notice").len(), 1);
}

#[test]
fn a_death_is_told_of_though_the_next_heartbeat_has_the_same_pid() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'barrier work'");
    let heartbeat = project.start_plan();
    project.await_barrier("work");
    heartbeat.kill();
    let as_its_successor = r#"beat=.aos/state/heartbeat.json
        sed "s/\"pid\": [0-9]*/\"pid\": $$/" $beat >~/beat && grep -q "pid.: $$" ~/beat && mv ~/beat $beat && exec "$0" tick"#;
    let tick = Running::start(project.program("sh").args(["-c", as_its_successor, env!("CARGO_BIN_EXE_aos")]));
    tick.finish().exits(0).says("the heartbeat had died");
}
