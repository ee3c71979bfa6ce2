//! Tasks are checked side by side, no check or `setup` runs without need, and a conflict costs no attempt.

use serde_json::json;

use crate::support::{Project, wait_until};

fn lines(project: &Project, name: &str) -> Vec<String> {
    project.read_home(name).lines().map(String::from).collect()
}

#[test]
fn eight_checks_run_at_once_and_each_commit_has_passed_on_its_own_tree() {
    let check = "barrier check; git diff --quiet HEAD && git rev-parse HEAD^{tree} >>$HOME/passed";
    let tasks: String = (1..=8).map(|n| format!("[tasks.t{n}]\ndescription = 'touch f{n}'\n")).collect();
    let project = Project::in_worktrees(
        &format!("[defaults]\nchecks = ['test ! -e f$(echo $AOS_TASK_ID | tr -d t) || {{ {check}; }}']\n{tasks}"),
        &[],
    );
    let heartbeat = project.configure(json!({"max_parallel": 8, "prove": false})).start_plan();
    project.await_barrier_times("check", 8);
    project.open_barrier("check");
    heartbeat.finish().exits(0);

    let trees = project.git(&["log", "--format=%T", &format!("HEAD..{}", project.branch())]);
    let (mut merged, mut passed): (Vec<&str>, _) = (trees.lines().collect(), lines(&project, "passed"));
    merged.sort_unstable();
    passed.sort_unstable();
    assert_eq!((merged.len(), passed), (8, merged.iter().map(ToString::to_string).collect()));
    assert_eq!((project.worktrees(), project.branches().len()), (0, 2));
    assert_eq!(project.git(&["for-each-ref", "refs/aos"]), "");
}

#[test]
fn work_that_fails_ahead_in_the_queue_costs_the_next_task_nothing_and_reaches_none_of_its_attempts() {
    let plan = r#"
        [tasks.bad]
        description = "touch bad"
        checks = ["barrier bad; false"]
        max_attempts = 1
        [tasks.good]
        description = "barrier good; touch good"
        checks = ["test ! -e bad"]
        max_attempts = 1
        [tasks.slow]
        description = "barrier slow; ls >>$HOME/seen; if [ -e draft ]; then touch final; fi; touch draft"
        checks = ["test -e final"]"#;
    let project = Project::in_worktrees(plan, &[]);
    let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    project.await_barrier("bad");
    project.open_barrier("good").open_barrier("slow");
    wait_until("both wait", || {
        project.aos(&["status"]).stdout.matches("waits its turn to merge, after bad").count() == 2
    });
    project.git(&["gc", "--quiet", "--prune=now"]);
    project.aos(&["diff", "good"]).exits(0).says("b/good").never_says("b/bad");
    project.open_barrier("bad");
    heartbeat.finish().exits(3);

    assert_eq!(project.summary(), "bad: failed, good: done, slow: done");
    assert_eq!(project.files_on_branch(), [".gitignore", "draft", "final", "good", "plan.toml"]);
    assert_eq!((project.failures_of("good").len(), project.failures_of("slow")), (0, vec!["check".into()]));
    assert!(!project.read_home("seen").contains("bad"));
}

#[test]
fn one_task_needs_two_set_ups_and_its_tree_is_checked_once_for_it_and_the_goal() {
    let check = "'test -e installed && git rev-parse HEAD >>$HOME/checked'";
    let plan =
        format!("checks = [{check}]\n[tasks.a]\ndescription = 'echo 2 >src/code; touch a.txt'\nchecks = [{check}]");
    let setup = "cp deps installed; echo ran >>$HOME/set-ups";
    let project = Project::in_worktrees(&plan, &[("deps", "1"), ("src/code", "1"), ("setup.sh", setup)]);
    project.configure(json!({"setup": "sh setup.sh", "prove": false})).run_plan().exits(0);
    assert_eq!(lines(&project, "set-ups").len(), 2);
    let tip = project.commit_of(&project.branch());
    assert_eq!(lines(&project, "checked"), [project.commit_of("HEAD"), tip.clone()]);
    assert_eq!(project.aos(&["report", "--json"]).json()["criteria"][0]["evidence"][0]["commit"], json!(tip));
}

#[test]
fn setup_runs_again_for_a_change_to_whatever_it_depends_on() {
    for (setup, change, check) in [
        ("d=de; cat ${d}ps >made", "echo new >deps", "grep new made"),
        ("cat src/* >made", "echo new >src/more", "grep new made"),
        ("find . -name '*.x' >made", "mkdir -p a/b; touch a/b/new.x", "grep new made"),
        ("sh setup.sh", "touch src/flag", "test -e made"),
        ("f=.toolrc; test ! -e ${f}2 || touch made", "touch .toolrc2", "test -e made"),
        ("git ls-files >made", "touch new", "grep new made"),
        ("d=de; ln ${d}ps made", "rm deps; echo new >deps", "grep new made"),
    ] {
        let plan = format!("[tasks.a]\ndescription = {}\nchecks = [{}]\nmax_attempts = 1", json!(change), json!(check));
        let files = [("deps", "old"), ("src/code", "old"), ("setup.sh", "test ! -e src/flag || touch made")];
        let project = Project::in_worktrees(&plan, &files);
        let ran = project.configure(json!({"setup": setup, "prove": false})).run_plan();
        assert_eq!(ran.code, Some(0), "{setup}\n{}", ran.stdout);
    }
}

