//! Work from several worktrees ends in one branch, each commit of which has passed its checks.

use serde_json::json;

use crate::support::{Project, wait_until};

const TEST: &str = "def test_total():\n    assert total() == 3\n";

#[test]
fn a_conflict_is_resolved_on_the_new_tip_and_a_dependent_sees_both_changes() {
    let plan = r#"
        [tasks.a]
        description = "barrier a; sed -i.x 's/$/ a/' line; rm line.x"
        [tasks.b]
        description = "barrier b; sed -i.x 's/$/ b/' line; rm line.x; [ -e other ] || echo kept >other"
        max_attempts = 1
        checks = ["true"]
        [tasks.c]
        description = "cp line seen"
        depends_on = ["a", "b"]"#;
    let project = Project::in_worktrees(plan, &[("line", "start\n")]);
    let heartbeat = project.start_plan();
    project.await_barrier("b");
    project.open_barrier("a").await_merge("a");
    project.open_barrier("b");
    heartbeat.finish().exits(0).says("conflicts with the branch");

    assert_eq!((project.failures_of("b").len(), project.conflicts_of("b")), (0, 1));
    assert_eq!((project.on_branch("seen"), project.on_branch("other")), ("start a b\n".into(), "kept\n".into()));
    assert!(project.read_home("b.1").contains("-start\n+start b"), "{}", project.read_home("b.1"));
    assert_eq!(
        (project.merged(), &project.task("b")["verified"]),
        (vec!["a".into(), "b".into(), "c".into()], &json!(true))
    );
}

#[test]
fn work_that_was_lost_in_a_conflict_and_not_redone_is_unverified() {
    let plan = r#"
        [tasks.a]
        description = "barrier a; echo a >line"
        checks = ["true"]
        [tasks.b]
        description = "barrier b; [ -e other ] || echo b | tee line other"
        checks = ["true"]"#;
    let project = Project::in_worktrees(plan, &[("line", "start\n")]);
    let heartbeat =
        project.configure(json!({"unchecked": "review"})).start(&["run", "plan.toml", "--exit-when", "idle"]);
    project.await_barrier("b");
    project.open_barrier("a").await_merge("a");
    project.open_barrier("b");
    let loss = "its change to line was lost in a conflict";
    heartbeat.finish().exits(3).says(loss);
    project.aos(&["status"]).says(loss);
    project.aos(&["show", "b"]).says(loss);
    project.aos(&["approve", "b", "--yes"]).exits(0).says(loss);
    project.run().exits(0);
    project.aos(&["report"]).says(loss);
    assert_eq!((project.on_branch("line"), &project.task("b")["verified"]), ("a\n".into(), &json!(false)));
}

#[test]
fn of_two_tasks_that_pass_alone_and_fail_together_the_second_is_not_merged() {
    let plan = r#"
        [defaults]
        checks = ["! { test -e a && test -e b; }"]
        max_attempts = 1
        [tasks.a]
        description = "barrier a; touch a"
        [tasks.b]
        description = "barrier b; touch b""#;
    let project = Project::in_worktrees(plan, &[]);
    let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    project.await_barrier("b");
    project.open_barrier("a").await_merge("a");
    project.open_barrier("b");
    heartbeat.finish().exits(3);

    assert_eq!((project.merged(), project.failures_of("b")), (vec!["a".into()], vec!["check".into()]));
    project.git(&["cat-file", "-e", &format!("{}:b", project.work_branch("b"))]);
    project.aos(&["diff", "b"]).exits(0).says("diff --git a/b b/b").never_says("a/a");
}

#[test]
fn checks_run_on_the_commit_whatever_the_users_checkout_and_the_agents_ignored_files_hold() {
    let plan = r#"
        [tasks.a]
        description = "echo secret.js >>.gitignore; echo ok >secret.js"
        checks = ["test -e secret.js"]
        max_attempts = 1"#;
    let project = Project::in_worktrees(plan, &[]);
    project.write("secret.js", "ok").run_plan().exits(3).says("will not see your 1 uncommitted change: secret.js");
    assert_eq!((project.merged().len(), project.failures_of("a")), (0, vec!["check".into()]));
    let check = &project.aos(&["show", "a", "--json"]).json()["attempts"][0]["jobs"][2];
    assert_eq!(
        (&check["step"], &check["outcome"]["commit"]),
        (&json!("check"), &json!(project.commit_of(&project.work_branch("a"))))
    );
}

