//! An imported file that goes on changing: held work, applying it again, and `--write-back`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::importing::{SAMPLES, project_with};
use crate::support::{Project, Ran, wait_until};

const FILE: &str = "TODO.md";

fn apply(project: &Project, text: &str) -> Ran {
    project.write(FILE, text).aos(&["apply", FILE]).exits(0)
}

fn run(project: &Project, more: &[&str]) -> Ran {
    project.aos(&[&["run", FILE, "--exit-when", "idle"], more].concat())
}

fn deferring(status: &str) -> String {
    let parts = json!([{"id": 1}]);
    json!({"tasks": [{"id": 1}, {"id": 2, "status": status, "subtasks": parts}, {"id": 3, "dependencies": [2]}]})
        .to_string()
}

#[test]
fn held_work_keeps_the_goal_open_until_it_is_released() {
    let project = project_with(FILE, deferring("deferred"));
    run(&project, &[]).exits(3).says("marks 2 as deferred").says("aos release 2").says("aos cancel --held");
    assert_eq!(project.lines("ran"), ["1"]);
    project.aos(&["release", "1"]).exits(1).says("not held");
    project.aos(&["release", "2"]).exits(0).says("2, 2.1");
    run(&project, &[]).exits(0).says("has not changed");
    assert_eq!(project.lines("ran"), ["1", "2.1", "2", "3"]);
}

#[test]
fn the_goal_can_end_without_its_held_work() {
    let project = project_with(FILE, deferring("blocked"));
    run(&project, &[]).exits(3);
    project.aos(&["cancel", "--held"]).exits(0);
    assert_eq!(project.summary(), "1: done, 2.1: cancelled, 2: cancelled, 3: cancelled");
    assert_eq!(project.goal()["status"], "achieved");
}

#[test]
fn the_file_can_hold_and_release_work_later_too() {
    let project = project_with(FILE, "");
    apply(&project, &deferring("pending"));
    apply(&project, &deferring("deferred"));
    project.run().exits(3);
    assert_eq!(project.lines("ran"), ["1"]);
    apply(&project, &deferring("pending"));
    project.run().exits(0);
}

