//! Commands that take several tasks, and the checks and diffs of tasks that are added by hand.

use serde_json::json;

use crate::support::Project;

#[test]
fn retry_takes_all_of_the_named_tasks_or_none() {
    let failing = |id| format!("[tasks.{id}]\ncommand = 'test -e fixed'\nmax_attempts = 1\n");
    let project = Project::with_plan(&(["a", "b", "c", "d"].map(failing).concat() + "[tasks.ok]\ncommand = 'true'"));
    project.run_plan().exits(3);
    project.aos(&["retry", "a", "nope", "ok"]).exits(1).says("no task \"nope\"").says("ok is done");
    assert!(project.events_of("task_retried").is_empty());

    project.write("fixed", "").aos(&["retry", "a", "b", "a"]).exits(0).says("a, b will run again");
    project.aos(&["cancel", "d"]).exits(0);
    project.aos(&["retry", "--all"]).exits(0).says("c will run again");
    project.aos(&["retry", "--all"]).exits(0).says("No task has failed");
    project.run().exits(0);
    assert_eq!(project.summary(), "a: done, b: done, c: done, d: cancelled, ok: done");
}

#[test]
fn cancel_takes_all_of_the_named_tasks_or_none_and_one_successor_retries_them() {
    let gated = |id| format!("[tasks.{id}]\ncommand = 'true'\napproval = 'before'\n");
    let project = Project::with_plan(&(["a", "b"].map(gated).concat() + "[tasks.ok]\ncommand = 'true'"));
    project.run_plan().exits(3);
    project.aos(&["cancel", "a", "ok"]).exits(1).says("ok is already done");
    assert_eq!(project.summary(), "a: ready, b: ready, ok: done");

    project.aos(&["cancel", "a", "b", "b"]).exits(0).says("cancelling them ends the goal").says("a, b are cancelled");
    project.await_goal("achieved").aos(&["retry", "a", "b"]).exits(0).says("a new one goes on");
    assert_eq!(project.summary(), "a: ready, b: ready, ok: done");
    assert_eq!(std::fs::read_dir(project.root().join("archive")).unwrap().count(), 2, "one goal and .gitignore");
}

#[test]
fn approve_covers_several_tasks_under_one_hash_though_the_first_moves_the_tip() {
    let reviewed = |id| format!("[tasks.{id}]\ndescription = 'touch {id}'\nchecks = ['true']\napproval = 'after'\n");
    let deploy = "[tasks.deploy]\ncommand = 'true'\napproval = 'before'";
    let project = Project::in_worktrees(&(["a", "b"].map(reviewed).concat() + deploy), &[]);
    project.run_plan().exits(3);
    project.aos(&["approve", "a", "nope", "--yes"]).exits(1).says("no task \"nope\"");
    let hash_of =
        |tasks: &[&str]| project.aos(&[&["approve", "--dry-run", "--json"], tasks].concat()).json()["hash"].clone();
    let (of_one, of_all) = (hash_of(&["a"]), hash_of(&["a", "b", "deploy"]));
    project.aos(&["approve", "a", "b", "deploy", "--hash", of_one.as_str().unwrap()]).exits(1).says("has changed");
    assert!(project.events_of("approved").is_empty());

    let approved = project.aos(&["approve", "a", "b", "deploy", "--hash", of_all.as_str().unwrap()]).exits(0);
    approved.says("Accept the work of b").says("deploy may start");
    project.run().exits(0);
    assert_eq!(project.summary(), "a: done, b: done, deploy: done");
}

#[test]
fn an_added_task_for_an_agent_takes_the_default_checks() {
    let project = Project::with_plan("[tasks.first]");
    project.configure(json!({"defaults": {"checks": ["make test"]}})).apply();
    for (id, flags, checks) in [
        ("usual", &[][..], json!(["make test"])),
        ("own", &["--check", "lint"], json!(["lint"])),
        ("none", &["--no-checks"], json!(null)),
        ("command", &["--command", "true"], json!(null)),
    ] {
        project.aos(&[&["add", id], flags].concat()).exits(0);
        assert_eq!(project.events_of("task_created").pop().unwrap()["data"]["task"]["checks"], checks, "{id}");
    }
    project.write_plan("[defaults]\nchecks = ['planned']\n[tasks.first]").apply().aos(&["add", "later"]).exits(0);
    assert_eq!(
        json!([project.task("later")["checks"], project.task("later")["guards"]]),
        json!([["planned"], ["planned"]])
    );
}

#[test]
fn diff_stat_lists_the_files_of_the_branch_or_of_one_task() {
    let plan = r#"
        [tasks.text]
        description = "seq 3 >'a b.txt'; echo 'new ' >old"
        [tasks.binary]
        description = "head -c 9 /dev/zero >zeros"
        [tasks.nothing]
        command = "true""#;
    let project = Project::in_worktrees(plan, &[("old", "old\n")]);
    project.run_plan().exits(0);
    let all = project.aos(&["diff", "--stat"]).exits(0).says("a b.txt").says("zeros");
    all.says("3 files changed, 4 insertions(+), 1 deletion(-)").never_says("@@");
    project.aos(&["diff", "text", "--stat"]).exits(0).says("2 files changed").never_says("zeros");
    project.aos(&["diff", "nothing", "--stat"]).exits(0).says("No changes.");
}
