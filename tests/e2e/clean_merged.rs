//! `aos clean` over all goals of a project, and `aos clean --merged`.

use crate::support::Project;

/// Queues a goal whose two commits write the file `name`, and returns its branch.
fn queue_work(project: &Project, name: &str, more: &str) -> String {
    let first = format!("[tasks.a]\ncommand = 'echo one >{name}'\n");
    let second = format!("[tasks.b]\ncommand = 'echo two >>{name}'\ndepends_on = ['a']\n");
    format!("aos/{}", project.queue_plan(name, &(first + &second + more), &[]))
}

fn branches_of_goals(project: &Project) -> Vec<String> {
    project.branches().into_iter().filter(|name| name.starts_with("aos/")).collect()
}

#[test]
fn only_the_branches_of_ended_goals_whose_work_is_in_the_base_are_deleted() {
    let project = Project::in_worktrees("", &[]);
    let [extended, merged, partly, rebased, squashed, viewed] =
        ["extended", "merged", "partly", "rebased", "squashed", "viewed"].map(|name| queue_work(&project, name, ""));
    let open = queue_work(&project, "open", "[tasks.gate]\ncommand = 'true'\napproval = 'before'");
    project.run().exits(3);
    for branch in [&extended, &merged, &open] {
        project.git(&["merge", "--no-edit", branch]);
    }
    project.git(&["cherry-pick", &format!("{partly}~1")]);
    project.git(&["cherry-pick", &format!("{rebased}~1"), &rebased]);
    project.git(&["merge", "--squash", &squashed]);
    project.commit_all().write("squashed", "rewritten since\n").commit_all();
    project.git(&["switch", "--quiet", &extended]);
    project.write("mine", "").commit_all();
    project.git(&["switch", "--quiet", "--detach", &viewed]);

    project.aos(&["clean", "--merged", "--dry-run"]).exits(0).says(&squashed).says("Nothing was deleted");
    project.aos(&["--in", "merged", "clean", "--merged"]).exits(0).says(&merged).says("Deleted 1 branch.");
    for command in ["status", "report"] {
        project.aos(&["--in", "merged", command]).exits(0).says("has all of this work").never_says("git merge");
    }
    project.aos(&["clean", "--merged"]).exits(0).says("Deleted 2 branches.");
    assert_eq!(branches_of_goals(&project), [extended, open, partly, viewed]);
}

#[test]
fn a_merged_branch_stays_while_it_is_checked_out_continued_or_followed() {
    let project = Project::in_worktrees("", &[]);
    let branches = ["continued", "followed", "mine"].map(|name| queue_work(&project, name, ""));
    project.run().exits(0);
    for branch in &branches {
        project.git(&["merge", "--no-edit", branch]);
    }
    project.aos(&["--in", "continued", "continue", "More"]).exits(0);
    project.queue_plan("next", "[tasks.a]\ncommand = 'true'", &["--after", "followed"]);
    project.git(&["switch", "--quiet", &branches[2]]);
    project.aos(&["clean", "--merged"]).exits(0).says("No ended goal has a branch that is merged");
    assert_eq!(branches_of_goals(&project), branches);
}

#[test]
fn clean_takes_the_leftovers_of_every_goal_but_not_the_worktree_of_an_open_task() {
    let project = Project::in_worktrees("", &[]);
    let failing = "[tasks.a]\ndescription = 'touch a; false'\nmax_attempts = 1";
    let (failed, cancelled) = (project.queue_plan("failed", failing, &[]), project.queue_plan("gone", failing, &[]));
    let waiting = project.queue_plan("waiting", "[tasks.a]\ndescription = 'touch a'\napproval = 'after'", &[]);
    project.run().exits(3);
    project.aos(&["--in", &cancelled, "cancel", "--yes"]).exits(0);
    project.aos(&["clean", "--yes"]).exits(0).says(&failed).says(&cancelled).never_says(&waiting);
    let left: Vec<String> = project.branches().into_iter().filter(|name| name.starts_with("aos-work/")).collect();
    assert_eq!(left, [format!("aos-work/{waiting}/a")]);
}