#[test]
fn checklist_items_keep_their_progress_when_others_move_or_come_between() {
    let project = project_with(FILE, "## Beds\n- [ ] Dig\n- [ ] Test\n## Shed\n- [ ] Paint\n- [ ] Test\n");
    project.agent(r#"echo "$AOS_TASK_ID" >>ran; [ "$AOS_TASK_ID" != paint ] || [ -f dry ]"#);
    run(&project, &[]).exits(3);
    let moved = "## Pond\n- [ ] Test\n## Shed\n- [ ] Test\n- [ ] Paint\n## Beds\n- [ ] Test\n- [ ] Weed\n- [ ]  dig\n";
    apply(&project, moved).says("Added: test-3, weed.");
    project.write("dry", "").write("ran", "").run().exits(0);
    assert_eq!(project.lines("ran"), ["test-3", "test-2", "paint", "weed"]);

    // After the goal's end too.
    project.write(FILE, moved.replace("- [ ] Paint", "- [ ] Sand\n- [ ] Paint")).write("ran", "");
    run(&project, &[]).exits(0);
    assert_eq!(project.lines("ran"), ["sand"]);
    run(&project, &[]).exits(0).says("achieved already");
}

#[test]
fn an_item_put_before_finished_work_still_runs_before_what_follows() {
    let project = project_with(FILE, "- [ ] Dig\n");
    run(&project, &[]).exits(0);
    apply(&project, "- [ ] Mow\n- [ ] Dig\n- [ ] Sow\n");
    assert_eq!(project.summary(), "mow: ready, dig: done, sow: pending");
}

#[test]
fn a_task_that_the_file_numbers_anew_is_still_the_same_task() {
    let project = project_with(FILE, "- [ ] T001 Dig\n- [ ] T002 Sow\n");
    run(&project, &[]).exits(0);
    project.write(FILE, "- [ ] T001 Dig\n- [ ] T002 Rake\n- [ ] T003 Sow\n").write("ran", "");
    run(&project, &[]).exits(0).says("T002 is T002-2, T003 is T002");
    assert_eq!(project.lines("ran"), ["T002-2"]);
    assert_eq!(project.task("T002-2")["title"], "Rake");
}

/// Taskmaster's tasks, numbered in order. The one called Wait is blocked, which keeps the goal open.
fn numbered(titles: &[&str]) -> String {
    let status = |title: &str| if title == "Wait" { "blocked" } else { "pending" };
    let task = |(&title, id): (&&str, u32)| json!({"id": id, "title": title, "status": status(title)});
    json!({"tasks": titles.iter().zip(1..).map(task).collect::<Vec<_>>()}).to_string()
}

#[test]
fn other_work_under_a_finished_tasks_number_is_run_and_not_ticked_off() {
    let project = project_with(FILE, numbered(&["Wait", "Dig", "Sow teh seeds", "Mow"]));
    run(&project, &[]).exits(3);
    project.write(FILE, numbered(&["Wait", "Paint", "Sow the seeds", "Rake", "Mow"])).write("ran", "");
    let applied = project.aos(&["apply", FILE, "--write-back"]).exits(0);
    applied.says("2 is 2-2, 4 is 4-2, 5 is 4\n").says("Ticked off in TODO.md: 3, 4.");
    let file: Value = serde_json::from_str(&project.read(FILE)).unwrap();
    let statuses = [1, 2, 3, 4].map(|n| file["tasks"][n]["status"].clone());
    assert_eq!(statuses, ["pending", "done", "pending", "done"]);
    project.run().exits(3);
    assert_eq!(project.lines("ran"), ["2-2", "4-2"]);
}

#[test]
fn a_list_written_anew_after_the_goal_has_ended_has_its_own_ids() {
    let project = project_with(FILE, numbered(&["Dig"]));
    run(&project, &["--write-back"]).exits(0);
    project.write(FILE, numbered(&["Paint"]));
    run(&project, &[]).exits(0).never_says("1-2");
    assert_eq!(project.lines("ran"), ["1", "1"]);
}

#[test]
fn a_markdown_file_is_read_as_it_was_last_time() {
    let project = project_with(FILE, "- [ ] T001 Dig\n- [ ] Sow\n");
    project.aos(&["apply", FILE, "--format", "checklist"]).exits(0);
    project.aos(&["apply", FILE]).exits(0).says("has not changed");
    project.aos(&["apply", FILE, "--format", "speckit"]).exits(0).says("Added: T001");
}

#[test]
fn another_file_with_the_same_ids_is_other_work() {
    let project = project_with(FILE, "# One\n- [ ] T001 Set up\n");
    run(&project, &[]).exits(0);
    project.write("two.md", "# Two\n- [ ] T001 Set up\n").aos(&["run", "two.md"]).exits(0);
    assert_eq!(project.lines("ran"), ["T001", "T001"]);
}

#[test]
fn a_box_can_be_ticked_and_unticked_after_the_first_apply() {
    let project = project_with(FILE, "");
    apply(&project, "- [ ] Dig\n- [ ] Sow\n");
    apply(&project, "- [x] Dig\n- [ ] Sow\n").says("Done, as the file says (unverified): dig");
    assert_eq!(project.summary(), "dig: done, sow: ready");
    apply(&project, "- [ ] Dig\n- [ ] Sow\n").says("Open again, as the file says: dig");
    assert_eq!(project.summary(), "dig: ready, sow: pending");
    apply(&project, "- [x] Dig\n- [ ] Sow\n");
    project.run().exits(0);
    project.write(FILE, "- [ ] Dig\n- [ ] Sow\n");
    run(&project, &[]).exits(0);
    assert_eq!(project.lines("ran"), ["sow", "dig"]);
}

#[test]
fn a_tick_does_not_finish_a_task_that_is_running() {
    let project = project_with(FILE, "- [ ] Dig\n");
    let running = project.agent("barrier dig").start(&["run", FILE, "--check", "true"]);
    project.await_barrier("dig");
    apply(&project, "- [x] Dig\n").says("Done in the file, but under way or gated here: dig");
    project.open_barrier("dig");
    running.finish().exits(0);
    assert_eq!(project.task("dig")["verified"], true);
}

#[test]
fn write_back_changes_the_ticks_and_no_other_byte() {
    let ticks: [&[(&str, &str)]; 4] = [
        &[
            ("waterings.\",\n        \"status\": \"pending\"", "waterings.\",\n        \"status\": \"done\""),
            ("\"in-progress\"", "\"done\""),
            ("beds\", \"status\": \"pending\"", "beds\", \"status\": \"done\""),
            ("café\", \"status\": \"pending\"", "café\", \"status\": \"done\""),
        ],
        &[("false", "true")],
        &[("[ ] T00", "[X] T00")],
        &[("[ ] Read", "[x] Read"), ("[ ] Frost", "[x] Frost")],
    ];
    let savings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replacen('\n', "\r\n", 12).trim_end()).into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for ((name, text), ticks) in SAMPLES.into_iter().filter(|(name, _)| *name != "beads.jsonl").zip(ticks) {
        let ticked = ticks.iter().fold(text.to_owned(), |text, (open, done)| text.replace(open, done));
        for saved in savings {
            let project = project_with(name, saved(text));
            project.aos(&["run", name, "--write-back"]).exits(0);
            assert!(std::fs::read(project.path(name)).unwrap() == saved(&ticked), "{}", project.read(name));
            project.aos(&["apply", name]).exits(0).says("achieved already");
        }
    }
}

