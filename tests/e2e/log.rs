//! The log and its checkpoint: torn, damaged, cut, foreign, newer, and on a full disk.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Project, Running};

const LOG: &str = "state/events.ndjson";

/// One task is done, and one waits at its gate.
fn halfway() -> Project {
    let project = Project::with_plan(
        "[tasks.first]\ncommand = 'echo first >> ran'
        [tasks.gate]\ncommand = 'echo gate >> ran'\ndepends_on = ['first']\napproval = 'before'",
    );
    project.run_plan().exits(3);
    project
}

#[track_caller]
fn finish(project: &Project) {
    project.aos(&["approve", "gate", "--yes"]).exits(0);
    project.run().exits(0);
    assert_eq!(project.lines("ran"), ["first", "gate"]);
}

fn lines(project: &Project) -> Vec<String> {
    String::from_utf8(project.log()).unwrap().split_inclusive('\n').map(str::to_owned).collect()
}

#[test]
fn each_line_names_the_hash_of_the_one_before_and_the_beat_names_the_last() {
    let project = halfway();
    let mut before = String::new();
    for line in lines(&project) {
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["prev"], hex::encode(Sha256::digest(&before)));
        before = line;
    }
    assert_eq!(project.json("state/heartbeat.json")["head"]["hash"], hex::encode(Sha256::digest(&before)));
}

#[test]
fn a_last_line_cut_inside_a_character_is_set_aside() {
    let project = halfway();
    let fragment = b"{\"ts\":\"2026-01-01T00:00:00Z\",\"data\":{\"text\":\"caf\xc3";
    project.save(LOG, [&project.log()[..], fragment].concat());
    project.aos(&["status"]).exits(3);

    project.aos(&["note", "café"]).exits(0);
    project.assert_log_is_whole();
    assert_eq!(fs::read(project.root().join("run/set-aside/torn-events")).unwrap(), fragment);
    project.aos(&["status"]).says("set-aside/torn-events");
    finish(&project);
}

#[test]
fn a_whole_last_line_that_lacks_only_its_newline_stays() {
    let project = halfway();
    project.aos(&["note", "kept"]).exits(0);
    project.save(LOG, project.log().trim_ascii_end());
    finish(&project);
    assert_eq!(project.events_of("note").len(), 1);
    project.assert_log_is_whole();
}

#[test]
#[cfg(target_os = "linux")]
fn whichever_step_a_command_dies_at_its_transaction_applies_whole_or_not_at_all() {
    for step in 1.. {
        let project = Project::with_plan("[tasks.a]\n[tasks.b]");
        project.apply().write_plan("[tasks.c]\n[tasks.d]\n[tasks.e]");
        if project.run_unless_cut_at(step, &["apply", "plan.toml"]).is_some() {
            return assert!(step > 3, "only {step} steps were found");
        }
        project.aos(&["note", "next"]).exits(0);
        let outcomes = ["a: ready, b: ready", "a: cancelled, b: cancelled, c: ready, d: ready, e: ready"];
        assert!(outcomes.contains(&project.summary().as_str()), "step {step}: {}", project.summary());
        project.assert_log_is_whole();
    }
}

#[test]
fn damage_further_up_is_refused_with_its_line_until_repair_goes_on_from_the_files() {
    type Damage = fn(&mut Vec<String>);
    let damages: [(Damage, &str); 3] = [
        (|lines| lines[2] = "garbage\n".into(), "events.ndjson:3"),
        (|lines| lines[2] = lines[2].replacen("\"ts\":\"2", "\"ts\":\"1", 1), "events.ndjson:4"),
        (|lines| drop(lines.remove(2)), "events.ndjson:3"),
    ];
    for (damage, place) in damages {
        let project = halfway();
        let mut damaged = lines(&project);
        damage(&mut damaged);
        project.save(LOG, damaged.concat());
        for command in [&["status"][..], &["run"], &["note", "x"], &["apply", "plan.toml"]] {
            project.aos(command).exits(1).says(place).says("aos repair");
        }
        assert_eq!(lines(&project), damaged);

        project.aos(&["repair"]).exits(0).says("archive/").says("aos resume");
        let archived =
            fs::read_dir(project.root().join("archive")).unwrap().flatten().find(|entry| entry.path().is_dir());
        assert_eq!(fs::read_to_string(archived.unwrap().path().join(LOG)).unwrap(), damaged.concat());
        project.aos(&["resume"]).exits(3).says("Resumed, but");
        finish(&project);
    }
}

#[test]
fn a_log_that_lost_its_end_or_is_gone_is_noticed() {
    for lines_kept in [4, 0] {
        let project = halfway();
        project.save(LOG, lines(&project)[..lines_kept].concat());
        project.run().exits(1).says("cut or replaced").says("aos repair");
        project.aos(&["repair"]).exits(0);
        project.aos(&["resume"]).exits(3).says("Resumed, but");
        finish(&project);
    }
}

#[test]
fn stop_ends_the_jobs_even_when_the_log_cannot_be_read() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'barrier work'");
    project.leaves_its_root_broken_on_purpose().apply().aos(&["tick"]).exits(0);
    let shell = project.await_barrier("work");
    project.save(LOG, [b"garbage\n", &project.log()[..]].concat());
    project.aos(&["stop"]).exits(1).says("damaged");
    assert!(!shell.is_alive());
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let project = halfway();
    let newer = lines(&project).concat().replacen("\"format\":1", "\"format\":99", 1);
    project.leaves_its_root_broken_on_purpose().save(LOG, &newer);
    for command in [&["status"][..], &["run"], &["note", "x"], &["apply", "plan.toml", "--new"], &["repair"]] {
        project.aos(command).exits(1).says("format 99").says("upgrade aos");
    }
    assert_eq!(lines(&project).concat(), newer);
}