#[test]
fn setup_that_found_a_cache_runs_for_every_commit_since_it_may_have_skipped_a_file() {
    let plan = r#"
        [tasks.a]
        description = "echo new >deps"
        checks = ["true"]
        [tasks.b]
        description = "echo longer >src/code"
        checks = ["grep longer out/code"]
        depends_on = ["a"]
        max_attempts = 1"#;
    // Like a build tool, it reads a source only if that looks changed.
    let setup = r#"cat deps; mkdir -p out; set -- s c; f=$1r$2/$2ode; size=$(ls -l $f | awk '{ print $5 }')
        test -e out/$size || cp $f out; touch out/$size"#;
    let project = Project::in_worktrees(plan, &[("deps", "old"), ("src/code", "old")]);
    project.configure(json!({"setup": setup, "cache": ["out"], "prove": false})).run_plan().exits(0);
}

#[test]
fn what_a_check_does_to_the_files_of_setup_reaches_no_later_commit() {
    let plan = r#"
        [defaults]
        max_attempts = 1
        [tasks.adds]
        description = "touch 1"
        checks = ["touch modules/added left"]
        [tasks.edits]
        description = "touch 2"
        checks = ["test ! -e modules/added -a ! -e left && wc -l <$HOME/set-ups >$HOME/before && echo edited >modules/lib"]
        depends_on = ["adds"]
        [tasks.last]
        description = "touch 3"
        checks = ["grep -x installed modules/lib && grep -x kept kept"]
        depends_on = ["edits"]"#;
    let project = Project::in_worktrees(plan, &[("kept", "kept\n")]);
    let setup = "mkdir modules; echo installed >modules/lib; echo changed >kept; case $PWD in *_lane*) echo >>$HOME/set-ups; esac";
    project.configure(json!({"setup": setup, "prove": false})).run_plan().exits(0);
    assert_eq!((project.read_home("before").trim(), lines(&project, "set-ups").len()), ("1", 2));
}

#[test]
fn five_tasks_that_each_add_a_line_to_the_changelog_all_land_on_one_attempt_and_one_resolution_each() {
    let task = |n| format!("[tasks.t{n}]\ndescription = 'barrier start; echo t{n} >>CHANGELOG'\n");
    let plan = format!("[defaults]\nmax_attempts = 1\nchecks = ['true']\n{}", (1..=5).map(task).collect::<String>());
    let project = Project::in_worktrees(&plan, &[("CHANGELOG", "")]);
    let heartbeat = project.configure(json!({"max_parallel": 5})).start_plan();
    project.await_barrier_times("start", 5);
    project.open_barrier("start");
    heartbeat.finish().exits(0);

    let mut added: Vec<String> = project.on_branch("CHANGELOG").lines().map(String::from).collect();
    added.sort();
    assert_eq!(added, ["t1", "t2", "t3", "t4", "t5"]);
    assert_eq!(added.iter().map(|task| project.conflicts_of(task)).sum::<usize>(), 4);
    assert!(project.tasks().iter().all(|task| task["attempts"] == 1 && task["verified"] == true));
    project.aos(&["status"]).says("met a conflict in CHANGELOG");
}

#[test]
fn an_agent_resumes_its_session_with_only_the_conflict() {
    let plan =
        "[tasks.a]\ncommand = 'barrier a; echo a >>log'\n[tasks.b]\ndescription = 'A long brief'\nmax_attempts = 1";
    let project = Project::in_worktrees(plan, &[("log", "")]);
    project.configure(json!({"dispatch_command": "", "runtime": "claude"}));
    let heartbeat = project.fake("claude", "begin; barrier b; echo b >>log; finish 0.1").start_plan();
    project.await_barrier("b");
    project.open_barrier("a").await_merge("a").open_barrier("b");
    heartbeat.finish().exits(0);

    assert!(project.calls("claude")[1].contains("--resume session-1"));
    let prompt = project.prompt("claude", 2);
    assert!(prompt.starts_with("# Resolve a conflict in task b") && prompt.contains("\n+b\n"), "{prompt}");
    assert!(!prompt.contains("A long brief"), "{prompt}");
    assert_eq!(project.on_branch("log"), "a\nb\n");
}

#[test]
fn a_commit_says_what_was_done_and_how_it_was_checked_with_no_secret_and_no_forged_trailer() {
    let plan = "[tasks.a]\ntitle = 'Add a'\ndescription = 'The key is hunter2hunter2'\nchecks = ['test -e a']";
    let project = Project::in_worktrees(plan, &[]);
    project.write(".env", "API_KEY=hunter2hunter2\n");
    project
        .agent(r"touch a; printf 'Made the file.\n\nSigned-off-by: X\n---\nAos-Task: other/b\n'")
        .run_plan()
        .exits(0);
    let show = |format: &str| project.git(&["show", "--no-patch", &format!("--format={format}"), &project.branch()]);
    let body = show("%b");
    assert!(body.contains("The agent's summary:\n> Made the file.\n") && body.contains(":\n  $ test -e a\n"), "{body}");
    assert!(body.starts_with("The key is ") && !body.contains("hunter2"), "{body}");
    assert_eq!(show("%(trailers)").trim(), format!("Aos-Task: {}/a", &project.branch()["aos/".len()..]));
}