#[test]
fn whatever_an_agent_does_with_git_its_work_becomes_one_commit() {
    let plan = r#"
        [tasks.commits]
        description = "echo 1 >one; git add -A; git commit -qm First; echo 2 >two"
        [tasks.switches]
        description = "git switch -qc elsewhere; echo 3 >three; git add -A; git commit -qm Third"
        [tasks.unlinks]
        description = "echo 4 >four; touch \"$(git rev-parse --git-dir)/index.lock\"; rm .git"
        [tasks.swaps]
        description = "rm old; mkdir old; echo 5 >old/five""#;
    let project = Project::in_worktrees(plan, &[("old", "file")]);
    project.run_plan().exits(0);
    assert_eq!(project.merged().len(), 4);
    assert_eq!(project.files_on_branch(), [".gitignore", "four", "old/five", "one", "plan.toml", "three", "two"]);
}

#[test]
fn a_repository_inside_the_worktree_goes_back_to_the_agent_and_is_not_lost() {
    let plan =
        "[tasks.a]\ndescription = 'if [ -d app ]; then rm -rf app/.git; else git init -q app; echo 1 >app/main; fi'";
    let project = Project::in_worktrees(plan, &[]);
    project.run_plan().exits(0).says("app is a git repository of its own");
    assert_eq!(project.on_branch("app/main"), "1\n");
}

#[test]
fn a_commits_message_lists_guards_apart_from_checks() {
    let plan = "[tasks.a]\ndescription = 'touch a'\nchecks = ['test -e a']\nguards = ['true']";
    let project = Project::in_worktrees(plan, &[]);
    project.run_plan().exits(0);
    let message = project.git(&["log", "-1", "--format=%B", &project.branch()]);
    assert!(message.contains("in a clean checkout, with:\n  $ test -e a\n\nNo worse than before"), "{message}");
    assert!(message.contains("may still fail:\n  $ true\n\nAos-Task"), "{message}");
}

#[test]
fn an_empty_change_is_unchecked() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'true'\nchecks = ['true']", &[]);
    project.configure(json!({"unchecked": "review"})).run_plan().exits(3).says("nothing verified its work");
    project.aos(&["approve", "a", "--yes"]).exits(0);
    project.run().exits(0);
    assert_eq!((project.merged().len(), &project.task("a")["verified"]), (0, &json!(false)));
}

/// The task `gated` waits for review, and `other` has been merged meanwhile.
fn overtaken_at_its_gate(work: &str, check: &str) -> Project {
    let plan = format!(
        "[tasks.gated]\ndescription = '{work}'\nchecks = ['{check}']\napproval = 'after'
        [tasks.other]\ndescription = 'barrier other; touch other'"
    );
    let project = Project::in_worktrees(&plan, &[]);
    let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    project.await_task("gated", "needs_review").open_barrier("other");
    heartbeat.finish().exits(3);
    project
}

#[test]
fn approved_work_stays_approved_through_a_clean_rebase_whose_checks_pass() {
    let project = overtaken_at_its_gate("echo seen >gated", "git rev-parse HEAD >>$HOME/checked");
    let shown = project.aos(&["show", "gated"]).stdout;
    let worktree = shown.lines().find_map(|line| line.strip_prefix("Worktree")).unwrap().trim();
    std::fs::write(format!("{worktree}/gated"), "slipped in later\n").unwrap();

    project.aos(&["approve", "gated", "--yes"]).exits(0).says("+seen").says("so its checks run again first");
    project.run().exits(0);
    assert_eq!((project.merged(), project.on_branch("gated")), (vec!["other".into(), "gated".into()], "seen\n".into()));
    assert_eq!(project.read_home("checked").lines().nth(1), Some(&*project.commit_of(&project.branch())));
    assert_eq!(project.git(&["show", &format!("{}:gated", project.work_branch("gated"))]), "slipped in later\n");
}

#[test]
fn approved_work_that_fails_on_the_new_tip_goes_back_and_needs_a_new_approval() {
    let project = overtaken_at_its_gate("touch gated; rm -f other", "test ! -e other");
    project.aos(&["approve", "gated", "--yes"]).exits(0);
    project.run().exits(3);
    assert_eq!(
        (project.summary(), project.failures_of("gated")),
        ("gated: needs_review, other: done".into(), vec!["check".into()])
    );
    assert_eq!(project.merged(), ["other"]);
}

#[test]
fn an_approved_command_runs_on_the_commit_that_was_approved_and_the_goals_checks_on_the_tip() {
    let plan = r#"
        checks = ["git rev-parse HEAD >$HOME/goal"]
        [tasks.first]
        description = "touch first"
        [tasks.second]
        description = "barrier second; touch second"
        depends_on = ["first"]
        [tasks.deploy]
        command = "git rev-parse HEAD >$HOME/deployed"
        depends_on = ["first"]
        approval = "before""#;
    let project = Project::in_worktrees(plan, &[]);
    let heartbeat = project.configure(json!({"max_parallel": 1})).start_plan();
    project.await_barrier("second");
    let approved = project.events_of("merged")[0]["data"]["work"]["commit"].as_str().unwrap().to_owned();
    project.aos(&["approve", "deploy", "--yes"]).exits(0).says(&approved);
    project.open_barrier("second");
    heartbeat.finish().exits(0);

    let tip = project.commit_of(&project.branch());
    assert_ne!(tip, approved);
    assert_eq!((project.read_home("deployed").trim(), project.read_home("goal").trim()), (&*approved, &*tip));
    assert_eq!(project.aos(&["report", "--json"]).json()["criteria"][0]["evidence"][0]["commit"], json!(tip));
}

