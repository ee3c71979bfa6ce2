//! How worktrees are made and put away, and that the user's own repository is left alone.

use serde_json::json;

use crate::support::Project;

const ONE: &str = "[tasks.a]\ndescription = 'touch a'";

#[test]
fn the_users_checkout_index_branches_and_stashes_are_untouched_and_nothing_is_pushed() {
    let project =
        Project::in_worktrees("[tasks.a]\ndescription = 'pwd >$HOME/where; cp mine seen'", &[("mine", "committed")]);
    let remote = project.home().join("remote.git");
    project.git(&["init", "--quiet", "--bare", remote.to_str().unwrap()]);
    project.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    project.write("mine", "stashed").git(&["stash", "--quiet"]);
    project.write("mine", "staged").git(&["add", "mine"]);
    project.write("mine", "unsaved").write("new", "");
    let look = || {
        let own = project.files().into_iter().filter(|(path, _)| {
            [".aos", ".git/objects", ".git/refs/heads/aos", ".git/logs/refs/heads/aos"]
                .iter()
                .all(|ours| !path.starts_with(ours))
        });
        own.collect::<Vec<_>>()
    };
    let before = look();
    project.run_plan().exits(0).says("the agents will not see your 2 uncommitted changes: mine, new");

    assert_eq!(look(), before);
    assert_eq!((project.on_branch("seen"), project.git(&["ls-remote", "origin"])), ("committed".into(), String::new()));
    assert!(
        project.read_home("where").starts_with(project.home().join(".local/state/aos/worktrees").to_str().unwrap())
    );
}

#[test]
fn setup_and_copies_prepare_each_worktree_and_none_of_it_is_committed() {
    let plan = r#"
        [tasks.leaves]
        description = "cat .env made >leaves"
        checks = ["test -e made && grep -q KEY .env"]
        [tasks.adds]
        description = "touch adds; git add -A; git commit -qm All""#;
    let project = Project::in_worktrees(plan, &[("lock", "1")]);
    project
        .write(".env", "KEY\n")
        .configure(json!({"setup": "echo set up | tee made >lock", "copy": [".env", "absent"]}));
    project.run_plan().exits(0).never_says("uncommitted");
    assert_eq!(project.files_on_branch(), [".gitignore", "adds", "leaves", "lock", "plan.toml"]);
    assert_eq!((project.on_branch("leaves"), project.on_branch("lock")), ("KEY\nset up\n".into(), "1".into()));
}

#[test]
fn a_cache_passes_from_one_worktree_to_the_next_but_never_from_an_agent_to_a_check() {
    let plan = r#"
        [defaults]
        checks = ["test ! -e target/built"]
        [tasks.a]
        description = "mkdir target; echo warm >target/built; touch a"
        [tasks.b]
        description = "cp target/built b"
        depends_on = ["a"]
        approval = "before""#;
    let project = Project::in_worktrees(plan, &[]);
    project.configure(json!({"cache": ["target"]})).run_plan().exits(3);
    project.aos(&["approve", "b", "--yes"]).exits(0);
    project.run().exits(0);
    assert_eq!(project.on_branch("b"), "warm\n");
    project.aos(&["clean"]).exits(0).says("Deleted the build caches.");
    assert_eq!(std::fs::read_dir(project.home().join(".local/state/aos/worktrees")).unwrap().count(), 0);
}

#[test]
fn a_failing_setup_stops_the_run_before_any_agent_starts() {
    let project = Project::in_worktrees(ONE, &[]);
    project.configure(json!({"setup": "test -e $HOME/tool || { echo no such tool; exit 7; }"}));
    project.aos(&["run", "plan.toml"]).exits(3).says("stopped by `setup`, which exited with 7 (no such tool)");
    project.aos(&["logs", "branch"]).says("no such tool");
    assert!(project.starts().is_empty());
    std::fs::write(project.home().join("tool"), "").unwrap();
    project.aos(&["run"]).exits(0);
}

