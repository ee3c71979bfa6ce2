//! `aos graph`. Graphviz and Mermaid themselves read its output in `.ci/suites/documents.sh`.

use serde_json::json;

use crate::support::Project;

const PLAN: &str = "
[tasks.fetch]
command = 'true'
[tasks.write]
title = 'Write it up'
depends_on = ['fetch']
[tasks.ship]
command = 'true'
approval = 'before'
depends_on = ['fetch', 'write']
[tasks.tell]
command = 'true'
depends_on = ['ship']";

fn at_the_gate() -> Project {
    let project = Project::with_plan(PLAN);
    project.agent("true").run_plan().exits(3);
    project
}

#[test]
fn both_formats_draw_each_task_and_a_legend_of_only_what_is_used() {
    let project = at_the_gate();
    let mermaid = project.aos(&["graph"]).exits(0).says("n1(\"≈ write<br>Write it up\"):::Unverified");
    let mermaid = mermaid.says("n2[[\"◆ ship\"]]").says("  n0 --> n1\n  n0 --> n2\n  n1 --> n2\n  n2 --> n3\n");
    let dot =
        project.aos(&["graph", "--format", "dot"]).exits(0).says("[label=\"≈ write\\nWrite it up\"").says("n2 -> n3;");
    for drawn in [mermaid, dot] {
        drawn.says("◆ needs approval").says("approval gate").never_says("failed").never_says("running");
    }
}

#[test]
fn folding_keeps_the_edges_out_and_does_not_hide_unverified_work() {
    let project = at_the_gate();
    let folded = project.aos(&["graph", "--fold", "--json"]).exits(0).json();
    let done = json!({"task": null, "title": "2 tasks done, 1 unverified", "mark": "unverified", "gated": false});
    assert_eq!((&folded["nodes"][0], &folded["edges"]), (&done, &json!([[0, 1], [1, 2]])));
    project.aos(&["graph", "--fold"]).exits(0).never_says("✓");
}

#[test]
fn hostile_titles_stay_inside_their_labels() {
    let project = Project::with_plan(
        r#"[tasks.end]
title = "\"]; x->y\n<b>&lt;\\N\u001b[2J direction TB""#,
    );
    project.apply().aos(&["graph", "--format", "dot"]).says(r#"\"]; x->y <b>&amp;lt;\\N\\u{1b}[2J direction TB","#);
    project.aos(&["graph"]).says("<br>#34;#93;#59; x-#62;y #60;b#62;#38;lt#59;#92;N").says("direction#32;TB\")");
}

#[test]
fn a_graph_past_the_limits_of_mermaid_comes_with_a_warning() {
    let task = |n: usize| format!("[tasks.t{n}]\ndepends_on = ['t{}']\n", n - 1);
    let project = Project::with_plan(&format!("[tasks.t0]\n{}", (1..=501).map(task).collect::<String>()));
    project.apply().aos(&["graph"]).exits(0).says("n500 --> n501").says("more than Mermaid draws");
    project.aos(&["graph", "--format", "dot"]).exits(0).never_says("warning");
}
