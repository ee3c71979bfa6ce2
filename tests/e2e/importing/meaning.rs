//! No text of an imported plan is dropped, and only what it requires runs.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{graph, issues, project_with};
use crate::support::Project;

fn applied(text: &str) -> Project {
    let project = project_with("plan.md", text);
    project.aos(&["apply", "plan.md", "--write-back"]).exits(0).never_says("sees no checkbox");
    project
}

fn acceptance(project: &Project, id: &str) -> Value {
    project.task(id)["acceptance"].clone()
}

#[test]
fn text_that_follows_a_box_without_indentation_is_in_that_tasks_brief() {
    let project = applied(
        "- [ ] Dig\n\nGo two feet down:\n\n```sh\ndig --depth 2\n```\n\n---\n\n**North bed**\n- [ ] Sow\n\nThinly.\n",
    );
    assert_eq!(project.task("dig")["description"], "Go two feet down:\n\n```sh\ndig --depth 2\n```");
    assert_eq!(project.task("sow")["description"], "Thinly.\n\nListed under: **North bed**");
}

#[test]
fn a_sentence_about_one_task_does_not_label_the_next() {
    for sentence in
        ["Wear gloves (optional)", "Optional: wear gloves", "**Acceptance**: it is deep", "It waits (deferred)"]
    {
        let project = applied(&format!("- [ ] Dig\n\n{sentence}\n\n- [ ] Sow\n"));
        assert_eq!(graph(&project), ["dig", "sow < dig"]);
        assert_eq!(project.task("dig")["description"], sentence);
    }
}

#[test]
fn a_sections_long_text_reaches_each_of_its_agents() {
    let project = applied(&format!("## Beds\n{}The last word.\n- [ ] Dig\n- [ ] Sow\n", "Clay. ".repeat(1000)));
    project.run().exits(0);
    assert!(["prompt-dig", "prompt-sow"].iter().all(|name| project.read(name).contains("The last word.")));
}

#[test]
fn criteria_are_the_acceptance_of_the_task_before_them() {
    let project = applied(
        "- [ ] Dig\nAcceptance criteria:\n- [ ] It is deep\n- [x] It is wide\n\n- [ ] Sow\n  - Done when:\n    - [ ] Rows are straight\n\
         - [ ] Water\n## Optional\n- [ ] Paint\n## Success Criteria\n- [ ] It all grows\n",
    );
    assert_eq!(graph(&project), ["dig", "sow < dig", "water < sow", "paint held < water"]);
    let expected = [json!(["It is deep", "It is wide"]), json!(["Rows are straight"]), json!(["It all grows"])];
    assert_eq!(["dig", "sow", "water"].map(|id| acceptance(&project, id)), expected);
    assert!(project.goal()["description"].as_str().unwrap().contains("It all grows"));
}

#[test]
fn a_section_with_only_criteria_is_a_task_and_is_ticked_by_them() {
    let file = "# Garden\n## Dig\nGo down.\n### Acceptance criteria\n- [x] Deep\n## Sow\nThinly.\n\n**Acceptance criteria**\n- [x] Straight\n- [ ] Even\n";
    let project = applied(file);
    assert_eq!(graph(&project), ["dig done", "sow < dig"]);
    assert_eq!(
        (acceptance(&project, "sow"), &project.task("sow")["description"]),
        (json!(["Straight", "Even"]), &json!("Thinly."))
    );
    project.run().exits(0);
    assert_eq!(project.read("plan.md"), file.replace("[ ]", "[x]"));
}

#[test]
fn criteria_beside_a_list_of_tasks_add_no_task() {
    let project =
        applied("## Requirements\n### Acceptance criteria\n- [ ] It grows\n## Tasks\n- [ ] T001 Dig\n- [ ] T002 Sow\n");
    assert_eq!(
        (graph(&project), acceptance(&project, "T002")),
        (vec!["T001".into(), "T002 < T001".into()], json!(["It grows"]))
    );

    let project = applied(
        "## Phases\n- [ ] **Phase 1: Dig**\n- [ ] **Phase 2: Sow**\n## Details\n### Phase 1: Dig\n**Goal**: A hole\n**Success Criteria** (what must be TRUE):\n- [ ] Deep\n",
    );
    assert_eq!((graph(&project).len(), acceptance(&project, "phase-1-dig")), (2, json!(["Deep"])));
}

#[test]
fn a_backlog_md_file_is_one_task() {
    let file = "---\nid: task-7\ntitle: 'Water: the beds'\nstatus: To Do\n---\n\n## Description\n\nUse the hose.\n\n## Acceptance Criteria\n\
        <!-- AC:BEGIN -->\n- [ ] #1 The soil is wet\n<!-- AC:END -->\n\n## Definition of Done\n- [ ] #1 The tap is off\n\n## Plan\n- [x] Find the hose\n";
    let project = applied(file);
    assert_eq!(acceptance(&project, "water-the-beds"), json!(["The soil is wet", "The tap is off"]));
    project.run().exits(0);
    assert_eq!(project.lines("ran"), ["water-the-beds"]);
    assert!(["Use the hose.", "Find the hose"].iter().all(|text| project.read("prompt-water-the-beds").contains(text)));
    assert_eq!(project.read("plan.md"), file.replace("[ ]", "[x]").replace("To Do", "Done"));
    assert_eq!(graph(&applied(&file.replace("To Do", "Done"))), ["water-the-beds done"]);
}

