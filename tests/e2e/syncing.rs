//! A base that moves, `aos sync`, and a person's own commits on the goal's branch.

use serde_json::{Value, json};

use crate::support::{Project, wait_until};

/// The task `a` changes `shared`, and the goal then waits at a gate.
const WAITS: &str = "checks = ['test ! -e broken']\n[tasks.a]\ncommand = 'echo goal >shared'
    [tasks.gate]\ncommand = 'true'\napproval = 'before'\ndepends_on = ['a']";

fn waiting_goal() -> Project {
    let project =
        Project::in_worktrees(WAITS, &[("shared", "start\n"), ("test_old.py", "def test_old():\n    assert 1\n")]);
    project.agent(r#"cp "$AOS_TASK_PROMPT_FILE" "$HOME/prompt"; . "$HOME/agent""#).run_plan().exits(3);
    project
}

fn set_agent(project: &Project, script: &str) {
    std::fs::write(project.home().join("agent"), script).unwrap();
}

fn base_status(project: &Project) -> Value {
    project.aos(&["status", "--json"]).json()["overview"]["branch"]["base_status"].clone()
}

fn parents(project: &Project) -> Vec<String> {
    project.git(&["rev-parse", &format!("{}^@", project.branch())]).lines().map(String::from).collect()
}

#[test]
fn status_says_how_far_the_base_has_moved_and_whether_the_branch_still_merges() {
    let project = waiting_goal();
    project.aos(&["status"]).says("main has no new commits · merges cleanly").never_says("aos sync");
    project
        .write("one", "")
        .commit_all()
        .write("two", "")
        .commit_all()
        .git(&["switch", "--quiet", "--create", "other"]);
    let objects = project.git(&["count-objects"]);
    project.aos(&["status"]).says("main has 2 new commits · merges cleanly · bring it in with aos sync");
    assert_eq!(project.git(&["count-objects"]), objects);

    project.git(&["switch", "--quiet", "main"]);
    project
        .write("shared", "main\n")
        .commit_all()
        .aos(&["status"])
        .says("main has 3 new commits · conflicts in shared");
    let status = base_status(&project);
    assert_eq!((&status["new_commits"], &status["conflicts"]), (&json!(3), &json!(["shared"])));

    project
        .write("shared", "goal\n")
        .commit_all()
        .aos(&["status"])
        .says("main has all of this work")
        .never_says("aos sync");
}

#[test]
fn a_head_that_is_behind_its_upstream_is_pointed_out_and_synced_with_that() {
    let project = Project::in_worktrees(WAITS, &[]);
    project.write("theirs", "").commit_all().git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    project.git(&["reset", "--quiet", "--hard", "HEAD~"]);
    project.git(&["remote", "add", "origin", "../nowhere"]);
    project.git(&["branch", "--quiet", "--set-upstream-to=origin/main"]);
    project.run_plan().exits(3).says("main was 1 commit behind origin/main at the start");
    project.aos(&["status"]).says("origin/main has 1 new commit · merges cleanly");
    project.aos(&["sync"]).exits(0).says("1 new commit of origin/main");
    project.run().exits(3);
    assert_eq!(parents(&project)[1], project.commit_of("origin/main"));
}

#[test]
fn the_base_branch_is_the_one_that_was_named() {
    let project = Project::in_worktrees(WAITS, &[]);
    project.git(&["branch", "release"]);
    project.aos(&["run", "plan.toml", "--base", "release", "--exit-when", "idle"]).exits(3);
    assert_eq!(base_status(project.write("later", "").commit_all())["branch"], "release");
    project.aos(&["sync"]).exits(0).says("has all of release already");
    project.git(&["branch", "--delete", "release"]);
    assert_eq!(base_status(&project), Value::Null);
    project.aos(&["sync"]).exits(1).says("is gone").says("aos sync origin/main");
    project.aos(&["sync", "--", "--all"]).exits(1).says("git knows no commit");
    project.aos(&["sync", "main"]).exits(0);
    project.aos(&["sync", "main"]).exits(1).says("has yet to finish an earlier sync");
}

#[test]
fn a_clean_sync_is_a_checked_merge_commit_that_needs_no_agent_and_no_review() {
    let project = waiting_goal();
    project.configure(json!({"review": {"command": "false"}}));
    let tip = project.commit_of(&project.branch());
    project.git(&["rm", "--quiet", "test_old.py"]);
    project
        .write("theirs", "")
        .commit_all()
        .aos(&["sync"])
        .exits(0)
        .says("The task sync will merge 1 new commit of main");
    project.run().exits(3).says("main has no new commits");

    assert_eq!(parents(&project), [tip, project.commit_of("main")]);
    assert_eq!((&project.task("sync")["verified"], project.read_home("prompt")), (&json!(true), String::new()));
    project.aos(&["diff"]).says("b/shared").never_says("theirs");
    assert_eq!(project.branches().len(), 2);
}

#[test]
fn an_agent_resolves_the_conflicts_of_a_sync_and_markers_never_merge() {
    let project = waiting_goal();
    set_agent(&project, "if [ $AOS_ATTEMPT = 2 ]; then grep -v '^[<=>]' shared >both; mv both shared; fi");
    let tip = project.commit_of(&project.branch());
    project.write("shared", "main\n").write("theirs", "").commit_all().aos(&["sync"]).exits(0);
    project.run().exits(3).says("conflict markers remain in shared");

    assert_eq!((project.on_branch("shared"), project.on_branch("theirs")), ("goal\nmain\n".into(), String::new()));
    assert_eq!(parents(&project), [tip, project.commit_of("main")]);
    assert!(project.read_home("prompt").contains("Git could not merge these files:\n- shared"));
    assert_eq!((project.conflicts_of("sync"), &project.task("sync")["verified"]), (1, &json!(true)));
}

#[test]
fn a_sync_that_keeps_only_one_side_of_a_conflict_waits_for_review() {
    let plan = "checks = ['true']\n[tasks.a]\ncommand = 'sed -i.old 1s/start/goal/ ours theirs hunk both; rm *.old'
        [tasks.gate]\ncommand = 'true'\napproval = 'before'\ndepends_on = ['a']";
    let start = "start\n1\n2\n3\n4\n5\n";
    let project = Project::in_worktrees(plan, &["ours", "theirs", "hunk", "both"].map(|file| (file, start)));
    let agent = "git checkout $(cat $HOME/branch) -- ours; git checkout main -- theirs
        sed '/^<<<</d; /^====/,/^>>>>/d' hunk >new; mv new hunk; grep -v '^[<=>]' both >new; mv new both";
    project.agent(agent).configure(json!({"unchecked": "review"})).run_plan().exits(3);
    std::fs::write(project.home().join("branch"), project.branch()).unwrap();
    for file in ["ours", "theirs", "hunk", "both"] {
        project.write(file, "main\n1\n2\n3\n4\n5\nmerges cleanly\n");
    }
    project.commit_all().aos(&["sync"]).exits(0);

    let loss = "it kept only one side of the conflict in hunk, ours";
    project.run().exits(3).says(loss).says("theirs");
    project.aos(&["approve", "sync", "--yes"]).exits(0).says(loss);
    project.run().exits(3);
    project.aos(&["report"]).says(loss);
    assert_eq!(project.task("sync")["verified"], false);
}

#[test]
fn syncs_of_an_achieved_goal_leave_the_report_on_its_tasks_as_it_was() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'touch a'\nchecks = ['test -e a']", &[]);
    project.agent("touch a; aos progress working --usd 0.25").run_plan().exits(0);
    let reported = || {
        let task = project.aos(&["report", "--json"]).json()["tasks"][0].clone();
        ["spend", "duration_ms", "evidence"].map(|key| task[key].clone())
    };
    let before = reported();
    assert_eq!((&before[0]["usd"], &before[2][0]["command"]), (&json!(0.25), &json!("test -e a")));
    for file in ["one", "two"] {
        project.write(file, "").commit_all().aos(&["sync"]).exits(0);
        assert_eq!(reported(), before);
        project.aos(&["report"]).says("1 of 1 done task").never_says("Not proven").never_says("before this goal");
    }
}

