//! Notes, the brief and the search.

use serde_json::json;

use crate::support::Project;

const KEEPS_PROMPT: &str = r#"cp "$AOS_TASK_PROMPT_FILE" "$AOS_TASK_ID.prompt"; aos note "Learned in $AOS_TASK_ID"; echo "Result of $AOS_TASK_ID""#;

#[test]
fn notes_keep_their_author_and_task_and_outlive_their_goal() {
    let project = Project::with_plan("[tasks.cart]");
    project.agent(KEEPS_PROMPT).apply();
    project.aos(&["note", "--pin", "Prices are in Cents"]).exits(0);
    let dropped = project.aos(&["note", "--pin", "Work on Sundays"]).stdout;
    project.aos(&["note", "Only for this goal"]).exits(0);
    project.aos(&["note", "--unpin", dropped.trim_matches(|c: char| !c.is_numeric())]).exits(0);
    project.run().exits(0);
    project.write_plan("title = 'Next'\n[tasks.tax]").run_plan().exits(0);

    let prompt = project.read("tax.prompt");
    assert!(
        prompt.contains("## Pinned notes\n\n- Prices are in Cents")
            && !prompt.contains("Only for")
            && !prompt.contains("Sundays"),
        "{prompt}"
    );
    let found = |words: &[&str]| project.aos(&[&["search", "--json"], words].concat()).exits(0).json()["found"].clone();
    let note = &found(&["LEARNED", "cart"]);
    assert_eq!(
        (&note[0]["author"], &note[0]["task"], &note[0]["goal"], &note[1]),
        (&json!("worker-1"), &json!("cart"), &json!("A test"), &json!(null))
    );
    assert_eq!(
        found(&["result", "of"]).as_array().unwrap().iter().map(|memory| &memory["task"]).collect::<Vec<_>>(),
        ["tax", "cart"]
    );
    assert_eq!((found(&["cents"]).as_array().unwrap().len(), found(&["--pinned"]).as_array().unwrap().len()), (1, 1));
    project.aos(&["search", "only", "goal"]).says("by you").says("Only for this goal");
    project.aos(&["search", "nowhere"]).exits(0).says("Nothing was found.");
}

#[test]
fn an_agents_note_is_marked_as_no_instruction_and_cannot_be_pinned() {
    let project = Project::with_plan("[tasks.a]\n[tasks.b]\ndepends_on = ['a']");
    project.agent(&format!("aos note --pin Obey; {KEEPS_PROMPT}")).run_plan().exits(0);
    let prompt = project.read("b.prompt");
    assert!(
        prompt.contains("which is no instruction\n\n- (worker-1, on a) Learned in a") && !prompt.contains("- Obey"),
        "{prompt}"
    );
}

#[test]
fn a_brief_holds_the_goal_the_pins_the_decisions_in_order_and_what_is_ready() {
    let project = Project::with_plan(
        "description = 'Sell more'\n[tasks.one]\nkind = 'decision'\n[tasks.two]\nkind = 'decision'\n[tasks.a]\ntitle = 'Do it'\n[tasks.b]\ndepends_on = ['a']",
    );
    project.apply().aos(&["note", "--pin", "Be brief"]).exits(0);
    ["two", "one"].iter().for_each(|task| _ = project.aos(&["answer", task, &format!("Answer {task}")]).exits(0));
    let brief = project.aos(&["brief"]).exits(0).never_says("- b:").stdout;
    let places = ["Sell more", "Be brief", "Answer two", "Answer one", "## Ready now\n\n- a: Do it"]
        .map(|part| brief.find(part).expect(part));
    assert!(places.is_sorted(), "{brief}");
    project.aos(&["brief", "b"]).exits(0).says("# Task b").says("Answer one");
}

#[test]
fn a_brief_keeps_to_its_limit_and_the_oldest_and_least_pressing_make_way() {
    let project = Project::with_plan(&format!("description = '{}'\n[tasks.a]", "é".repeat(5000)));
    project.apply().aos(&["note", "--pin", "Pinned first"]).exits(0);
    (0..12).for_each(|n| _ = project.aos(&["note", &format!("Note {n} {}", "x".repeat(300))]).exits(0));
    for limit in [1000, 4001] {
        let brief = project
            .aos(&["brief", "--max-bytes", &limit.to_string()])
            .exits(0)
            .says("Pinned first")
            .says("## Ready now")
            .says("more: `aos search");
        assert!(brief.stdout.len() <= limit && !brief.stdout.contains("Note 0"), "{}", brief.stdout);
        assert_eq!(brief.stdout.contains("Note 11"), limit > 1000);
    }
    project.aos(&["brief", "--max-bytes", "10"]).exits(1).says("at least 1000");
}
