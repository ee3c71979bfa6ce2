//! Names that differ only in case. These hold on any disk, and matter on one that ignores case.

use crate::support::Project;

const RECORD: &str = "echo $AOS_TASK_ID >$AOS_ARTIFACTS/id; touch $(echo $AOS_TASK_ID | cksum | cut -c1-6); \
    printf \"%s\\n\" $AOS_ARTIFACTS $PWD $(git branch --show-current) >$HOME/names.$(echo $AOS_TASK_ID | tr A-Z 0)";

fn task(id: &str) -> String {
    format!("[tasks.{id}]\ndescription = '{RECORD}'\nchecks = ['grep -x $AOS_TASK_ID $AOS_ARTIFACTS/id']\n")
}

fn assert_apart(project: &Project) {
    let [upper, lower] = ["names.0-0", "names.a-b"].map(|name| project.read_home(name).to_lowercase());
    assert_eq!((upper.lines().count(), lower.lines().count()), (3, 3));
    upper.lines().zip(lower.lines()).for_each(|(one, other)| assert_ne!(one, other));
}

#[test]
fn ids_that_differ_only_in_case_get_their_own_folders_and_branches() {
    let plan = task("A-B") + &task("a-b");
    let project = Project::in_worktrees(&plan, &[]);
    project.run_plan().exits(0);
    assert_apart(&project);
    assert_eq!((project.merged().len(), project.worktrees(), project.branches().len()), (2, 0, 2));

    project.git(&["merge", "--quiet", &project.branch()]);
    project.write_plan(&format!("{plan}[tasks.c]\ncommand = 'true'")).run_plan().exits(0);
    assert_eq!(project.read(".aos/artifacts/A-B/id"), "A-B\n", "the first keeps its plain name");
    let second = project.task("a-b")["artifacts"][0]["path"].as_str().unwrap().to_owned();
    assert_eq!(project.read(&format!(".aos/{second}")), "a-b\n");
}

#[test]
fn a_task_keeps_its_names_when_one_that_differs_only_in_case_is_added_before_it() {
    let gate = "[tasks.gate]\ncommand = 'true'\napproval = 'before'\n";
    let project = Project::in_worktrees(&(task("A-B") + gate), &[]);
    project.run_plan().exits(3);
    project.write_plan(&(task("a-b") + &task("A-B") + gate)).run_plan().exits(3);
    assert_apart(&project);
    assert_eq!(project.read(".aos/artifacts/A-B/id"), "A-B\n");
}

/// The hard link stands in for a disk that ignores case, where the old name still opens the file.
#[test]
fn a_rename_that_changes_only_case_leaves_one_file() {
    let plan = r#"
        [tasks.plain]
        description = "mv one One; echo new >>One"
        [tasks.staged]
        description = "git mv two Two; ln Two two || true"
        [tasks.folder]
        description = "mv docs Docs; touch Docs/new"
        [tasks.later]
        description = "touch later"
        checks = ["ls | grep -x Docs"]
        depends_on = ["folder"]"#;
    let project = Project::in_worktrees(plan, &[("one", "1\n"), ("two", "2\n"), ("docs/old", "3\n")]);
    project.git(&["config", "core.ignoreCase", "true"]);
    project.run_plan().exits(0);
    assert_eq!(project.files_on_branch(), [".gitignore", "Docs/new", "Docs/old", "One", "Two", "later", "plan.toml"]);
    assert_eq!(project.on_branch("One"), "1\nnew\n");
}
