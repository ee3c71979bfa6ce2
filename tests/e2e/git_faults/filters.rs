//! Repositories whose files pass through git-crypt or Git LFS. `.ci/suites/filters.sh` runs these.

use serde_json::json;

use crate::support::Project;

const EDIT: &str = r#"
    [tasks.a]
    description = "grep -x old data.bin && echo new >>data.bin && cp data.bin more.bin && git status --short >$AOS_ARTIFACTS/status && git diff >/dev/null"
    checks = ["grep -x new data.bin", "grep -x new more.bin", "git diff --quiet"]
    max_attempts = 1"#;

fn filtered_by(filter: &str, install: &[&str]) -> Project {
    let project = Project::in_worktrees(EDIT, &[]);
    project.git(install);
    project.write(".gitattributes", format!("*.bin filter={filter} -text\n")).write("data.bin", "old\n").commit_all();
    project
}

fn assert_edit_is_merged(project: &Project, stored_form: &str) {
    project.run_plan().exits(0);
    assert_eq!(project.read(".aos/artifacts/a/status"), " M data.bin\n?? more.bin\n");
    for file in ["data.bin", "more.bin"] {
        let stored =
            project.program("git").args(["cat-file", "blob", &format!("{}:{file}", project.branch())]).output();
        assert!(stored.unwrap().stdout.starts_with(stored_form.as_bytes()), "{file}");
    }
    project.git(&["merge", "--quiet", &project.branch()]);
    assert_eq!((project.read("more.bin"), project.worktrees()), ("old\nnew\n".into(), 0));
}

#[test]
#[ignore = "needs git-crypt"]
fn agents_and_checks_see_encrypted_files_in_the_clear_and_the_branch_has_them_encrypted() {
    let project = filtered_by("git-crypt", &["crypt", "init"]);
    assert_edit_is_merged(&project, "\0GITCRYPT");
    assert!(project.has(".git/git-crypt/keys/default"));
}

#[test]
#[ignore = "needs git-lfs"]
fn agents_and_checks_see_large_files_and_the_branch_has_pointers() {
    assert_edit_is_merged(&filtered_by("lfs", &["lfs", "install", "--local"]), "version https://git-lfs");
}

#[test]
#[ignore = "needs git-crypt and bubblewrap"]
fn sandboxed_jobs_can_use_git_crypt() {
    assert_edit_is_merged(
        filtered_by("git-crypt", &["crypt", "init"]).configure(json!({"sandbox": true})),
        "\0GITCRYPT",
    );
}

#[test]
#[ignore = "needs git-lfs and bubblewrap"]
fn sandboxed_jobs_can_use_git_lfs_and_cannot_change_the_users_store() {
    let project = filtered_by("lfs", &["lfs", "install", "--local"]);
    let setup = "git cat-file --filters HEAD:data.bin | grep -x old && ! touch $AOS_ROOT/../.git/lfs/objects/new";
    assert_edit_is_merged(project.configure(json!({"sandbox": true, "setup": setup})), "version https://git-lfs");
    assert!(project.files().iter().all(|(path, _)| !path.to_string_lossy().contains(".lfs/")));
}
