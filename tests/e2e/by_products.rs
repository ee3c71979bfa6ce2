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
