//! What one job does to its worktree breaks no other job, and nothing outside that worktree.

use serde_json::json;

use crate::support::Project;

const FILES: [(&str, &str); 2] = [("src/code", "code\n"), ("kept", "kept\n")];
const RECORDS: &str = "$(git rev-parse --git-dir)";

#[test]
fn nothing_that_a_check_leaves_in_the_lane_fails_the_next_task() {
    for damage in [
        format!("touch {RECORDS}/index.lock {RECORDS}/HEAD.lock"),
        format!("echo broken >{RECORDS}/index"),
        format!("echo broken >{RECORDS}/HEAD"),
        format!("rm -r {RECORDS}"),
        "rm .git".into(),
        "rm .git; git init -q".into(),
        "git init -q nested; git init -q src".into(),
        "rm -r src; ln -s $AOS_ROOT/../src src".into(),
        "rm kept; mkfifo kept".into(),
        "git update-index --skip-worktree kept; echo changed >kept".into(),
        "git update-index --assume-unchanged kept; echo changed >kept".into(),
        "git sparse-checkout set nothing".into(),
        "git worktree lock .".into(),
        "here=$PWD; cd /; rm -r $here".into(),
        "here=$PWD; cd /; rm -r $here; ln -s gone $here".into(),
        "here=$PWD; cd /; rm -r $here; ln -s $AOS_ROOT/.. $here".into(),
    ] {
        let sees_the_commit = "grep -x code src/code && grep -x kept kept && test -e b -a ! -e nested -a ! -e src/.git";
        let plan = format!(
            "[tasks.a]\ndescription = 'touch a'\nchecks = [{}]\nmax_attempts = 1
            [tasks.b]\ndescription = 'touch b'\nchecks = ['{sees_the_commit}']\nmax_attempts = 1\ndepends_on = ['a']",
            json!(damage)
        );
        let project = Project::in_worktrees(&plan, &FILES);
        let ran = project.run_plan();
        assert_eq!(
            (ran.code, project.merged().len(), project.worktrees()),
            (Some(0), 2, 0),
            "{damage}\n{}",
            ran.stdout
        );
        assert_eq!(project.git(&["status", "--short"]), "", "{damage}");
    }
}

#[test]
fn an_agents_work_is_merged_whatever_it_did_to_git_or_to_its_folders() {
    for (damage, files) in [
        (format!("rm {RECORDS}/index"), &["kept", "new", "src/code"][..]),
        ("rm .git; git init -q".into(), &["kept", "new", "src/code"]),
        ("mv src lib; ln -s lib src".into(), &["kept", "lib/code", "new", "src"]),
        ("echo kept >>.gitignore; git rm -q --cached kept".into(), &["new", "src/code"]),
    ] {
        let plan = format!("[tasks.a]\ndescription = {}\nmax_attempts = 1", json!(format!("touch new; {damage}")));
        let project = Project::in_worktrees(&plan, &FILES);
        project.run_plan().exits(0);
        let mut merged = project.files_on_branch();
        merged.retain(|name| name != ".gitignore" && name != "plan.toml");
        assert_eq!(merged, files, "{damage}");
    }
}

#[test]
fn an_agent_that_removes_or_replaces_its_worktree_fails_and_its_retry_gets_a_new_one() {
    for replacement in ["true", "ln -s gone $here", "ln -s $AOS_ROOT/.. $here", "touch $here"] {
        let script = format!("touch new; [ $AOS_ATTEMPT = 2 ] && exit; here=$PWD; cd /; rm -r $here; {replacement}");
        let project = Project::in_worktrees(&format!("[tasks.a]\ndescription = '{script}'"), &FILES);
        project.run_plan().exits(0).says("its worktree was removed or replaced");
        assert!(project.files_on_branch().contains(&"new".into()), "{replacement}");
        assert_eq!((project.git(&["status", "--short"]), project.worktrees()), (String::new(), 0), "{replacement}");
    }
}
