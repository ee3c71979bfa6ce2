//! Agents ask, plans contain decisions, and a person answers.

use serde_json::json;

use crate::support::Project;

const ASKS: &str = r#"cp "$AOS_TASK_PROMPT_FILE" "$AOS_TASK_ID.prompt"
    [ $AOS_TASK_ID != a ] || grep -q 'person answered' a.prompt || aos ask 'Do coupons stack?' --recommended 'No'"#;

#[test]
fn a_question_parks_its_task_at_no_attempt_and_the_answer_reaches_it_and_its_dependents() {
    let project = Project::with_plan(
        "[tasks.a]\nmax_attempts = 1\npriority = 1\n[tasks.other]\n[tasks.after]\ndepends_on = ['a']",
    );
    project.agent(ASKS).configure(json!({"max_parallel": 1}));
    project.run_plan().exits(3).says("a asks: Do coupons stack? (recommended: No)").says("aos answer a");
    assert_eq!(
        (project.summary(), &project.task("a")["attempts"]),
        ("a: pending, other: done, after: pending".into(), &json!(0))
    );

    project.aos(&["answer", "a", "Two at most"]).exits(0);
    project.aos(&["answer", "a", "Three"]).exits(1).says("a has no open question");
    project.run().exits(0);
    for prompt in ["a.prompt", "after.prompt"] {
        assert!(
            project.read(prompt).contains("a asked: Do coupons stack?\n  The person answered: Two at most"),
            "{prompt}"
        );
    }
    project.aos(&["show", "a"]).says("Two at most");
}

#[test]
fn an_agent_that_asks_and_stays_is_ended_and_one_that_asks_and_fails_is_not_charged() {
    let project = Project::with_plan(
        "[defaults]\nmax_attempts = 1\n[tasks.stays]\ncommand = 'aos ask A --recommended a; sleep 600'\n[tasks.fails]\ncommand = 'aos ask B --recommended b; false'",
    );
    project.run_plan().exits(3);
    assert_eq!(
        (project.summary(), project.events_of("task_failed").len()),
        ("stays: pending, fails: pending".into(), 0)
    );
}

#[test]
fn decisions_are_asked_together_once_their_dependencies_are_done() {
    let plan = r#"
        [defaults]
        checks = ["true"]
        [tasks.store]
        kind = "decision"
        title = "Which store?"
        recommended = "SQLite"
        [tasks.name]
        kind = "decision"
        title = "What is it called?"
        [tasks.build]
        depends_on = ["store"]
        [tasks.launch]
        kind = "decision"
        title = "Launch?"
        recommended = "Yes"
        depends_on = ["build"]"#;
    let project = Project::with_plan(plan);
    project.agent(ASKS).run_plan().exits(3).says("store asks: Which store?").says("name asks");
    assert!(project.starts().is_empty());
    assert_eq!(
        project.aos(&["status", "--json"]).json()["overview"]["questions"][0],
        json!({"task": "store", "text": "Which store?", "recommended": "SQLite"})
    );
    project.aos(&["answer"]).exits(3).says("Which store?").says("aos answer name 'ANSWER'").never_says("Launch?");
    project.aos(&["answer", "launch", "Now"]).exits(1);
    project.aos(&["answer", "name", "--recommended"]).exits(1).says("recommends no answer");
    project.aos(&["answer", "name", " "]).exits(1);
    project.aos(&["claim", "name"]).exits(1);
    project.aos(&["answer", "--recommended"]).exits(3).says("Answered store.");

    project.run().exits(3).says("launch asks");
    assert!(project.read("build.prompt").contains("Which store?\n  The person answered: SQLite"));
    project.aos(&["answer", "name", "Shop"]).exits(0);
    project.aos(&["answer", "launch", "--recommended"]).exits(0);
    assert_eq!((&project.goal()["status"], &project.task("name")["result"]), (&json!("achieved"), &json!("Shop")));
    project.aos(&["report"]).says("answered: SQLite");
}

#[test]
fn at_a_terminal_each_question_is_put_in_turn() {
    let project =
        Project::with_plan("[defaults]\nkind = 'decision'\nrecommended = 'Usual'\n[tasks.a]\n[tasks.b]\n[tasks.c]");
    project
        .apply()
        .start_on_terminal(&["answer"])
        .await_text("a asks")
        .press("y\n")
        .await_text("b asks")
        .press("\n")
        .await_text("c asks")
        .press("My own\n")
        .exits(3);
    assert_eq!(
        [project.task("a"), project.task("b"), project.task("c")].map(|task| task["result"].clone()),
        [json!("Usual"), json!(null), json!("My own")]
    );
}

#[test]
fn an_agent_cannot_answer_and_a_check_cannot_ask() {
    let project = Project::with_plan(
        "[tasks.d]\nkind = 'decision'\n[tasks.a]\ncommand = '! aos answer d Yes'\nchecks = ['! aos ask Q --recommended R']",
    );
    project.run_plan().exits(3);
    assert_eq!(project.summary(), "d: pending, a: done");
    project.aos(&["ask", "Q", "--recommended", "R"]).exits(1).says("only inside a job or with a claim");
    project
        .write_plan("[tasks.d]\nkind = 'decision'\ncommand = 'true'")
        .aos(&["apply", "plan.toml"])
        .exits(1)
        .says("a decision is only answered");
}
