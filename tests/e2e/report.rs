//! `aos report`. GitHub's own Markdown parser reads its output in `.ci/suites/documents.sh`.

use serde_json::json;

use crate::support::Project;

const PLAN: &str = "
budget = { max_usd = 10 }
[tasks.cart]
title = 'Apply coupons'
checks = ['test -e second || false']
[tasks.docs]
[tasks.ship]
command = 'true'
approval = 'before'
depends_on = ['cart', 'docs']
[tasks.tell]
command = 'true'
depends_on = ['ship']";

const AGENT: &str = r#"case $AOS_TASK_ID$AOS_ATTEMPT in
cart1) ;;
cart2) touch second; aos progress --usd 1.25; printf '%s\n' noise '{"type": "result", "result": "Added them.\nI could not test euros."}' ;;
docs1) echo 'Wrote the page.' ;;
esac"#;

#[test]
fn it_tells_the_outcome_evidence_cost_retries_caveats_and_what_is_left() {
    let project = Project::with_plan(PLAN);
    project.agent(AGENT).run_plan().exits(3);
    let report = project.aos(&["report"]).exits(0).stdout;
    for expected in [
        "# A test\n\n**Blocked.** 2 of 4 tasks done, 1 of them unverified. Budget: at least \\$1.25 of \\$10.00",
        "## Needs you\n\n- ◆ ship needs your approval to start → `aos approve ship`\n",
        "| `cart` Apply coupons | ✓ verified | ✓ `test -e second \\|\\| false` | 2 | ",
        " | at least \\$1.25 |\n| `docs` | ≈ unverified | nothing checked it | 1 | ",
        " | cost unknown |\n| `ship` | ◆ needs approval |  | 0 |  |  |\n",
        "- `cart`, attempt 1: the check `test -e second || false` exited with 1\n",
        "- `cart`: I could not test euros.\n",
        "- `tell` waits for ship\n",
        "`cart`\n```\nAdded them.\nI could not test euros.\n```\n\n`docs`\n```\nWrote the page.\n```\n",
    ] {
        assert!(report.contains(expected), "expected {expected:?} in:\n{report}");
    }
    let cart = project.aos(&["report", "--json"]).exits(0).json()["tasks"][0].take();
    assert_eq!((&cart["spend"], &cart["unpriced_jobs"]), (&json!({"usd": 1.25}), &json!(1)));

    project.aos(&["approve", "ship", "--yes"]).exits(0);
    project.run().exits(0);
    project
        .aos(&["report"])
        .says("**Achieved.** 4 of 4")
        .says("- ✓ Met: ")
        .never_says("What is left")
        .never_says("Needs you");
}

#[test]
fn hostile_words_stay_text() {
    let project = Project::with_plan("[tasks.a]\ntitle = \"<img src=x> | [x](y) @all fixes #1\\n# no\"");
    project.agent(r"printf '```\n# out\033[2J\n'").run_plan().exits(0);
    let report = project.aos(&["report"]).exits(0).never_says("\x1b").says("````\n```\n# out");
    report.says(r"`a` \<img src=x\> \| \[x\](y) @&#8203;all fixes \#&#8203;1 \#&#8203; no |");
}

#[test]
fn a_large_plan_is_cut_short_with_what_matters_first() {
    let waiting: String = (0..60).map(|n| format!("[tasks.t{n}]\ndepends_on = ['bad']\n")).collect();
    let project = Project::with_plan(&format!("{waiting}[tasks.bad]\ncommand = 'false'"));
    project.run_plan().exits(3);
    project.aos(&["report"]).says("--: |\n| `bad` | ✗ failed | ✗ `false` | 3 |").says("And 21 more").never_says("t59");
    project.aos(&["report", "--all"]).says("| `t59` |").never_says("more, which");
}

#[test]
fn in_a_root_that_has_never_run_the_first_task_waits_for_a_heartbeat() {
    let project = Project::new();
    project.write("state/tasks.json", r#"[{"id": "first", "title": "First", "command": "true"}]"#);
    project.leaves_its_root_broken_on_purpose();
    project.write(
        "state/goal.json",
        r#"{"id": "g", "title": "G", "success_criteria": [{"id": "c", "text": "Done"}], "budget": {"max_ticks": 9}}"#,
    );
    project.aos(&["report"]).exits(0).says("- `first` waits for a heartbeat\n");
}