#[test]
fn work_that_breaks_the_setup_is_not_merged_and_its_agent_is_let_in_to_mend_it() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'rm broken || touch broken; touch a'", &[]);
    project.configure(json!({"setup": "test ! -e broken"})).run_plan().exits(0);
    assert_eq!((project.failures_of("a"), project.files_on_branch().len()), (vec!["setup".into()], 3));
}

#[test]
fn checks_that_fail_already_are_pointed_out_before_work_starts() {
    let project = Project::in_worktrees(&format!("checks = ['test -e a', 'true']\n{ONE}"), &[]);
    project
        .run_plan()
        .exits(0)
        .says("before any work, the check `test -e a` exited with 1")
        .never_says("work, the check `true`");
    assert!(project.events_of("notice")[0]["seq"].as_u64() < project.events_of("task_started")[0]["seq"].as_u64());
}

#[test]
fn a_goal_of_50_tasks_leaves_no_worktree_and_deletes_no_unmerged_work() {
    let mut plan: String = (1..50).map(|n| format!("[tasks.t{n}]\ndescription = 'touch f{n}'\n")).collect();
    plan += "[tasks.fails]\ndescription = 'echo half >done; false'\nmax_attempts = 1";
    let project = Project::in_worktrees(&plan, &[]);
    let heartbeat = project.start_plan();
    [10, 20, 30, 40, 49].iter().for_each(|n| _ = project.await_task(&format!("t{n}"), "done"));
    project.await_task("fails", "failed").aos(&["cancel", "fails"]).exits(0);
    heartbeat.finish().exits(0);

    assert_eq!((project.merged().len(), project.worktrees()), (49, 0));
    assert_eq!(std::fs::read_dir(project.home().join(".local/state/aos/worktrees")).unwrap().count(), 0);
    assert_eq!(project.branches(), [project.work_branch("fails"), project.branch(), "main".into()]);
    project.aos(&["diff", "fails"]).says("+half");
    project.aos(&["clean"]).exits(1).says("unmerged  aos-work/").says("--yes");
    project.aos(&["clean", "--yes"]).exits(0);
    assert_eq!(project.branches(), [project.branch(), "main".into()]);
}

#[test]
fn a_cancelled_or_replaced_goal_keeps_its_work_on_a_branch_and_leaves_no_worktree() {
    for end in [&["cancel", "--yes"][..], &["apply", "plan.toml", "--new"]] {
        let project = Project::in_worktrees("[tasks.a]\ndescription = 'echo half >done; barrier a'", &[]);
        let heartbeat = project.start_plan();
        project.await_barrier("a");
        heartbeat.kill();
        let kept = project.work_branch("a");
        project.aos(&["diff", "a"]).says("+half");
        project.aos(&["clean", "--yes"]).says("nothing to clean");
        project.aos(end).exits(0);
        assert_eq!((project.worktrees(), project.git(&["show", &format!("{kept}:done")])), (0, "half\n".into()));
        project.aos(&["clean", "--yes"]).says(&kept);
        assert_eq!(project.branches().len(), 2);
    }
}

#[test]
fn a_stopped_attempt_finds_its_work_again_even_if_its_worktree_was_deleted() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'echo more >>done; barrier a'", &[]);
    let heartbeat = project.start_plan();
    project.await_barrier("a");
    project.aos(&["stop"]).exits(0);
    heartbeat.finish();
    std::fs::remove_dir_all(project.home().join(".local/state/aos/worktrees")).unwrap();
    project.open_barrier("a").run().exits(0);
    assert_eq!((project.on_branch("done"), project.worktrees()), ("more\nmore\n".into(), 0));
}