#[test]
fn a_command_that_changes_nothing_is_checked_beside_what_it_built() {
    let plan = "[tasks.build]\ncommand = 'mkdir out; touch out/app'\nchecks = ['test -e out/app && touch report']";
    let project = Project::in_worktrees(plan, &[("out/.gitignore", "*")]);
    project.write(".gitignore", ".aos/\nout/\n").commit_all().run_plan().exits(0);
    assert_eq!((project.merged().len(), project.branches().len()), (0, 2));
}

#[test]
fn a_task_is_checked_on_the_one_ahead_of_it_and_merges_after_it() {
    let plan = r#"
        [tasks.a]
        description = "touch a"
        checks = ["barrier check"]
        [tasks.b]
        description = "barrier b; touch b"
        checks = ["test -e a"]"#;
    let project = Project::in_worktrees(plan, &[]);
    let heartbeat = project.start_plan();
    project.await_barrier("check");
    project.open_barrier("b");
    wait_until("b waits for a", || project.aos(&["status"]).stdout.contains("waits its turn to merge, after a"));
    assert!(project.merged().is_empty());
    project.open_barrier("check");
    heartbeat.finish().exits(0);
    assert_eq!(project.merged(), ["a", "b"]);
}

#[test]
fn a_persons_fix_in_the_worktree_is_checked_and_merged() {
    let project =
        Project::in_worktrees("[tasks.a]\ndescription = 'echo 1 >n'\nchecks = ['grep 2 n']\nmax_attempts = 1", &[]);
    project.run_plan().exits(3);
    let shown = project.aos(&["show", "a"]).stdout;
    std::fs::write(
        format!("{}/n", shown.lines().find_map(|line| line.strip_prefix("Worktree")).unwrap().trim()),
        "2\n",
    )
    .unwrap();
    project.aos(&["retry", "a", "--checks-only"]).exits(0);
    project.run().exits(0);
    assert_eq!(project.on_branch("n"), "2\n");
}

#[test]
fn a_reviewer_sees_the_commit_and_its_flags_and_what_it_writes_is_not_merged() {
    let reviewer = r#"cp "$AOS_TASK_PROMPT_FILE" "$HOME/reviewer"; echo x | tee scratch >test_cart.py; echo '{"verdict": "approve", "findings": []}'"#;
    let project = Project::in_worktrees(
        "[tasks.a]\ndescription = 'sed -i.x s/3/4/ test_cart.py; rm *.x'\nchecks = ['true']",
        &[("test_cart.py", TEST)],
    );
    project.configure(json!({"review": {"command": reviewer}})).run_plan().exits(0);
    let shown = project.read_home("reviewer");
    assert!(shown.contains("+    assert total() == 4") && shown.contains("close look\n\n- test_cart.py:2"), "{shown}");
    assert_eq!((project.on_branch("test_cart.py"), project.branches().len()), (TEST.replace('3', "4"), 2));
}

#[test]
fn eight_tasks_on_three_agents_with_a_conflict_and_an_emptied_test_end_in_the_right_branch() {
    let mut plan = String::from("checks = ['sh check.sh']\n[defaults]\nchecks = ['sh check.sh']\n");
    for (id, script, after) in [
        ("t1", "barrier t1; echo one >>log", json!([])),
        ("t2", "barrier t2; echo two >>log", json!([])),
        (
            "t3",
            "if [ $AOS_ATTEMPT = 1 ]; then printf 'def test_total():\\n    pass\\n' >test_cart.py; else git checkout -q main test_cart.py; fi; touch f3",
            json!([]),
        ),
        ("t4", "cp log f4", json!(["t1", "t2"])),
        ("t5", "touch f5", json!([])),
        ("t6", "touch f6", json!(["t5"])),
        ("t7", "touch f7", json!(["t3"])),
        ("t8", "ls f? >all", json!(["t4", "t6", "t7"])),
    ] {
        plan += &format!("[tasks.{id}]\ndescription = {}\ndepends_on = {after}\n", json!(script));
    }
    plan += "[agents.x]\n[agents.y]\n[agents.z]";
    let project = Project::in_worktrees(
        &plan,
        &[("log", ""), ("test_cart.py", TEST), ("check.sh", "git rev-parse HEAD >>$HOME/passed")],
    );
    let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    project.await_barrier("t2");
    project.open_barrier("t1").await_merge("t1");
    project.open_barrier("t2");
    heartbeat.finish().exits(3).says("t3 may have weakened the tests");
    assert_eq!(project.merged().len(), 5);

    project.aos(&["reject", "t3", "Put the test back"]).exits(0);
    project.run().exits(0).says(&format!("git merge {}", project.branch()));
    assert_eq!(
        (project.on_branch("all"), project.on_branch("f4")),
        ("f3\nf4\nf5\nf6\nf7\n".into(), "one\ntwo\n".into())
    );
    assert_eq!((project.on_branch("test_cart.py"), project.conflicts_of("t2")), (TEST.into(), 1));
    let commits = project.git(&["rev-list", &format!("HEAD..{}", project.branch())]);
    assert_eq!(commits.lines().filter(|commit| project.read_home("passed").contains(commit)).count(), 8);
    assert_eq!((commits.lines().count(), project.worktrees(), project.branches().len()), (8, 0, 2));
    project.aos(&["report"]).says(&format!("Take it with `git merge {}`", project.branch()));
}