#[test]
fn write_back_closes_an_issue_as_beads_would() {
    let (name, text) = SAMPLES[1];
    let project = project_with(name, text);
    project.aos(&["run", name, "--write-back"]).exits(0);
    assert_eq!(project.lines(name).len(), text.lines().count());
    for (n, (before, after)) in text.lines().zip(project.lines(name)).enumerate() {
        if !(2..5).contains(&n) {
            assert_eq!(before, after);
            continue;
        }
        let [mut expected, after] = [before, &after].map(|line| serde_json::from_str::<Value>(line).unwrap());
        let now = after["closed_at"].clone();
        assert!(chrono::DateTime::parse_from_rfc3339(now.as_str().unwrap()).is_ok());
        (expected["status"], expected["closed_at"], expected["updated_at"]) = (json!("closed"), now.clone(), now);
        assert_eq!(after, expected);
    }
}

#[test]
fn a_detached_run_ticks_as_it_goes_and_keeps_what_was_edited_meanwhile() {
    let project = project_with("real.md", "- [ ] Dig\n- [ ] Sow\n");
    std::os::unix::fs::symlink("real.md", project.path(FILE)).unwrap();
    std::fs::set_permissions(project.path("real.md"), PermissionsExt::from_mode(0o640)).unwrap();
    project.agent(r#"barrier "$AOS_TASK_ID""#).aos(&["run", FILE, "--write-back", "--detach"]).exits(0);
    project.await_barrier("dig");
    project.write(FILE, "A note.\n\n- [ ] Mow\n- [ ] Sow\n- [ ] Dig\n").open_barrier("dig").await_barrier("sow");
    wait_until("Dig is ticked", || project.read(FILE) == "A note.\n\n- [ ] Mow\n- [ ] Sow\n- [x] Dig\n");
    project.open_barrier("sow");
    wait_until("Sow is ticked", || project.read(FILE) == "A note.\n\n- [ ] Mow\n- [x] Sow\n- [x] Dig\n");
    assert!(project.path(FILE).is_symlink());
    assert_eq!(project.path("real.md").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_file_that_is_broken_meanwhile_is_left_alone_and_ticked_once_it_is_mended() {
    let whole = r#"{"tasks": [{"id": 1, "status": "pending"}]}"#;
    let project = project_with(FILE, whole);
    let running = project.agent("barrier one").start(&["run", FILE, "--write-back"]);
    project.await_barrier("one");
    project.write(FILE, &whole[..20]).open_barrier("one");
    running.finish().exits(0).says("cannot tick finished tasks off in TODO.md");
    assert_eq!(project.read(FILE), whole[..20]);
    apply(&project, whole).says("Ticked off in TODO.md: 1");
    assert_eq!(project.read(FILE), whole.replace("pending", "done"));
}

#[test]
fn write_back_is_off_until_asked_for_and_follows_an_approval() {
    let project = project_with(FILE, "- [ ] Dig\n- [ ] Sow\n");
    project.configure(json!({"unchecked": "review"}));
    run(&project, &[]).exits(3);
    project.aos(&["approve", "dig", "--yes"]).exits(0);
    assert_eq!(project.read(FILE), "- [ ] Dig\n- [ ] Sow\n");
    run(&project, &["--write-back"]).exits(3);
    assert_eq!(project.read(FILE), "- [x] Dig\n- [ ] Sow\n");
    project.aos(&["approve", "sow", "--yes"]).exits(0);
    assert_eq!(project.read(FILE), "- [x] Dig\n- [x] Sow\n");

    project.configure(json!({"unchecked": "accept"})).write(FILE, "- [ ] Mow\n");
    run(&project, &["--no-write-back"]).exits(0);
    assert_eq!(project.read(FILE), "- [ ] Mow\n");
}

#[test]
fn a_tick_in_the_file_is_not_work_that_checks_can_verify() {
    let project = project_with(FILE, "- [ ] Dig\n");
    project.agent("echo '- [x] Dig' >TODO.md").init_git();
    run(&project, &["--check", "true"]).exits(0);
    assert_eq!(project.task("dig")["verified"], false);
}

#[test]
fn a_title_that_is_saved_again_with_its_accents_apart_is_the_same_task() {
    let project = project_with(FILE, "- [ ] Caf\u{e9} menu\n");
    run(&project, &[]).exits(0);
    apply(&project, "- [ ] Cafe\u{301} menu\n- [ ] The\u{301}\n");
    assert_eq!(project.summary(), "caf\u{e9}-menu: done, th\u{e9}: ready");
}