#[test]
fn a_branch_that_the_user_has_checked_out_is_not_moved_under_them() {
    let project = Project::in_worktrees(
        "[tasks.a]\ndescription = 'barrier a; touch a'\n[tasks.b]\ndescription = 'cp a b'\ndepends_on = ['a']",
        &[],
    );
    let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    project.await_barrier("a");
    project.git(&["switch", "--quiet", &project.branch()]);
    project.open_barrier("a");
    heartbeat.finish().exits(3).says("while it is checked out in");
    assert_eq!((project.summary(), project.git(&["status", "--short"])), ("a: done, b: done".into(), String::new()));
    project.git(&["switch", "--quiet", "main"]);
    project.run().exits(0);
    assert_eq!(project.merged(), ["a", "b"]);
}

#[test]
fn commits_that_someone_else_puts_on_the_branch_count_only_once_a_person_resumes() {
    let project = Project::in_worktrees("checks = ['test -e fix']\n[tasks.a]\ncommand = 'touch a'", &[]);
    project.configure(json!({"dispatch_command": ""})).run_plan().exits(3);
    project.git(&["switch", "--quiet", &project.branch()]);
    project.write("fix", "").commit_all().git(&["switch", "--quiet", "main"]);
    project.run().exits(3);
    project.aos(&["resume"]).exits(0).says("Your own commits");
    project.run().exits(0);

    let sneaks = "touch x; git add x; git commit -qm Unchecked; git branch -f aos/$AOS_GOAL_ID";
    let project = Project::in_worktrees(&format!("[tasks.a]\ndescription = '{sneaks}'"), &[]);
    project.run_plan().exits(3).says("by someone else");
}

#[test]
fn the_base_is_head_or_what_was_named() {
    let project = Project::in_worktrees(ONE, &[]);
    project.git(&["branch", "earlier"]);
    project.write("later", "").commit_all();
    project.aos(&["run", "plan.toml", "--base", "nowhere"]).exits(1).says("git knows no commit \"nowhere\"");
    project.aos(&["run", "plan.toml", "--base=--all"]).exits(1).says("git knows no commit");
    project.aos(&["run", "plan.toml", "--base", "earlier"]).exits(0);
    assert_eq!(project.files_on_branch(), [".gitignore", "a", "plan.toml"]);
    assert!(project.aos(&["diff"]).stdout.starts_with("diff --git a/a b/a\nnew file"));
}

#[test]
fn a_new_goal_stops_if_its_base_lacks_the_work_of_tasks_that_it_carries_over() {
    let first = "[tasks.a]\ndescription = 'echo a >f'\n[tasks.b]\ndescription = 'echo b >f'\ndepends_on = ['a']";
    for way_out in ["merge", "squash", "base"] {
        let project = Project::in_worktrees(first, &[]);
        project.run_plan().exits(0);
        let earlier = project.branch();
        project.write_plan(&format!("{first}\n[tasks.c]\ndescription = 'cp f c'")).commit_all();
        project
            .aos(&["run", "plan.toml"])
            .exits(3)
            .says("lacks the work of a, b")
            .says(&format!("git merge {earlier}"));
        assert!(project.starts().is_empty());
        match way_out {
            "merge" => drop(project.git(&["merge", "--quiet", "--no-edit", &earlier])),
            "squash" => drop((project.git(&["merge", "--quiet", "--squash", &earlier]), project.commit_all())),
            _ => drop(project.aos(&["run", "--base", &earlier]).exits(0)),
        }
        project.run().exits(0);
        assert_eq!(project.on_branch("c"), "b\n");
    }
}

#[test]
fn init_sets_a_repository_up_for_worktrees() {
    let project = Project::new();
    project.write("package.json", "{}").write("pnpm-lock.yaml", "").init_git().write(".env", "KEY");
    project
        .aos(&["init", "--agent-command", "true"])
        .exits(0)
        .says("runs `pnpm install --frozen-lockfile`, and gets a copy of .env");
    let config = project.shared_settings();
    assert_eq!(
        (&config["workspace"], &config["copy"], &config["cache"]),
        (&json!("worktree"), &json!([".env"]), &json!(["node_modules"]))
    );

    let plain = Project::new();
    plain.aos(&["init", "--agent-command", "true"]).exits(0).says("no git repository");
    assert!(plain.shared_settings()["workspace"].is_null());
}

