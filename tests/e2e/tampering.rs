//! `validate` on a chained log: what it sees of past writes, and what it must not mistake for them.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Project, Ran};
use crate::validate::{findings, fixture};

const LOG: &str = "state/events.ndjson";

fn lines(project: &Project) -> Vec<String> {
    project.read(LOG).split_inclusive('\n').map(str::to_owned).collect()
}

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Writes `events` with a sound chain, and a beat that names its head, as a careful forger would.
fn forge(project: &Project, events: Vec<Value>) {
    let (mut log, mut head) = (String::new(), json!({"hash": hash("")}));
    for mut event in events {
        event["prev"] = head["hash"].take();
        let line = format!("{event}\n");
        head = json!({"seq": event["seq"], "hash": hash(&line)});
        log += &line;
    }
    project.write(LOG, log).edit("state/heartbeat.json", |beat| beat["head"] = head);
}

fn position(events: &[Value], kind: &str) -> usize {
    events.iter().position(|event| event["data"]["kind"] == kind).unwrap()
}

#[track_caller]
fn assert_names(ran: Ran, number: usize, word: &str) {
    let ran = ran.exits(1);
    let mut breaks = ran.stdout.lines().filter(|line| line.ends_with("[chain-link]") || line.ends_with("[chain-head]"));
    let is_named = |line: &str| line.starts_with(&format!("FAIL: events.ndjson:{number}: ")) && line.contains(word);
    assert!(breaks.next().is_some_and(is_named) && breaks.next().is_none(), "line {number} {word}:\n{}", ran.stdout);
}

