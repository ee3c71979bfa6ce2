//! What tools write as a side effect stays out of commits, even where git does not ignore it.

use crate::support::Project;

const LITTER: &str = "mkdir -p src/__pycache__ web/node_modules/a env/lib out/debug; echo work >src/a.py; \
    touch src/__pycache__/a.pyc src/.DS_Store .coverage env/pyvenv.cfg env/lib/a.py out/CACHEDIR.TAG out/debug/a; \
    (cd web/node_modules/a; seq 5000 | xargs touch)";

#[test]
fn by_products_stay_out_even_if_the_agent_commits_them() {
    for ending in ["", "; git add -A; git commit -qm All"] {
        let project =
            Project::in_worktrees(&format!("[tasks.a]\ndescription = '{LITTER}{ending}'\nchecks = ['true']"), &[]);
        project.run_plan().exits(0);
        assert_eq!(project.files_on_branch(), [".gitignore", "plan.toml", "src/a.py"]);
    }
}

#[test]
fn fixtures_and_folders_that_the_project_tracks_are_work() {
    let files = ["action/node_modules/new.js", "build/plan.py", "tests/fixtures/app/node_modules/a.js"];
    let script = format!("for file in {}; do mkdir -p ${{file%/*}}; echo $file >$file; done", files.join(" "));
    let project =
        Project::in_worktrees(&format!("[tasks.a]\ndescription = '{script}'"), &[("action/node_modules/old.js", "")]);
    project.run_plan().exits(0);
    assert_eq!(files.map(|file| project.on_branch(file).trim().to_owned()), files);
}

#[test]
fn an_outsized_change_waits_for_a_person() {
    for (script, reason) in [
        ("head -c 12000000 /dev/zero >dump.bin", "dump.bin: adds 11 MiB"),
        (
            "for n in 1 2 3 4 5 6; do head -c 900000$n /dev/zero >$n; done",
            "6: is the largest part of a change that adds 51 MiB",
        ),
        ("touch a; mkdir -p out/all; cd out/all; seq 1000 | xargs touch", "out/all: the change adds 1,001 files"),
    ] {
        let project = Project::in_worktrees(&format!("[tasks.a]\ndescription = '{script}'\nchecks = ['true']"), &[]);
        project.configure(serde_json::json!({"test_guard": "off"})).run_plan().exits(3);
        project.aos(&["status"]).says("is unusually large").says(reason);
        assert_eq!((project.summary(), project.merged().len()), ("a: needs_review".into(), 0));
        project.aos(&["approve", "a", "--yes"]).exits(0);
        project.run().exits(0);
        assert_eq!(project.merged().len(), 1);
    }
}