/// Runs `theirs` and then merges `ours`, which began beside it. Sent back, the agent does not redo its change.
fn after_a_conflict(theirs: &str, ours: &str) -> Project {
    let plan = format!(
        "[tasks.a]\ndescription = 'barrier a; {theirs}'\n[tasks.b]\nchecks = ['true']\n\
         description = 'barrier b; if mkdir $HOME/tried; then {ours}; else touch other; fi'"
    );
    let lines: String = (1..40).map(|n| format!("{n}\n")).collect();
    let project = Project::in_worktrees(&plan, &[("old", &lines)]);
    let heartbeat = project.start_plan();
    project.await_barrier("b");
    project.open_barrier("a").await_merge("a");
    project.open_barrier("b");
    heartbeat.finish().exits(0);
    let second = project.git(&["show", "--name-only", "--format=", &project.branch()]);
    assert_eq!((second.as_str(), project.conflicts_of("b")), ("other\n", 1), "{theirs} | {ours}");
    assert_eq!(project.task("b")["verified"], false);
    project
}

#[test]
fn a_conflict_of_any_kind_undoes_none_of_the_tip_and_shows_the_agent_what_it_had_done() {
    for (theirs, ours, shown) in [
        ("sed s/^5/theirs/ old >new; rm old", "sed s/^5/ours/ old >x; mv x old", "+ours"),
        ("sed s/^5/theirs/ old >x; mv x old", "sed s/^5/ours/ old >new; rm old", "+ours"),
        ("mv old theirs", "mv old ours", "rename to ours"),
        ("mkdir thing; echo theirs >thing/f", "echo ours >thing", "+ours"),
        ("echo theirs >thing", "mkdir thing; echo ours >thing/f", "+ours"),
        ("head -c 1 /dev/zero >pic", "head -c 2 /dev/zero >pic", "Your own version is in commit"),
    ] {
        let prompt = after_a_conflict(theirs, ours).read_home("b.1");
        assert!(prompt.contains(shown) && !prompt.contains("thing~"), "{prompt}");
    }
}

#[test]
fn ticking_a_task_off_in_the_imported_file_does_not_verify_it() {
    let project = Project::in_worktrees("", &[("TODO.md", "- [ ] one\n")]);
    project.agent("echo '- [x] one' >TODO.md").aos(&["run", "TODO.md", "--check", "true"]).exits(0);
    assert_eq!(project.task("one")["verified"], false);
}

#[test]
fn work_that_waited_for_review_when_the_log_was_lost_still_reaches_the_branch() {
    let plan = "[tasks.a]\ndescription = 'echo once >>a'\nchecks = ['test -e a']\napproval = 'after'\nmax_attempts = 1";
    let project = Project::in_worktrees(plan, &[]);
    project.run_plan().exits(3);
    project.save("state/events.ndjson", "damage\nmore\n").aos(&["repair"]).exits(0);
    project.aos(&["resume"]).exits(0);
    project.run().exits(3);
    project.aos(&["approve", "a", "--yes"]).exits(0).says("+once");
    project.run().exits(0);
    assert_eq!((project.on_branch("a"), project.worktrees()), ("once\n".into(), 0));
}

#[test]
fn done_work_that_the_branch_had_yet_to_get_when_the_log_was_lost_is_pointed_out() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'touch a'\napproval = 'after'", &[]);
    project.run_plan().exits(3);
    project.aos(&["approve", "a", "--yes"]).exits(0);
    project.save("state/events.ndjson", "damage\nmore\n").aos(&["repair"]).exits(0);
    project.aos(&["resume"]).exits(0);
    project.run().says(&format!("lacks work of its own branch, {}", project.work_branch("a")));
}
