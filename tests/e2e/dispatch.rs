//! Which task starts when, on which agent, and what it is told.

mod environment;
mod pushing;

use serde_json::json;

use crate::support::Project;

#[test]
fn no_more_than_max_parallel_run_and_each_has_an_agent_of_its_own() {
    let project = Project::with_plan("[tasks.a]\n[tasks.b]\n[tasks.c]\n[tasks.d]");
    let heartbeat = project.configure(json!({"max_parallel": 3})).agent("barrier work").start_plan();
    project.await_barrier_times("work", 3);
    project.aos(&["status"]).says("waits for a free slot (max_parallel is 3)");
    let agents = project.json("state/agents.json");
    let held: Vec<_> = agents.as_array().unwrap().iter().map(|agent| &agent["current_task"]).collect();
    assert_eq!(held, ["a", "b", "c"]);
    project.open_barrier("work");
    heartbeat.finish().exits(0);
}

#[test]
fn with_no_agent_a_task_waits_and_says_how_to_name_one() {
    let project = Project::with_plan("[tasks.work]\n[tasks.plain]\ncommand = 'true'");
    project.run_plan().exits(3).says("work has nothing to run it").says("→ aos init\n");
    assert_eq!(project.summary(), "work: ready, plain: done");
    project.aos(&["init", "--agent-command", "true"]).exits(0);
    project.run().exits(0);
}

#[test]
fn a_job_runs_in_the_project_with_its_variables() {
    let project = Project::with_plan("budget = { max_usd = 3 }\n[tasks.work]");
    project.agent("env > env; printf %s \"$AOS_TASK_PROMPT\" | cmp - $AOS_TASK_PROMPT_FILE").apply();
    project.write("deep/down/file", "");
    crate::support::Running::start(project.command(&["run"]).current_dir(project.path("deep/down"))).finish().exits(0);

    let (root, goal, job) = (project.root(), project.goal()["id"].take(), &project.jobs_of("work")[0]);
    for wanted in [
        "AOS_TASK_ID=work".into(),
        "AOS_ATTEMPT=1".into(),
        "AOS_BUDGET_USD=3".into(),
        format!("AOS_JOB={job}"),
        format!("AOS_GOAL_ID={}", goal.as_str().unwrap()),
        format!("AOS_ROOT={}", root.display()),
        format!("AOS_ARTIFACTS={}/artifacts/work", root.display()),
    ] {
        assert!(project.lines("env").contains(&wanted), "{wanted} is not in {}", project.read("env"));
    }
}

#[test]
fn the_prompt_holds_all_that_the_agent_needs_and_on_a_retry_the_end_of_the_failure() {
    let project = Project::with_plan(
        "title = 'Goal title'\ndescription = 'Goal description'
        [tasks.before]\ncommand = 'echo earlier\\ result'
        [tasks.work]\ntitle = 'Task title'\ndescription = 'Task brief'\ndepends_on = ['before']
        inputs = { currency = 'EUR' }\noutput_contract = 'The contract'\nacceptance = ['Reads well']\nscope = ['prompt-*']
        checks = ['seq 100000; test $AOS_ATTEMPT = 2']",
    );
    project.agent("cp $AOS_TASK_PROMPT_FILE prompt-$AOS_ATTEMPT").apply();
    for note in
        [&["note", "For all"][..], &["note", "--task=work", "For this"], &["note", "--task=before", "Not yours"]]
    {
        project.aos(note).exits(0);
    }
    project.run().exits(0);

    let (first, second) = (project.read("prompt-1"), project.read("prompt-2"));
    let wanted = "Goal title|Goal description|Task title|Task brief|EUR|The contract|Reads well|seq 100000;|\
        prompt-*|earlier result|For all|For this";
    for part in wanted.split('|') {
        assert!(first.contains(part) && second.contains(part), "{part} is not in:\n{first}");
    }
    assert!(!first.contains("Not yours") && !first.contains("failed"));
    assert!(second.contains("99999\n100000") && second.contains("attempt 2 of 3") && second.len() < 10_000);
}
