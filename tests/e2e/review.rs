//! A second agent tries to break work whose checks have passed.

use serde_json::{Value, json};

use crate::support::Project;

const WORKER: &str = r#"cp "$AOS_TASK_PROMPT_FILE" "$HOME/worker.$AOS_ATTEMPT"; echo "try $AOS_ATTEMPT" >work.txt"#;
const APPROVE: &str = r#"echo '{"verdict": "approve", "findings": []}'"#;
const REJECT: &str = r#"echo '{"verdict": "reject", "findings": [{"severity": "major", "place": "work.txt:1", "problem": "Off by one", "reproduce": "Pass 0"}]}'"#;

fn reviewed(task: &str, reviewers: &[&str]) -> Project {
    let project = Project::with_plan(&format!("budget = {{ max_usd = 9 }}\n[tasks.a]\ntitle = 'Count right'\n{task}"));
    let review: Vec<Value> = reviewers.iter().map(|command| json!({"command": command})).collect();
    project.write("theirs.txt", "one").init_git().agent(WORKER).configure(json!({"review": review}));
    project
}

fn told(project: &Project, name: &str) -> String {
    std::fs::read_to_string(project.home().join(name)).unwrap()
}

#[test]
fn a_reviewer_sees_the_brief_the_changes_and_the_evidence_and_its_findings_go_back_whole() {
    let reviewer = format!(
        r#"cp "$AOS_TASK_PROMPT_FILE" "$HOME/reviewer"; aos progress --usd 0.5; if [ $AOS_ATTEMPT = 1 ]; then {REJECT}; else {APPROVE}; fi; echo noise >&2"#
    );
    let project = reviewed("checks = ['test -s work.txt']", &[&reviewer]);
    project.write("theirs.txt", "the person's own change");
    let objects = project.git(&["count-objects"]);
    project.run_plan().exits(0).says("the reviewer rejected the work with 1 finding: Off by one");

    let shown = told(&project, "reviewer");
    assert!(
        ["Count right", "+try 2", "`test -s work.txt` exited with 0"].iter().all(|part| shown.contains(part)),
        "{shown}"
    );
    assert!(!shown.contains("the person's own") && !shown.contains("try 1"), "{shown}");
    assert!(told(&project, "worker.2").contains("major, at work.txt:1: Off by one\nTo reproduce: Pass 0"));
    assert_eq!(
        (project.failures_of("a"), &project.goal()["budget"]["spent_usd"]),
        (vec!["review".into()], &json!(1.0))
    );
    assert_eq!((project.git(&["count-objects"]), project.git(&["diff", "--cached"])), (objects, String::new()));
    project.aos(&["show", "a"]).says("To reproduce: Pass 0").says("approved the work");
}

#[test]
fn words_that_are_no_verdict_do_not_approve_and_reach_the_next_attempt() {
    for (reviewer, words) in [
        ("echo 'I cannot APPROVE this: REJECT'".into(), "I cannot APPROVE this: REJECT"),
        ("true".into(), "gave no verdict"),
        (r#"cat "$AOS_TASK_PROMPT_FILE""#.into(), "gave no verdict"),
        (format!("{APPROVE}; exit 1"), "the reviewer exited with 1"),
    ] {
        let project = reviewed("max_attempts = 2", &[&reviewer]);
        project.run_plan().exits(3);
        assert_eq!(project.summary(), "a: needs_review");
        assert!(told(&project, "worker.2").contains(words), "{reviewer}");
    }
}

#[test]
fn after_three_rounds_a_person_decides_with_the_findings() {
    let project = reviewed("max_attempts = 9\nchecks = ['true']", &[REJECT]);
    project.run_plan().exits(3).says("needs your decision after 3 rounds of review");
    assert_eq!(project.starts().len(), 3);
    project.aos(&["approve", "a", "--yes"]).exits(0).says("To reproduce: Pass 0");
    assert_eq!(project.goal()["status"], "achieved");
}

#[test]
fn work_that_a_reviewer_changed_is_checked_again() {
    let project = reviewed("max_attempts = 1\nchecks = ['test -s work.txt']", &[&format!("rm work.txt; {APPROVE}")]);
    project.run_plan().exits(3);
    assert_eq!(project.failures_of("a"), ["check"]);
}

#[test]
fn work_waits_for_a_held_reviewer_without_holding_a_slot_or_running_again() {
    let project = reviewed("[tasks.b]\ncommand = 'true'", &[]);
    project.configure(json!({"review": "claude", "max_parallel": 1})).run_plan().exits(3).says("claude cannot run");
    assert_eq!(project.summary(), "a: running, b: done");
    let verdict = json!({"verdict": "approve", "findings": []}).to_string();
    project.fake("claude", &format!("begin; finish 0.1 '\"result\":{}'", json!(verdict))).aos(&["resume"]).exits(0);
    project.run().exits(0);
    assert_eq!(project.starts(), ["a", "b"]);
}