#[test]
fn a_sync_that_fails_the_checks_does_not_merge_until_an_agent_has_fixed_it() {
    let project = waiting_goal();
    set_agent(&project, "rm broken");
    project.write("broken", "").commit_all().aos(&["sync"]).exits(0);
    project.run().exits(3);
    assert_eq!(
        (project.failures_of("sync"), project.task("sync")["status"].as_str()),
        (vec!["check".into()], Some("done"))
    );
    assert!(!project.files_on_branch().contains(&"broken".into()));
}

#[test]
fn the_agent_of_a_sync_can_neither_drop_the_incoming_commits_nor_weaken_a_test() {
    let project = waiting_goal();
    set_agent(&project, &format!("git reset -q --hard {}; rm test_old.py; echo main >shared", project.branch()));
    project.write("shared", "main\n").write("theirs", "").commit_all().aos(&["sync"]).exits(0);
    project.run().exits(3).says("sync may have weakened the tests");
    project.aos(&["approve", "sync", "--yes"]).exits(0);
    project.run().exits(3);
    assert!(project.files_on_branch().contains(&"theirs".into()));
}

#[test]
fn an_achieved_goal_is_synced_on_the_branch_that_was_pushed_as_often_as_main_moves() {
    let plan = "checks = ['git rev-parse HEAD >>$HOME/checked']\n[tasks.a]\ncommand = 'echo goal >shared'";
    let project = Project::in_worktrees(plan, &[("shared", "start\n")]);
    project.agent("echo both >shared").run_plan().exits(0);
    let branch = project.branch();
    let other = project.queue_plan("Other", "[tasks.b]\ncommand = 'true'", &[]);
    for file in ["theirs", "shared"] {
        let pushed = project.commit_of(&branch);
        project.write(file, "main\n").commit_all().aos(&["sync"]).exits(0).says("a new one goes on from it");
        let merged = project.git(&["rev-parse", &format!("{branch}^@")]);
        assert_eq!(merged, format!("{pushed}\n{}\n", project.commit_of("main")));
        assert!(project.read_home("checked").contains(&project.commit_of(&branch)));
        assert_eq!((project.goal()["status"].as_str(), project.worktrees()), (Some("achieved"), 0));
    }
    assert_eq!((project.branches().len(), &project.listed(&other)["status"]), (2, &json!("queued")));

    project.git(&["merge", "--quiet", &branch]);
    assert_eq!(project.read("shared"), "both\n");
    let in_main = ["--in", project.goal()["id"].as_str().unwrap()].map(String::from);
    let sync = || project.aos(&["sync", &in_main[0], &in_main[1]]);
    project.write("later", "").commit_all();
    sync().exits(0).says("main has all of this work");
    project.git(&["branch", "--delete", &branch]);
    sync().exits(1).says("is gone");
}