#[test]
fn another_tools_lines_are_kept_and_come_under_the_chain() {
    let project = halfway();
    let seq = project.events().len() + 10;
    let theirs = json!({"ts": "2026-01-01T00:00:00Z", "seq": seq, "type": "human.note", "actor": "human", "data": {"text": "hello"}});
    project.save(LOG, format!("{}\n{theirs}\n", lines(&project).concat()));
    finish(&project);
    assert_eq!(project.events_of("approved")[0]["seq"], seq + 1);

    let good = lines(&project).concat();
    project.save(LOG, good.replace("hello", "hullo")).aos(&["status"]).exits(1).says("hash chain");
    project.save(LOG, good);
}

#[test]
fn a_checkpoint_that_is_missing_stale_damaged_or_anothers_changes_nothing() {
    // Long enough a log to be worth a checkpoint.
    let grow = |project: &Project| {
        project.aos(&["add", "more", "--approval", "before", "--description", &"x".repeat(100_000)]).exits(0);
        fs::read(project.root().join("run/checkpoint")).unwrap()
    };
    let (project, other) = (halfway(), halfway());
    let (stale, anothers, current) = (grow(&project), grow(&other), grow(&project));
    assert_ne!(stale, current);
    let tasks = || project.aos(&["status", "--json"]).exits(3).json()["tasks"].take();
    let wanted = tasks();

    let altered = String::from_utf8(current.clone()).unwrap().replace("echo gate", "echo GATE").into_bytes();
    for checkpoint in [stale, anothers, altered, current[..current.len() / 2].to_vec(), Vec::new()] {
        project.save("run/checkpoint", checkpoint);
        assert!(tasks() == wanted);
    }
    fs::remove_file(project.root().join("run/checkpoint")).unwrap();
    assert!(tasks() == wanted);
    project.aos(&["note", "x"]).exits(0);
    assert!(project.has(".aos/run/checkpoint"));
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_full_disk_nothing_starts_unrecorded_and_work_resumes_with_room() {
    let project = Project::with_plan(
        "[tasks.first]\ncommand = 'barrier first'
        [tasks.second]\ncommand = 'mkdir second'\ndepends_on = ['first']",
    );
    project.configure(json!({"interval_s": 1}));
    let heartbeat = project.start_with_faults(&["run", "plan.toml"]);
    let shell = project.await_barrier("first");
    project.fill_disk(true);
    project.open_barrier("first");
    shell.await_end();
    heartbeat.await_output("No space left");
    project.start_with_faults(&["note", "unheard"]).finish().exits(1).says("No space left");
    assert!(!project.has("second"));

    project.fill_disk(false);
    heartbeat.finish().exits(0);
    assert_eq!(project.starts(), ["first", "second"]);
    assert!(project.events_of("note").is_empty());
    project.assert_log_is_whole();
}

#[test]
fn an_append_that_the_file_size_limit_cuts_short_starts_nothing_and_leaves_no_trace() {
    let project = Project::with_plan(&format!("[tasks.work]\ncommand = 'touch ran # {}'", "x".repeat(20_000)));
    let before = project.apply().log();
    for command in ["tick", "add work --description $(seq -s, 5000)"] {
        let script = format!("ulimit -f {}; exec \"$0\" {command}", before.len() / 512 + 2);
        let mut limited = project.program("sh");
        limited.args(["-c", &script, env!("CARGO_BIN_EXE_aos")]);
        Running::start(&mut limited).finish().exits(1).says("events.ndjson").says("File too large");
        assert!(project.log() == before && !project.has("ran"));
    }
    project.run().exits(0);
    assert_eq!(project.starts(), ["work"]);
}

#[test]
fn a_heartbeat_whose_log_is_damaged_under_it_starts_nothing_and_says_what_to_do() {
    let project =
        Project::with_plan("[tasks.a]\ncommand = 'barrier a'\n[tasks.b]\ncommand = 'touch b'\ndepends_on = ['a']");
    let heartbeat = project.start_plan();
    project.await_barrier("a");
    let script = format!("echo garbage >> .aos/{LOG}");
    Running::start(project.program("sh").args(["-c", &script])).finish().exits(0);
    project.open_barrier("a");
    heartbeat.await_output("this line is not JSON\n").await_output("\nhint: ");
    project.aos(&["repair"]).exits(1).says("aos stop");
    project.aos(&["stop"]);
    assert!(!project.has("b"));

    project.aos(&["repair"]).exits(0);
    project.aos(&["resume"]).exits(0);
    project.run().exits(0);
}

#[test]
#[cfg(target_os = "linux")]
fn the_wait_for_the_write_lock_is_bounded_names_the_holder_and_never_holds_up_a_reader() {
    let project = halfway();
    let holder = project.start_frozen_in_mid_write(&["note", "frozen"]);
    project.await_event("note");
    project.aos(&["status"]).exits(3);
    project.aos(&["pause"]).exits(1).says(&format!("process {} (aos note frozen)", holder.process().0));
    holder.kill();
    finish(&project);
}
