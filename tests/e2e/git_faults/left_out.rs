//! Files that an agent writes and git ignores, and files that must be in no commit.

use std::path::PathBuf;

use serde_json::json;

use crate::support::Project;

const WRITE: &str = "mkdir -p src/build; echo plan >src/build/plan.py; echo $AOS_ATTEMPT >src/main.py";

fn ignoring_build(plan: &str) -> Project {
    let project = Project::in_worktrees(plan, &[]);
    project.write(".gitignore", ".aos/\nbuild/\nnode_modules/\n__pycache__/\ntarget/\nenv/\n").commit_all();
    project
}

/// The folder that the last notice of the kind names.
fn kept_in(project: &Project) -> Option<PathBuf> {
    let folder =
        |notice: &serde_json::Value| Some(notice["data"]["text"].as_str()?.split_once("is kept in ")?.1.into());
    project.events_of("notice").iter().rev().find_map(folder)
}

#[test]
fn an_ignored_file_that_an_agent_wrote_is_named_and_kept_until_clean() {
    let project = ignoring_build(&format!("[tasks.a]\ndescription = '{WRITE}'\nchecks = ['test -e src/main.py']"));
    let named = "the agent of a wrote 1 file that git ignores or cannot commit: src/build/plan.py";
    project.run_plan().exits(0).says(named);
    project.aos(&["show", "a"]).says(named);
    assert_eq!(project.aos(&["report"]).stdout.matches(named).count(), 1);
    let folder = kept_in(&project).unwrap();
    assert_eq!(std::fs::read_to_string(folder.join("src/build/plan.py")).unwrap(), "plan\n");
    assert_eq!(project.worktrees(), 0);

    project.aos(&["clean", "--dry-run"]).says(&format!("unmerged  {}", folder.display()));
    project.aos(&["clean", "--yes"]).exits(0);
    assert_eq!(std::fs::read_dir(project.home().join(".local/state/aos/worktrees")).unwrap().count(), 0);
}

#[test]
fn the_retry_is_told_of_the_ignored_file_and_can_add_it() {
    let script = format!("if [ $AOS_ATTEMPT = 1 ]; then {WRITE}; else git add -f src/build/plan.py; fi");
    let project =
        ignoring_build(&format!("[tasks.a]\ndescription = '{script}'\nchecks = ['test -e src/build/plan.py']"));
    project.run_plan().exits(0);
    let [first, second] = ["a.1", "a.2"].map(|name| project.read_home(name));
    assert!(!first.contains("## Files that are not in the commit"));
    assert!(second.split_once("## Files that are not in the commit").unwrap().1.contains("\nsrc/build/plan.py\n"));
    assert_eq!(project.on_branch("src/build/plan.py"), "plan\n");
    assert!(!kept_in(&project).unwrap().exists());
    project.aos(&["report"]).says("the ignored files of a have since been committed or removed");
}

#[test]
fn a_reviewer_is_told_of_the_ignored_file() {
    let project = ignoring_build(&format!("[tasks.a]\ndescription = '{WRITE}'\nchecks = ['test -e src/main.py']"));
    let reviewer = r#"cp $AOS_TASK_PROMPT_FILE $HOME/review; echo '{"verdict": "approve", "findings": []}'"#;
    project.configure(json!({"review": {"command": reviewer}})).run_plan().exits(0);
    let prompt = project.read_home("review");
    assert!(prompt.split_once("## Files that are not in the commit").unwrap().1.contains("\nsrc/build/plan.py\n"));
}

#[test]
fn what_tools_setup_and_copy_made_is_not_named() {
    let script = "touch work; mkdir -p node_modules/x src/__pycache__ target env; \
        touch node_modules/x/y src/__pycache__/z target/CACHEDIR.TAG target/bin env/pyvenv.cfg env/lib";
    let project = ignoring_build(&format!("[tasks.a]\ndescription = '{script}'"));
    project.write(".env", "KEY").configure(json!({"copy": [".env"], "setup": "mkdir -p build; touch build/out made"}));
    project.run_plan().exits(0).never_says("git ignores");
}

#[test]
fn an_edit_to_a_copied_file_and_the_files_of_a_committed_repository_are_kept() {
    let script = "echo NEW=1 >>.env; git init -q app; echo 1 >app/main; git -C app add .; \
        git -C app -c user.name=a -c user.email=a@example.com commit -qm One; git add app";
    let project = ignoring_build(&format!("[tasks.a]\ndescription = '{script}'"));
    project.write(".env", "OLD=1\n").configure(json!({"copy": [".env"]})).run_plan().exits(0).says(".env, app/main");
    assert_eq!(std::fs::read_to_string(kept_in(&project).unwrap().join(".env")).unwrap(), "OLD=1\nNEW=1\n");
}

#[test]
fn the_ignored_file_of_an_agent_that_was_lost_is_kept_too() {
    let project =
        ignoring_build(&format!("[tasks.a]\ndescription = '[ $AOS_ATTEMPT = 2 ] && exit; {WRITE}; barrier a'"));
    let heartbeat = project.start_plan();
    project.await_barrier("a");
    project.supervisor_of("a").kill();
    heartbeat.finish().exits(0).says("cannot commit: src/build/plan.py");
    assert!(kept_in(&project).unwrap().join("src/build/plan.py").exists());
}

#[test]
fn a_copied_file_is_in_no_commit_though_the_agent_stages_or_commits_it() {
    for script in [
        "git add -A",
        "git add -N .env",
        "git add -A; git commit -qm Mine",
        "git add -A; git commit -qm Mine; git rm -q --cached .env; git commit -qm Undo; touch more",
        "git commit -qm Mine --allow-empty; git switch -q --detach; git add -A; git commit -qm Detached",
    ] {
        let plan = format!("[tasks.a]\ndescription = 'echo 1 >work; {script}; false'\nmax_attempts = 1");
        let project = Project::in_worktrees(&plan, &[]);
        project.write(".env", "KEY=of-the-user").configure(json!({"copy": [".env"]})).run_plan().exits(3);
        let history = project.git(&["log", "--all", "--reflog", "--patch"]);
        assert!(history.contains("+++ b/work") && !history.contains("of-the-user"), "{script}\n{history}");
        let subjects = project.git(&["log", "--format=%s", &project.work_branch("a")]);
        assert_eq!(subjects.contains("Mine"), script.contains("Mine"), "{script}");
        project.aos(&["diff", "a"]).says("b/work").never_says("of-the-user");
    }
}

#[test]
fn the_diff_of_a_running_agent_lacks_a_copied_file_that_it_has_committed() {
    let plan = "[tasks.a]\ndescription = 'echo 1 >work; git add -A; git commit -qm Mine; barrier a'";
    let project = Project::in_worktrees(plan, &[]);
    let heartbeat = project.write(".env", "KEY=of-the-user").configure(json!({"copy": [".env"]})).start_plan();
    project.await_barrier("a");
    project.aos(&["diff", "a"]).says("b/work").never_says("of-the-user");
    project.open_barrier("a");
    heartbeat.finish().exits(0);
}