#[test]
fn a_queued_goal_is_synced_after_it_has_ended_and_keeps_a_persons_later_commit() {
    let project = Project::in_worktrees("", &[]);
    let id = project.queue_plan("Queued", "[tasks.a]\ncommand = 'touch a'", &[]);
    project.run().exits(0);
    let branch = format!("aos/{id}");
    project.git(&["switch", "--quiet", &branch]);
    project.write("mine", "").commit_all().git(&["switch", "--quiet", "main"]);
    let mine = project.commit_of(&branch);
    project.write("theirs", "").commit_all().aos(&["status", "--in", &id]).says("main has 1 new commit");
    project.aos(&["sync", "--in", &id]).exits(0);
    let merged = project.git(&["rev-parse", &format!("{branch}^@")]);
    assert_eq!(merged, format!("{mine}\n{}\n", project.commit_of("main")));
}

#[test]
fn a_goal_with_no_branch_has_nothing_to_sync() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'true'");
    project.apply().aos(&["sync"]).exits(1).says("has no branch");
    Project::in_worktrees(WAITS, &[]).apply().aos(&["sync"]).exits(1).says("has not begun");
}

fn commit_on_branch(project: &Project) -> String {
    wait_until("the branch exists", || project.branches().contains(&project.branch()));
    project.git(&["switch", "--quiet", &project.branch()]);
    project.write("mine", "").commit_all().git(&["switch", "--quiet", "main"]);
    project.commit_of(&project.branch())
}

#[test]
fn resume_takes_up_a_persons_commit_while_the_goal_is_active() {
    let project =
        Project::in_worktrees("[tasks.a]\ndescription = 'barrier a; touch a'\nchecks = ['test -e a -a -e mine']", &[]);
    let heartbeat = project.start_plan();
    project.await_barrier("a");
    project.aos(&["resume"]).exits(0).says("It was not paused");
    let mine = commit_on_branch(&project);
    project.aos(&["resume"]).exits(0).says("are now part of the branch");
    project.open_barrier("a");
    heartbeat.finish().exits(0);
    assert_eq!((parents(&project), project.failures_of("a").len()), (vec![mine], 0));
}

#[test]
fn a_persons_commit_that_other_work_has_overtaken_is_merged_on_resume() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'barrier a; touch a'\nchecks = ['true']", &[]);
    let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    project.await_barrier("a");
    let mine = commit_on_branch(&project);
    project.open_barrier("a");
    heartbeat.finish().exits(3).says("aos resume");
    project.aos(&["resume"]).exits(0).says("will be merged and checked by the task sync");
    project.run().exits(0);
    assert_eq!(parents(&project)[1], mine);
    project.aos(&["diff"]).says("b/a").says("b/mine");
}
