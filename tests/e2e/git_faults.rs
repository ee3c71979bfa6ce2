//! A git that fails or is killed, and what a killed one leaves behind.

mod case;
#[cfg(target_os = "linux")]
mod filters;
mod left_out;
mod leftovers;
#[cfg(target_os = "linux")]
mod permissions;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use crate::support::{Project, Ran, Running};

const ONE: &str = "[tasks.a]\ndescription = 'touch a'\nchecks = ['test -e a']";
const FATAL: &str = "echo 'fatal: the disk is failing' >&2; exit 128";

/// Runs the goal with a git that runs `fault` first, whenever its arguments hold `words`.
fn run_with_faulty_git(project: &Project, words: &str, fault: &str) -> Ran {
    let git = project.home().join("git");
    let script = format!("#!/bin/sh\ncase \"$*\" in *'{words}'*) {fault} ;; esac\nPATH=${{PATH#*:}} exec git \"$@\"");
    fs::write(&git, script).unwrap();
    fs::set_permissions(&git, PermissionsExt::from_mode(0o700)).unwrap();
    let mut run = project.command(&["run", "--exit-when", "idle"]);
    let path = run.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH")).unwrap();
    let path = format!("{}:{}", project.home().display(), path.display());
    Running::start(run.env("PATH", path)).finish()
}

#[test]
fn a_git_that_fails_has_not_answered_no() {
    for (question, fault) in [
        ("HEAD^{commit}", FATAL),
        ("HEAD^{commit}", "echo 'error: the disk is failing' >&2; exit 1"),
        ("commit.gpgSign", FATAL),
        ("promisor", FATAL),
        ("--is-ancestor", FATAL),
        ("--verify --quiet HEAD", FATAL),
        ("merge-tree", "PATH=${PATH#*:} git \"$@\"; echo 'fatal: the disk is failing' >&2; exit 128"),
    ] {
        let project = Project::in_worktrees(ONE, &[]);
        run_with_faulty_git(project.apply(), question, fault).exits(3).says("the disk is failing");
    }
}

#[test]
fn work_is_not_done_if_git_cannot_say_what_it_changed() {
    let project = Project::in_worktrees(&format!("{ONE}\nmax_attempts = 1"), &[]);
    run_with_faulty_git(project.apply(), "-z --name-only --end-of-options", FATAL).exits(3).says("the disk is failing");
    assert_eq!(project.summary(), "a: failed");
}

#[test]
fn a_head_whose_commit_is_missing_is_not_an_empty_repository() {
    let project = Project::in_worktrees(ONE, &[]);
    project.write(".git/refs/heads/main", format!("{}\n", "1".repeat(40)));
    project.run_plan().exits(3).says("the commit of HEAD is missing");
    assert!(project.starts().is_empty());
}

#[test]
fn a_branch_that_was_deleted_and_collected_is_no_error() {
    let plan = format!("{ONE}\n[tasks.b]\ndescription = 'touch b; false'\nmax_attempts = 1");
    let project = Project::in_worktrees(&plan, &[]);
    project.run_plan().exits(3);
    project.aos(&["cancel", "b"]).exits(0);
    project.run().exits(0);
    project.git(&["cherry-pick", "-x", &project.branch()]);
    project.git(&["branch", "-D", &project.branch()]);
    project.aos(&["clean", "--yes"]).exits(0).says("unmerged");
    project.git(&["reflog", "expire", "--expire=now", "--all"]);
    project.git(&["gc", "--quiet", "--prune=now"]);
    project.write_plan(&format!("{ONE}\n[tasks.c]\ndescription = 'touch c'")).run_plan().exits(0);
}

#[test]
fn an_old_lock_on_the_packed_refs_is_named_and_neither_waited_for_nor_removed() {
    let project = Project::in_worktrees(ONE, &[]);
    // A git that waits at all now waits for ever.
    project.git(&["config", "core.packedRefsTimeout", "-1"]);
    let lock = project.path(".git/packed-refs.lock");
    File::create(&lock).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();

    project.run_plan().exits(0).says("packed-refs.lock");
    assert_eq!((project.merged().len(), project.worktrees()), (1, 0));
    assert!(project.branches().contains(&project.work_branch("a")));

    fs::remove_file(lock).unwrap();
    project.aos(&["clean"]).exits(0);
    assert_eq!(project.branches(), [project.branch(), "main".into()]);
}

#[test]
fn a_move_of_the_branch_that_is_lost_every_time_asks_a_person_and_loses_no_work() {
    let project = Project::in_worktrees(ONE, &[]);
    let ran = run_with_faulty_git(project.apply(), "update-ref -d", "kill -9 $PPID; exit 1");
    ran.exits(3).says("lost with its supervisor 20 times in a row");
    project.run().exits(0);
    assert_eq!((project.merged().len(), project.branches()), (1, vec![project.branch(), "main".into()]));
}