#[test]
fn a_gsd_plan_is_one_task() {
    let project = applied(
        "---\nphase: 1\n---\n\n<objective>\nWater the beds\n</objective>\n\n<tasks>\n<task type=\"auto\">\n  <action>Use the hose.</action>\n</task>\n</tasks>\n\n\
         <verification>\n- [ ] The tap is off\n</verification>\n\n<success_criteria>\n- [ ] The soil is wet\n</success_criteria>\n",
    );
    assert_eq!(graph(&project), ["water-the-beds"]);
    assert_eq!(acceptance(&project, "water-the-beds"), json!(["The tap is off", "The soil is wet"]));
    assert!(project.task("water-the-beds")["description"].as_str().unwrap().contains("Use the hose."));
}

#[test]
fn optional_work_is_held_and_the_rest_goes_on() {
    let file = "- [ ] 1. Dig\n  - [ ] 1.1 Mark it out\n  - [ ]* 1.2 Sieve\n    - Finely\n- [ ]* 2. Rake\n- [ ] Mulch (optional)\n\
        ## Optional\n### Shed\n- [ ] Paint\n## Out of scope\n- [ ] Pond\n## Last\n- [ ] Sow\n";
    let project = applied(file);
    project.run().exits(3).says("marks 1-2-sieve as optional");
    assert_eq!(project.lines("ran"), ["1-dig", "sow"]);
    let prompt = project.read("prompt-1-dig");
    assert!(prompt.contains("Mark it out") && !prompt.contains("Sieve") && !prompt.contains("Finely"), "{prompt}");
    project.aos(&["release", "--held"]).exits(0);
    project.run().exits(0);
    assert_eq!(project.lines("ran").len(), 7);
    assert_eq!(project.read("plan.md"), file.replace("[ ]", "[x]").replace("[x] 1.1", "[ ] 1.1"));
}

#[test]
fn optional_work_in_a_json_plan_is_held_and_its_parent_does_not_wait() {
    let parts = json!([{"id": 1, "title": "Dig"}, {"id": 2, "title": "(Optional) Sieve"}]);
    let stories = json!([{"id": "a", "priority": 1, "optional": true}, {"id": "b", "priority": 2}]);
    let child = ("b", json!({"title": "Optional: sieve"}), &[("parent-child", "a")][..]);
    for (file, expected) in [
        (json!({"tasks": [{"id": 1, "subtasks": parts}]}).to_string(), &["1.1", "1.2 held", "1 < 1.1"][..]),
        (json!({"userStories": stories}).to_string(), &["a held", "b"]),
        (issues(&[("a", json!({}), &[]), child]), &["a", "b held"]),
    ] {
        let project = project_with("plan.json", file);
        project.aos(&["apply", "plan.json"]).exits(0).says("Held as optional");
        assert_eq!(graph(&project), expected);
    }
}

#[test]
fn any_kind_of_space_reads_as_a_plain_one() {
    let file = "# Garden\n## Beds\n- [x] Dig\n    - [x] Deep\n1. [ ] Sow\n## Optional\n- [ ] Paint\n";
    let read = |project: &Project| {
        (project.goal()["title"].clone(), graph(project), project.task("dig")["description"].clone())
    };
    let plain = read(&applied(file));
    for space in ["\u{a0}", "\u{202f}", "\u{3000}"] {
        let project = applied(&file.replace(' ', space));
        assert_eq!(read(&project), plain);
        project.run().exits(3);
        assert_eq!(project.read("plan.md"), file.replace("[ ] Sow", "[x] Sow").replace(' ', space));
    }
}

#[test]
fn tasks_in_a_table_are_named_as_the_cause() {
    let cause = "a table's rows are not read as tasks";
    for table in [
        "| Done | What |\n| - | - |\n| [ ] | Dig |\n",
        "| ID | What |\n| - | - |\n| T001 | Dig |\n",
        "| # | Task |\n| - | - |\n| 1 | Dig |\n",
    ] {
        let project = project_with("plan.md", table);
        project.aos(&["apply", "plan.md"]).exits(1).says(cause).never_says("sees no checkbox");
        project.write("plan.md", format!("{table}\n- [ ] Sow\n")).aos(&["apply", "plan.md"]).exits(0).says(cause);
    }
}

#[test]
fn a_beads_export_that_is_older_than_its_database_is_pointed_out() {
    let (export, stale) = (".beads/issues.jsonl", "older than the database");
    for database in [".beads/beads.db", ".beads/embeddeddolt/garden/.dolt/noms/manifest"] {
        let project = project_with(database, "data");
        project.write(export, issues(&[("a", json!({}), &[])]));
        project.aos(&["apply", export, "--dry-run"]).exits(0).never_says(stale);
        File::open(project.path(export)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
        project.aos(&["run", export]).exits(0).says(stale).says("bd export -o .beads/issues.jsonl");
    }
}

#[test]
fn a_list_that_is_nested_too_deep_is_refused() {
    let nested =
        |depth| (0..depth).map(|level| format!("{}- [ ] Step {level}\n", "  ".repeat(level))).collect::<String>();
    let project = project_with("plan.md", nested(2000));
    project.aos(&["apply", "plan.md"]).exits(1).says("nested more than 64 levels deep").says("plan.md:65:");
    project
        .write("plan.md", format!("{}[ ] Dig", "- ".repeat(100_000)))
        .aos(&["apply", "plan.md"])
        .exits(1)
        .says("64 levels");
    project.write("plan.md", nested(64)).aos(&["apply", "plan.md"]).exits(0);
}

#[test]
fn a_short_file_cannot_ask_for_endless_briefs() {
    let parts: Vec<Value> = (0..3000).map(|id| json!({"id": id})).collect();
    let tasks = json!({"tasks": [{"id": 1, "details": "x".repeat(900_000), "subtasks": parts}]}).to_string();
    for file in [tasks, format!("## {}\n{}", "x".repeat(900_000), "- [ ] Dig\n".repeat(3000))] {
        project_with("plan", file).aos(&["apply", "plan"]).exits(1).says("more than 256 MiB");
    }
}