#[test]
fn the_first_line_that_was_changed_removed_inserted_or_reordered_is_named() {
    let project = fixture("valid/chained");
    let original = lines(&project);
    let (last, stranger) =
        (original.len() - 1, r#"{"ts":"2026-01-01T00:00:00Z","seq":0,"type":"human.note","actor":"human"}"#);
    for at in [0, 1, 2, 9, last - 2, last - 1] {
        let try_ = |number: usize, word: &str, change: &dyn Fn(&mut Vec<String>)| {
            let mut lines = original.clone();
            change(&mut lines);
            assert_names(project.write(LOG, lines.concat()).validate(&[]), number, word);
        };
        let prev = hash(at.checked_sub(1).map_or("", |before| &original[before]));
        try_(at + 1, "changed", &|lines| lines[at] = lines[at].replacen(":\"20", ":\"19", 1));
        try_(at + 1, "changed", &|lines| lines[at] = lines[at].replace(&prev, &hash("else")));
        try_(at + 1, "removed", &|lines| drop(lines.remove(at)));
        try_(at + 1, "reordered", &|lines| lines.swap(at, at + 1));
        try_(at + 1, "inserted", &|lines| lines.insert(at, format!("{stranger}\n")));
        try_(at + 1, "inserted", &|lines| lines.insert(at, lines[at].replacen(":\"20", ":\"19", 1)));
        try_(at + 2, "inserted", &|lines| lines.insert(at, lines[at].clone()));
        try_(at + 2, "inserted", &|lines| lines.insert(at + 1, "\n".into()));
        try_(at + 2, "inserted", &|lines| lines.insert(at + 1, lines[0].clone()));
        if at >= 2 {
            try_(at + 1, "changed", &|lines| {
                lines[at] = lines[at].replacen(&format!("\"seq\":{}", at + 1), "\"seq\":99", 1)
            });
        }
    }
}

#[test]
fn a_cut_tail_a_changed_last_line_and_a_replaced_log_show_against_the_beat() {
    let project = fixture("valid/chained");
    let original = lines(&project);
    let (last, before) = original.split_last().unwrap();
    assert_names(project.write(LOG, original[..9].concat()).validate(&[]), 9, "tail was cut");
    assert_names(project.write(LOG, before.concat() + &last[..50]).validate(&[]), before.len(), "tail was cut");
    let changed = before.concat() + &last.replacen(":\"20", ":\"19", 1);
    assert_names(project.write(LOG, changed).validate(&[]), original.len(), "changed");
    assert_names(project.write(LOG, "").validate(&[]), 1, "emptied");
}

#[test]
fn an_editors_line_endings_or_mark_are_named_as_the_cause() {
    let project = fixture("valid/chained");
    let log = project.read(LOG);
    assert_names(project.write(LOG, log.replace('\n', "\r\n")).validate(&[]), 1, "CRLF");
    assert_names(project.write(LOG, format!("\u{feff}{log}")).validate(&[]), 1, "byte order mark");
}

#[test]
fn only_a_head_saved_elsewhere_shows_a_log_that_was_rewritten_whole() {
    let project = fixture("valid/chained");
    let head = project.validate(&["--json"]).json()["head"]["hash"].as_str().unwrap().to_owned();
    assert_eq!(head, hash(lines(&project).last().unwrap()));
    project.validate(&[]).says(&head);
    for saved in [head.clone(), head[..12].to_uppercase(), hash(&lines(&project)[3])] {
        project.validate(&["--head", &saved]).exits(0);
    }
    let mut events = project.events();
    let approval = position(&events, "approved");
    events[approval]["ts"] = "2020-01-01T00:00:00.000Z".into();
    forge(&project, events);
    assert_eq!(findings(&project, &[]), [""; 0]);
    assert_eq!(findings(&project, &["--head", &head]), ["failure saved-head events.ndjson:null"]);
    fixture("valid/standard").validate(&["--head", &head]).exits(1).says("no hash chain");
}

#[test]
fn a_sound_chain_does_not_hide_a_start_that_nobody_approved() {
    for forgery in ["removed", "by the orchestrator", "of something else"] {
        let project = fixture("valid/chained");
        let mut events = project.events();
        let approval = position(&events, "approved");
        match forgery {
            "removed" => drop(events.remove(approval)),
            "of something else" => events[approval]["data"]["hash"] = hash("else").into(),
            _ => (events[approval]["actor"], events[approval]["type"]) = ("orchestrator".into(), "goal.updated".into()),
        }
        forge(&project, events);
        project.validate(&[]).exits(1).says("[unapproved-step]").says("1 failure ");
    }
}

#[test]
fn work_that_needs_a_review_cannot_be_completed_without_one() {
    let project = fixture("valid/chained");
    let mut events = project.events();
    let created = position(&events, "task_created");
    events[created]["data"]["task"]["approval"] = "after".into();
    forge(&project, events);
    project.validate(&[]).exits(1).says("task \"a\" is completed with no approval");
}

#[test]
fn what_happened_cannot_be_changed_in_the_files() {
    for (file, pointer, value) in [
        ("tasks", "/0/attempts", json!(1)),
        ("tasks", "/0/status", json!("failed")),
        ("tasks", "/0/result", json!("something else")),
        ("tasks", "/1/verified", json!(false)),
        ("tasks", "/1/rev", json!(999)),
        ("goal", "/status", json!("active")),
        ("goal", "/budget/spent_usd", json!(0.5)),
        ("goal", "/success_criteria/0/met", json!(false)),
        ("agents", "/0/status", json!("running")),
    ] {
        let project = fixture("valid/chained");
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        project.edit(&format!("state/{file}.json"), |all| all.pointer_mut(parent).unwrap()[key] = value);
        let found = findings(&project, &[]);
        assert!(
            found.len() == 1 && found[0].starts_with(&format!("failure view-disagrees {file}.json")),
            "{pointer}: {found:?}"
        );
    }
}

#[test]
fn an_edit_not_yet_recorded_and_a_file_that_trails_only_warn() {
    let project =
        Project::with_plan("[tasks.a]\ncommand = 'true'\n[tasks.gated]\ncommand = 'true'\napproval = 'before'");
    project.apply();
    let old = project.read(".aos/state/tasks.json");
    project.edit_task("a", |task| (task["title"], task["status"]) = ("New".into(), "done".into()));
    project.validate(&["--strict"]).exits(0).says(r#"differs from the log in "title", "status""#);
    project.edit_task("gated", |task| task["status"] = "done".into());
    project.validate(&[]).exits(1).says(r#"task "gated": `status` is "done", but the log says "ready""#);

    project.save("state/tasks.json", &old).run().exits(3);
    project.aos(&["add", "Later", "--command", "true"]).exits(0);
    project.save("state/tasks.json", &old);
    assert_eq!(findings(&project, &["--strict"]), ["warning view-trails tasks.json:null"]);
    // An old version is held against the log as it then stood.
    project.edit_task("a", |task| task["attempts"] = 1.into());
    project.validate(&[]).exits(1).says("`attempts` is 1, but the log says 0");
    project.save("state/tasks.json", &old);
}

#[test]
fn what_a_crash_leaves_only_warns_and_changes_no_state() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'true'");
    project.apply();
    let (name, events) = (".aos/state/events.ndjson", project.events());
    let (log, mut unfinished) = (project.read(name), events.last().unwrap().clone());
    let head = project.json("state/heartbeat.json")["head"]["hash"].clone();
    (unfinished["seq"], unfinished["more"], unfinished["prev"]) = ((events.len() + 1).into(), true.into(), head);
    (unfinished["type"], unfinished["data"]) = ("goal.cancelled".into(), json!({"kind": "goal_cancelled"}));
    let warning = [format!("warning unfinished-write events.ndjson:{}", events.len() + 1)];
    assert_eq!(findings(project.write(name, format!("{log}{{\"ts\":\"20")), &["--strict"]), warning);
    assert_eq!(findings(project.write(name, format!("{log}{unfinished}\n")), &["--strict"]), warning);

    let note = json!({"ts": "2026-01-01T00:00:00Z", "seq": 50, "type": "human.note", "actor": "human"});
    project.write(name, format!("{log}{unfinished}\n{note}\n")).run().exits(0);
    assert_eq!(findings(&project, &["--strict"]), warning);
}

#[test]
fn a_long_history_replays_to_the_same_files() {
    let project = fixture("valid/chained");
    let mut events = project.events();
    // Enough to cross many blocks, and to have the history dropped between an agent's attempts.
    let failure = position(&events, "task_failed");
    let mut filler = events[failure].clone();
    (filler["type"], filler["data"]) = ("goal.updated".into(), json!({"kind": "notice", "text": "x".repeat(50_000)}));
    let later = events.split_off(failure);
    let shift = |value: &mut Value| *value = (value.as_u64().unwrap() + 100).into();
    events.extend((1..=100).map(|n| {
        filler["seq"] = (failure + n).into();
        filler.clone()
    }));
    events.extend(later.into_iter().map(|mut event| {
        shift(&mut event["seq"]);
        event
    }));
    project.edit("state/goal.json", |goal| shift(&mut goal["rev"]));
    for list in ["state/tasks.json", "state/agents.json"] {
        project.edit(list, |all| all.as_array_mut().unwrap().iter_mut().for_each(|record| shift(&mut record["rev"])));
    }
    forge(&project, events);
    assert_eq!(findings(&project, &[]), [""; 0]);
    let mut lines = lines(&project);
    lines.remove(90);
    assert_names(project.write(LOG, lines.concat()).validate(&[]), 91, "removed");
}

#[test]
fn a_live_root_conforms_at_every_moment_through_one_goal_after_another() {
    let plan: String = (0..40).map(|n| format!("[tasks.t{n}]\nchecks = ['true']\n")).collect();
    let project = Project::with_plan(&plan);
    project.agent("true").run_plan().exits(0);
    std::thread::scope(|scope| {
        let script = "for _ in 1 2; do \"$0\" run plan.toml --fresh || exit; done";
        let mut runs = project.program("sh");
        runs.args(["-c", script, env!("CARGO_BIN_EXE_aos")]);
        let runs = scope.spawn(move || runs.output().unwrap());
        while !runs.is_finished() {
            project.validate(&["--strict"]).exits(0).never_says("[unrecorded-edit]");
        }
        let ran = runs.join().unwrap();
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    });
    assert_eq!(
        std::fs::read_dir(project.root().join("archive"))
            .unwrap()
            .flatten()
            .filter(|goal| goal.path().is_dir())
            .count(),
        2
    );
}

#[test]
fn a_kind_from_a_later_build_is_passed_over() {
    let project = fixture("valid/chained");
    let mut events = project.events();
    let mut later = events.last().unwrap().clone();
    (later["seq"], later["data"]) = (99.into(), json!({"kind": "not_invented_yet", "with": [1]}));
    events[0]["data"]["a_new_field"] = true.into();
    events.push(later);
    forge(&project, events);
    assert_eq!(findings(&project, &[]), [""; 0]);
    project.aos(&["status"]).says("achieved");
}
