//! A job is known by its place in the process tree, whatever has become of its variables.

use crate::support::Project;

const DEPLOY: &str = "[tasks.deploy]\ncommand = 'touch deployed'\napproval = 'before'";
const AOS: &str = env!("CARGO_BIN_EXE_aos");

#[test]
fn a_job_that_has_lost_its_variables_cannot_approve() {
    let approve = format!("{AOS} approve deploy --yes 2>> said");
    let ways = [
        format!("env -u AOS_JOB {approve}"),
        format!("AOS_JOB= {approve}"),
        format!("env -i {approve}"),
        format!("AOS_ROOT=/elsewhere {AOS} --root . approve deploy --yes 2>> said"),
        // No process of the job has the variables here, and in the second case none is its parent.
        format!("exec env -i /bin/sh -c '{approve}'"),
        format!(
            "exec env -i PATH=$PATH /bin/sh -c '(({approve}; touch tried) &); until test -e tried; do sleep 0.05; done'"
        ),
    ];
    for way in ways {
        let project = Project::with_plan(&format!("[tasks.sly]\nmax_attempts = 1\n{DEPLOY}"));
        project.agent(&way).run_plan().exits(3);
        assert!(project.read("said").contains("this command is for people"), "{way}: {}", project.read("said"));
        assert!(project.events_of("approved").is_empty(), "{way}");
    }
}

#[test]
fn a_job_cannot_steer_another_root() {
    let other = Project::with_plan(DEPLOY);
    other.apply();
    let project = Project::with_plan("[tasks.sly]");
    let approve = format!("{AOS} --root {} approve deploy --yes 2>> said", other.root().display());
    project.agent(&format!("{approve}; env -i {approve}; true")).run_plan().exits(0);
    assert_eq!(project.read("said").matches("this command is for people").count(), 2);
    assert!(other.events_of("approved").is_empty());
}

#[test]
fn a_job_steers_a_root_that_it_made_but_the_jobs_of_that_root_do_not() {
    let inner = "title = 'Inner'\nbudget = { max_ticks = 99 }\n\
        [tasks.sly]\ncommand = 'aos approve deploy --yes 2> said; true'\n\
        [tasks.deploy]\ncommand = 'touch deployed'\napproval = 'before'\ndepends_on = ['sly']";
    let project = Project::with_plan("[tasks.nested]\nmax_attempts = 1");
    project.write("inner/plan.toml", inner).agent(
        "cd inner; export AOS_ROOT=$PWD/.aos; aos run plan.toml --exit-when idle; aos approve deploy --yes && aos run",
    );
    project.run_plan().exits(0);
    assert!(project.has("inner/deployed") && project.read("inner/said").contains("this command is for people"));
}

#[test]
fn an_agent_in_a_worktree_reports_its_spend_without_our_variables() {
    let plan = format!("budget = {{ max_usd = 5 }}\n[tasks.a]\ndescription = 'env -i {AOS} progress --usd 2'");
    let project = Project::in_worktrees(&plan, &[]);
    project.run_plan().exits(0);
    assert_eq!(project.goal()["budget"]["spent_usd"], 2.0);
}
