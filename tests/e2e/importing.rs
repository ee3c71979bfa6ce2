//! Reading other tools' plans.

mod meaning;

use serde_json::{Value, json};

use crate::support::Project;

pub const SAMPLES: [(&str, &str); 5] = [
    ("taskmaster.json", include_str!("../plans/taskmaster.json")),
    ("beads.jsonl", include_str!("../plans/beads.jsonl")),
    ("prd.json", include_str!("../plans/prd.json")),
    ("tasks.md", include_str!("../plans/tasks.md")),
    ("TODO.md", include_str!("../plans/TODO.md")),
];

/// Its agent notes each task in `ran`, and keeps its prompt.
pub fn project_with(name: &str, text: impl AsRef<[u8]>) -> Project {
    let project = Project::new();
    project.write(name, text).configure(json!({"retry_delay_s": 0, "max_parallel": 1}));
    project.agent(r#"echo "$AOS_TASK_ID" >>ran; cp "$AOS_TASK_PROMPT_FILE" "prompt-$AOS_TASK_ID""#);
    project
}

fn sample(name: &str) -> Project {
    project_with(name, SAMPLES.iter().find(|(sample, _)| *sample == name).unwrap().1)
}

/// Each task, marked if it is done or held, with what it waits for.
fn graph(project: &Project) -> Vec<String> {
    let line = |task: &Value| {
        let mark = if task["status"] == "done" { " done" } else { task.get("hold").map_or("", |_| " held") };
        let mut after: Vec<&str> =
            task["depends_on"].as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect();
        after.sort();
        format!("{}{mark} < {}", task["id"].as_str().unwrap(), after.join(" ")).trim_end_matches([' ', '<']).to_owned()
    };
    project.tasks().iter().map(line).collect()
}

/// Its id, its further fields, and the type and target of each dependency.
type Issue<'a> = (&'a str, Value, &'a [(&'a str, &'a str)]);

fn issues(lines: &[Issue]) -> String {
    let line = |(id, fields, edges): &Issue| {
        let edges: Vec<Value> = edges.iter().map(|(kind, on)| json!({"depends_on_id": on, "type": kind})).collect();
        let mut issue = json!({"id": id, "title": id, "issue_type": "task", "priority": 2, "dependencies": edges});
        issue.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        format!("{issue}\n")
    };
    lines.iter().map(line).collect()
}

#[test]
fn taskmaster_subtasks_run_before_their_task_and_finished_work_stays_finished() {
    let project = sample("taskmaster.json");
    (project.aos(&["apply", "taskmaster.json"]).exits(0))
        .says("as Taskmaster, tag master: 6 tasks")
        .says("which `--tag` picks: greenhouse")
        .says("Left out as cancelled, and nothing waits for them: 3")
        .says("taken as done: 1.1")
        .says("not carried over: complexity");
    assert_eq!(graph(&project), ["1.1 done", "1 done < 1.1", "2.1 < 1", "2.2 < 1 2.1", "2 < 1 2.1 2.2", "4 < 2.1"]);
    assert_eq!(project.task("1")["verified"], false);
    assert_eq!(project.task("2")["acceptance"], json!(["A dry week gives two waterings."]));
    assert_eq!(["2.1", "4"].map(|id| project.task(id)["priority"].clone()), [1, -1]);
    project.run().exits(0);
    assert_eq!(project.lines("ran"), ["2.1", "2.2", "2", "4"]);
    assert!(project.read("prompt-2.1").contains("Use the rainfall of the last three days."));
}

#[test]
fn a_tag_is_the_named_one_or_the_one_that_taskmaster_is_on() {
    let (project, file) = (Project::new(), ".taskmaster/tasks/tasks.json");
    project.write(file, SAMPLES[0].1);
    project.aos(&["apply", file, "--tag", "greenhose"]).exits(1).says("did you mean `--tag greenhouse`?");
    project.aos(&["apply", file, "--dry-run", "--tag", "greenhouse"]).exits(0).says("Vent control");
    project.write(".taskmaster/state.json", r#"{"currentTag": "greenhouse"}"#);
    project.aos(&["apply", file]).exits(0).says("tag greenhouse");
    project.aos(&["apply", file, "--tag", "master"]).exits(1).says("--new");
    project.write("old.json", r#"{"tasks": [{"id": 1, "title": "Untagged"}]}"#);
    project.aos(&["apply", "old.json", "--new"]).exits(0);
    assert_eq!(project.task("1")["title"], "Untagged");
}

#[test]
fn a_subtasks_bare_number_is_a_sibling_or_else_a_task() {
    let parts =
        r#"[{"id": 1, "dependencies": [7]}, {"id": 10, "dependencies": ["1", 8]}, {"id": 2, "dependencies": [8.10]}]"#;
    let project =
        project_with("t.json", format!(r#"{{"tasks": [{{"id": 1}}, {{"id": 7}}, {{"id": 8, "subtasks": {parts}}}]}}"#));
    project.aos(&["apply", "t.json"]).exits(0).says("to name a task: 8.1 -> 7").says("its own task: 8.10 -> 8");
    assert_eq!(graph(&project), ["1", "7", "8.1 < 7", "8.10 < 8.1", "8.2 < 8.10", "8 < 8.1 8.10 8.2"]);
}

#[test]
fn an_epic_is_no_task_but_passes_its_order_on() {
    let project = sample("beads.jsonl");
    (project.aos(&["apply", "beads.jsonl"]).exits(0))
        .says("(epic): gp-2")
        .says("(tombstone): gp-4")
        .says("memory: soil")
        .says("(discovered-from): gp-3 -> gp-1");
    assert_eq!(graph(&project), ["gp-1 done", "gp-2.1 < gp-1", "gp-2.2 < gp-1 gp-2.1", "gp-3 < gp-1 gp-2.1 gp-2.2"]);
    assert_eq!(["gp-2.1", "gp-3"].map(|id| project.task(id)["priority"].clone()), [2, -1]);
    project.run().exits(0);
    let prompt = project.read("prompt-gp-2.1");
    for part in ["Poll it hourly.", "Beds get water", "- A missed reading is retried."] {
        assert!(prompt.contains(part), "{prompt}");
    }
}

#[test]
fn beads_work_that_is_not_ready_there_is_held_here() {
    let (epic, none) = (|status: &str| json!({"issue_type": "epic", "status": status}), || json!({}));
    let file = issues(&[
        ("later", epic("deferred"), &[]),
        ("child", none(), &[("parent-child", "later")]),
        ("gate", json!({"issue_type": "gate"}), &[]),
        ("gated", none(), &[("blocks", "gate")]),
        ("soon", json!({"defer_until": "2999-01-01T00:00:00Z"}), &[]),
        ("due", json!({"defer_until": "2001-01-01T00:00:00-08:00"}), &[]),
        ("rollback", none(), &[("conditional-blocks", "due")]),
        ("odd", json!({"status": "triage"}), &[]),
        ("now", epic("open"), &[("blocks", "a")]),
        ("a", none(), &[("parent-child", "now"), ("blocks", "now")]),
        ("b", none(), &[("parent-child", "now")]),
        ("sum", none(), &[("waits-for", "now")]),
        ("model", json!({"is_template": true}), &[]),
    ]);
    let project = project_with("issues.jsonl", file);
    project.aos(&["apply", "issues.jsonl"]).exits(0).says("\"triage\" is unknown").says("its parent: a -> now");
    let expected = ["child held", "gated held", "soon held", "due", "rollback held", "odd held", "a", "b", "sum < a b"];
    assert_eq!(graph(&project), expected);
}

#[test]
fn ralph_stories_run_by_priority_unless_they_name_dependencies() {
    let project = sample("prd.json");
    project.aos(&["run", "prd.json"]).exits(0).says("as Ralph");
    assert_eq!(graph(&project)[0], "US-003 done < US-004");
    assert_eq!(project.lines("ran"), ["US-002", "US-004", "US-003"]);
    assert_eq!(project.task("US-002")["acceptance"], json!(["A missed reading is retried", "Typecheck passes"]));

    let stories =
        json!([{"id": "a", "priority": 1, "dependsOn": ["b"]}, {"id": "b", "priority": 2}, {"id": "c", "priority": 3}]);
    project
        .write("prd.json", json!({"name": "Next", "userStories": stories}).to_string())
        .aos(&["apply", "prd.json"])
        .exits(0);
    assert_eq!(graph(&project), ["a < b", "b", "c"]);
}

#[test]
fn spec_kit_tasks_run_in_order_but_for_neighbours_marked_parallel() {
    let project = sample("tasks.md");
    project
        .aos(&["apply", "tasks.md"])
        .exits(0)
        .says("as Spec Kit")
        .says("a comment: line 3, line 32")
        .says("box): line 35");
    let expected =
        ["T001 done", "T002 < T001", "T003 < T001", "T004 < T002 T003", "T005 < T002 T003 T004", "T006 < T004 T005"];
    assert_eq!(graph(&project), expected);
    assert_eq!(project.goal()["title"], "Garden planner");
    assert_eq!(project.task("T002")["title"], "Test the gauge in tests/__mocks__/gauge.ts");
    assert_eq!(project.task("T003")["title"], "苗床のテストを書く");
    assert!(project.task("T004")["description"].as_str().unwrap().contains("**Goal**: Beds get water"));
}

#[test]
fn spec_kit_ids_and_dependencies_are_read_however_they_are_dressed() {
    let file = "- [ ] **T001** [P] One\n- [ ] [P] T002: Two\n- [ ] [T003] [P] - Three\n- [ ] T003 [P] Again\n\
        - [ ] `T004a` [P] Four (Depends on T001-T003; unlike T009)\n- [ ] T005 [P] Five\n  Dependencies: T001 and T004a\n";
    let project = project_with("tasks.md", file);
    project.aos(&["apply", "tasks.md"]).exits(0).says("used again");
    assert_eq!(graph(&project), ["T001", "T002", "T003", "T003-2", "T004a < T001 T002 T003", "T005 < T001 T004a"]);
    let titles: Vec<Value> = project.tasks().iter().map(|task| task["title"].clone()).collect();
    assert_eq!(titles[..3], ["One", "Two", "Three"]);
    project.aos(&["apply", "tasks.md", "--format", "checklist", "--dry-run", "--new"]).exits(0).says("t001-p-one");
}

#[test]
fn a_checklist_keeps_its_order_past_a_ticked_box() {
    let project = sample("TODO.md");
    project.aos(&["apply", "TODO.md"]).exits(0).says("struck through: line 20").says("brief: line 9");
    assert!(project.task("seed-catalogue")["description"].as_str().unwrap().starts_with("- A plain bullet"));
    let last = "frost-warning-for-the-café < read-the-rain-gauge seed-catalogue";
    assert_eq!(graph(&project), ["read-the-rain-gauge", "seed-catalogue done < read-the-rain-gauge", last]);
    let brief = "Poll it hourly.\n- [ ] Retry a missed reading\n\nListed under: Watering";
    assert_eq!(project.task("read-the-rain-gauge")["description"], brief);
}

#[test]
fn what_only_looks_like_a_box_is_listed() {
    let project = project_with(
        "list",
        "- [ ] One\n- ☐ Two\n-[ ] Three\n- **[ ]** Four\n- [P] is a legend\n\n---\n- [ ] Five\n---\n",
    );
    project.aos(&["apply", "list"]).exits(0).says("text`): line 2, line 3, line 4\n");
    assert_eq!(graph(&project), ["one", "five < one"]);
    project
        .write("notes.md", "# Notes\n\n[ ] One\n")
        .aos(&["apply", "notes.md"])
        .exits(1)
        .says("no tasks")
        .says("line 3");
}

#[test]
fn front_matter_may_open_with_a_blank_line_and_a_rule_is_none() {
    let project = project_with("a.md", "---\n\nabout: beds\n---\n\n# Tasks: Garden\n- [ ] T001 Dig\n");
    project.aos(&["apply", "a.md"]).exits(0).never_says("about");
    assert_eq!(project.goal()["title"], "Garden");
    project.write("b.md", "---\n- [ ] Dig: north\n---\n- [ ] Sow\n").aos(&["apply", "b.md", "--new"]).exits(0);
    assert_eq!(graph(&project), ["dig-north", "sow < dig-north"]);
}

#[test]
fn a_box_with_another_mark_is_a_task_too() {
    let file =
        "- [] A\n- [DEFERRED] B\n- [✔️] C\n- [N/A] D\n1.\u{a0}[\u{a0}]\u{a0}E\n\n- [~] F\n- [ ] G\n- [done](link)\n";
    let project = project_with("list.md", file);
    (project.aos(&["apply", "list.md", "--write-back"]).exits(0))
        .says("nothing waits for them: d")
        .says("\"[~]\" is unknown")
        .says("do not wait: b");
    assert_eq!(project.task("g")["description"], "- [done](link)");
    assert_eq!(graph(&project), ["a", "b held < a", "c done < a", "e < a c", "f held < e", "g < f"]);
    project.run().exits(3);
    assert_eq!(project.lines("ran"), ["a", "e"]);
    project.aos(&["release", "--held"]).exits(0);
    project.run().exits(0);
    let ticked = "- [x] A\n- [x] B\n- [✔️] C\n- [N/A] D\n1.\u{a0}[x]\u{a0}E\n\n- [x] F\n- [x] G\n- [done](link)\n";
    assert_eq!(project.read("list.md"), ticked);
}

#[test]
fn a_title_or_a_heading_can_hold_an_item() {
    let file = "- [ ] T001 Test `(deferred)` and wait(deferred) on blocked users\n- [ ] T002 Dig (Deferred to May)\n\
        - [x] T003 Mow [BLOCKED]\n- [ ] T004 Sow (blocked by T003)\n## Blocked\n- [ ] T005 Paint\n## Last\n- [ ] T006 Rest\n";
    let project = project_with("tasks.md", file);
    project.aos(&["apply", "tasks.md"]).exits(0).says("\"deferred\": T002\n").says("\"blocked\": T005\n");
    let expected =
        ["T001", "T002 held < T001", "T003 done < T001", "T004 < T001 T003", "T005 held < T004", "T006 < T005"];
    assert_eq!(graph(&project), expected);
}

#[test]
fn markdown_text_is_in_a_brief_or_in_the_goals_description() {
    let file = "# Garden\n## Beds\nNorth first.\n- Roses\n  - [ ] Pre\u{301}pare\n- Tulips\n\nThen rest.\n## Notes\n### Soil\nClay.\n";
    let project = project_with("list.md", file);
    project.aos(&["apply", "list.md"]).exits(0).never_says("Left out");
    assert_eq!(
        project.task("pr\u{e9}pare")["description"],
        "- Tulips\n\nThen rest.\n\nListed under: Beds\n\nNorth first.\n\nListed under: Roses"
    );
    assert!(project.goal()["description"].as_str().unwrap().starts_with("## Notes\n\n### Soil\n\nClay.\n"));
}

#[test]
fn a_dependency_that_spec_kit_names_counts_for_more_than_the_order() {
    let file = "- [ ] T001 A (after T003)\n- [ ] T002 [P] B\n- [ ] T003 [P] C（依赖T002）\n- [ ] ~~T004 D~~\n\
        - [ ] T005 E (depends on T004)\n- [ ] T006 [P] F\n- [ ] T007 [P] G (depends on T002 (its form), T009)\n";
    let project = project_with("tasks.md", file);
    (project.aos(&["apply", "tasks.md"]).exits(0))
        .says("that they depend on: T001\n")
        .says("that they mention: T003 -> T002\n")
        .says("not in the file: T007 -> T009\n");
    let expected = ["T001 < T002 T003", "T002", "T003 < T002", "T005 < T001", "T006 < T005", "T007 held < T002 T005"];
    assert_eq!(graph(&project), expected);
    project.write("loop.md", "- [ ] T001 A (depends on T002)\n- [ ] T002 B (depends on T001)\n");
    project.aos(&["apply", "loop.md", "--new"]).exits(1).says("T001 -> T002 -> T001");
}

#[test]
fn a_ralph_story_is_done_only_if_it_passes() {
    let stories = json!([
        {"id": "a", "priority": 1, "passes": false, "status": "done"},
        {"id": "b", "priority": "high", "passes": false},
        {"id": "c", "priority": 2, "passes": false, "blocked": true},
    ]);
    let project = project_with("prd.json", json!({"userStories": stories}).to_string());
    project.aos(&["apply", "prd.json"]).exits(0).says("so these run: a").says("go last: b");
    assert_eq!(graph(&project), ["a", "b < c", "c held < a"]);
    assert_eq!(project.task("b")["priority"], -3);
    project.write("prd.json", json!({"userStories": [{"id": "d", "priority": null}]}).to_string());
    project.aos(&["apply", "prd.json", "--dry-run"]).exits(0).says("No priority, so these go last: d");
}

#[test]
fn a_gap_in_a_record_is_listed() {
    let tasks = json!([{"id": 1, "title": "Dig", "dependencies": [null]}, {"id": 2, "depends_on": [1]}]);
    let project = project_with("t.json", json!({"tasks": tasks}).to_string());
    project.aos(&["apply", "t.json"]).exits(0).says("a null in dependencies").says("stands for one: 2\n");
    assert_eq!(graph(&project), ["1", "2 < 1"]);

    let epic = json!({"issue_type": "epic", "acceptance_criteria": "Nothing wilts."});
    let child: Issue = ("a", json!({"priority": null}), &[("parent-child", "beds")]);
    project.write("issues.jsonl", issues(&[("idea", epic.clone(), &[]), ("beds", epic, &[]), child]));
    project
        .aos(&["apply", "issues.jsonl", "--new"])
        .exits(0)
        .says("will do it (epic): idea\n")
        .says("the highest: a\n");
    assert!(project.task("a")["description"].as_str().unwrap().ends_with("accepted when:\nNothing wilts."));
}

#[test]
fn before_init_the_checks_are_those_that_it_would_find() {
    let project = Project::new();
    project.write("package.json", r#"{"scripts": {"test": "true"}}"#).write("list.md", "- [ ] Dig\n");
    project.aos(&["apply", "list.md", "--dry-run"]).exits(0).says("`npm test` (default)");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved_or_named() {
    for (name, text) in SAMPLES {
        let read = |bytes: Vec<u8>| {
            let mut preview =
                project_with("plan", bytes).aos(&["apply", "plan", "--dry-run", "--json"]).exits(0).json();
            [preview["tasks"].take(), preview["import"]["format"].take()]
        };
        let windows = format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"));
        let clean = read(text.into());
        assert_eq!(read(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()), clean, "{name}");
        assert_eq!(read(windows.into()), clean, "{name}");
    }
}

#[test]
fn a_dangling_dependency_holds_its_task_and_a_cycle_is_refused() {
    let file = |status| {
        let tasks = format!(
            "{{\"id\": 1, \"dependencies\": [9]}},\n{{\"id\": 2, \"dependencies\": [3], \"status\": \"{status}\"}}"
        );
        format!("{{\"tasks\": [\n{tasks},\n{{\"id\": 3, \"dependencies\": [2]}}]}}")
    };
    let project = Project::new();
    project.write("t.json", file("pending")).aos(&["run", "t.json"]).exits(1).says("2 -> 3 -> 2").says("t.json:3:1");
    assert!(!project.has(".aos"));
    project
        .write("t.json", file("done"))
        .aos(&["apply", "t.json"])
        .exits(0)
        .says("file: 1 -> 9")
        .says("task: 2 -> 3 -> 2");
    assert_eq!(graph(&project), ["1 held", "2 done", "3 < 2"]);
}

#[test]
fn a_faulty_file_is_refused_with_its_line() {
    let project = Project::new();
    for (text, place, words) in [
        ("{\"tasks\": [\n{\"title\": \"x\"}]}", "f:2:1", "`id` is missing"),
        ("{\"tasks\": [{\"id\": 1},\n{\"id\": \"1\"}]}", "f:2:1", "already has the id"),
        ("{\"userStories\": [{\"id\": 1,\n\"passes\": \"no\"}]}", "f:2:11", "true or false"),
        ("{\"id\": \"a\", \"issue_type\": \"task\"}\n<<<<<<< HEAD\n", "f:2:1", "conflict markers"),
        (" \n", "f:1:1", "is empty"),
        ("{\"name\": \"a-package\"}", "f:1:1", "not from Taskmaster"),
        ("title = 'x\n[tasks.a]\ndescription = '''\n- [ ] step\n'''", "f:1:", "TOML"),
    ] {
        project.write("f", text).aos(&["apply", "f"]).exits(1).says(place).says(words);
    }
    assert!(!project.has(".aos"));
}

#[test]
fn terms_come_from_the_flags_then_from_the_last_time_then_from_the_config() {
    let project = sample("prd.json");
    project.configure(json!({"defaults": {"checks": "test -f ran", "max_usd": 7, "max_wall_clock": "2h"}}));
    project
        .aos(&["apply", "prd.json"])
        .exits(0)
        .says("$7.00 (default)")
        .says("2h (default)")
        .says("`test -f ran` (default)");
    project.aos(&["apply", "prd.json", "--max-usd", "30", "--check", "true"]).exits(0).says("$30.00 (--max-usd)");
    project.aos(&["apply", "prd.json"]).exits(0).says("`true` (--check)").says("has not changed");
    assert_eq!(project.goal()["budget"], json!({"max_usd": 30, "max_wall_clock_s": 7200}));
    project.run().exits(0);
    assert_eq!(["US-001", "US-002"].map(|id| project.task(id)["verified"].clone()), [false, true]);
    project.write_plan("[tasks.a]").aos(&["apply", "plan.toml", "--max-usd", "1"]).exits(1).says("has its own");
}

#[test]
fn no_text_from_the_file_is_run_or_steers_the_terminal() {
    let task = json!({"id": "$(touch x)", "title": "\u{1b}[2J`touch x`", "testStrategy": "touch x", "command": "touch x", "checks": ["touch x"]});
    let project = project_with("t.json", json!({"tasks": [task]}).to_string());
    project.aos(&["apply", "t.json", "--dry-run"]).exits(0).never_says("\u{1b}").says("command, checks");
    project.aos(&["run", "t.json"]).exits(0);
    assert_eq!(project.lines("ran"), ["$(touch x)"]);
    assert!(!project.has("x"));
}

#[test]
fn a_dry_run_shows_the_waves_of_what_is_left_and_changes_nothing() {
    let tasks = json!([
        {"id": 1, "status": "done"}, {"id": 2, "title": "Dig", "dependencies": [1]}, {"id": 3}, {"id": 4, "dependencies": [3]},
        {"id": 5, "status": "deferred"}, {"id": 6, "dependencies": [5]},
    ]);
    let project = Project::new();
    let before = project.write("t.json", json!({"tasks": tasks}).to_string()).files();
    project
        .aos(&["apply", "t.json", "--dry-run", "--write-back"])
        .exits(0)
        .says("wave 2")
        .says("Dig")
        .says("marks 5 as deferred");
    let preview = project.aos(&["apply", "t.json", "--dry-run", "--json"]).json();
    assert_eq!([&preview["waves"], &preview["held"]], [&json!([["2", "3"], ["4"]]), &json!(["5", "6"])]);
    assert_eq!(project.files(), before);
}

#[test]
fn the_plan_that_is_written_means_the_same_as_its_source() {
    for (name, text) in SAMPLES {
        let project = project_with(name, text.replace("in-progress", "deferred"));
        project.aos(&["apply", name, "--to-plan", "--check", "true"]).exits(0).says("Wrote plan.toml");
        assert!(project.events().is_empty());
        project.aos(&["apply", name, "--to-plan"]).exits(1).says("exists already");
        project.aos(&["apply", name, "--check", "true"]).exits(0);
        project.aos(&["apply", "plan.toml"]).exits(0).says("The plan has not changed.");
    }
}

#[test]
fn a_box_that_colour_codes_hide_is_named_with_that_cause() {
    let project = Project::new();
    for coloured in ["\x1b[32m- [ ] Two\x1b[0m", "- \x1b[32m[ ]\x1b[0m Two", "- [\x1b[32mx\x1b[0m] Two"] {
        project.write("some.md", format!("- [ ] One\n{coloured}\n")).write("all.md", coloured);
        project.aos(&["apply", "some.md", "--dry-run"]).exits(0).says("colour codes").says("line 2");
        project.aos(&["apply", "all.md", "--dry-run"]).exits(1).says("colour codes").says("line 1");
    }
}