#[test]
fn init_gives_each_worktree_of_a_pip_project_its_own_environment() {
    let venv = "python3 -m venv .venv && echo '*' >.venv/.gitignore && .venv/bin/pip install -q";
    let pytest = ". .venv/bin/activate && python3 -m pytest";
    let django = ". .venv/bin/activate && python3 manage.py test";
    for (files, setup, check) in [
        (["requirements.txt", "conftest.py"], format!("{venv} -r requirements.txt pytest"), pytest),
        (["requirements.txt", "tests/test_cart.py"], format!("{venv} -r requirements.txt pytest"), pytest),
        (["requirements.txt", "manage.py"], format!("{venv} -r requirements.txt"), django),
        (["setup.py", "pytest.ini"], format!("{venv} -e . pytest"), pytest),
        (["uv.lock", "pytest.ini"], "uv sync --frozen".into(), "uv run pytest"),
        (["requirements.txt", "go.mod"], "go mod download".into(), "go test ./..."),
    ] {
        let project = Project::new();
        project
            .write(files[0], "")
            .write(files[1], "def test_a(): ...")
            .init_git()
            .aos(&["init", "--agent-command", "true"])
            .exits(0);
        let config = project.shared_settings();
        assert_eq!((&config["setup"], &config["defaults"]["checks"]), (&json!(setup), &json!([check])));
    }
    let untested = Project::new();
    untested.write("requirements.txt", "").init_git().aos(&["init"]).says("with `. .venv/bin/activate &&`");
}

#[test]
fn a_copied_secret_is_not_merged_as_a_renamed_file_nor_after_the_user_has_removed_theirs() {
    let plan = r#"
        [tasks.a]
        description = "barrier a; rm example; touch config/new; git add .env; git commit -qam All""#;
    let settings = "A=1\nB=2\nC=3\nD=4\n";
    let project = Project::in_worktrees(plan, &[("example", settings), ("config/tracked", "")]);
    project.write(".env", format!("{settings}KEY\n")).write("config/key", "KEY").write("config/gone", "KEY");
    let heartbeat = project.configure(json!({"copy": [".env", "config"]})).start_plan();
    project.await_barrier("a");
    std::fs::remove_file(project.path("config/gone")).unwrap();
    project.open_barrier("a");
    heartbeat.finish().exits(0);
    assert_eq!(project.files_on_branch(), [".gitignore", "config/new", "config/tracked", "plan.toml"]);
}

#[test]
fn clean_spares_a_task_that_was_retried_while_it_asked() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'touch half; false'\nmax_attempts = 1", &[]);
    project.run_plan().exits(3);
    let mut terminal = project.start_on_terminal(&["clean"]);
    terminal.await_text("Delete these");
    project.aos(&["retry", "a"]).exits(0);
    terminal.press("y\n").exits(0);
    project.aos(&["diff", "a"]).says("b/half");
}

#[test]
fn an_agents_edit_to_the_users_own_checkout_is_reported() {
    let edits = [
        ("echo sly >> kept.txt", "ran: kept.txt."),
        ("echo sly >> dirty.txt", "ran: dirty.txt."),
        ("rm kept.txt; echo sly > new.txt", "ran: kept.txt, new.txt."),
        ("echo sly >> kept.txt; git commit -qm Sly kept.txt", "ran: .git/HEAD."),
    ];
    for (edit, named) in edits {
        let plan = format!(
            "[tasks.a]\ndescription = 'cd $AOS_ROOT/..; {edit}'\n[tasks.b]\ndescription = 'touch b'\ndepends_on = ['a']"
        );
        let project = Project::in_worktrees(&plan, &[("kept.txt", "one"), ("dirty.txt", "one")]);
        project.write("dirty.txt", "the person's own change").run_plan().exits(0);
        for command in ["status", "report"] {
            project
                .aos(&[command])
                .says("your own checkout changed while the agent of a")
                .says(named)
                .never_says("agent of b");
        }
    }
}
