//! Done is earned: checks, evidence, failures, retries and the goal's criteria.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Project, Running};

#[test]
fn an_agent_that_does_nothing_or_is_denied_its_tools_fails_its_checks() {
    for agent in ["true", r#"echo '{"type":"result","is_error":false,"permission_denials":[{"tool_name":"Write"}]}'"#] {
        let project = Project::with_plan("[tasks.work]\nchecks = ['test -f made']");
        project.agent(agent).run_plan().exits(3).says("the check `test -f made` exited with 1");
        assert_eq!(project.failures_of("work"), ["check"; 3]);
    }
}

#[test]
fn an_agents_work_that_nothing_checked_is_shown_as_unverified() {
    let project = Project::with_plan("[tasks.work]\nacceptance = ['touch acceptance-was-run']");
    project.agent("echo 'All tests pass.'").run_plan().exits(0).says("1 unverified");
    project.aos(&["show", "work"]).says("done, unverified");
    assert_eq!(project.task("work")["verified"], false);
    assert!(!project.has("acceptance-was-run"));
}

#[test]
fn checks_that_passed_already_verify_an_agent_only_if_it_changed_or_left_something() {
    for (agent, is_verified) in [
        ("echo done", false),
        ("touch tracked", false),
        ("echo more >> tracked", true),
        ("echo more >> tracked && git commit -qam more", true),
        ("rm tracked", true),
        ("touch new", true),
        ("echo findings > $AOS_ARTIFACTS/report", true),
    ] {
        let project = Project::with_plan("[tasks.work]\nchecks = ['true']");
        project.write("tracked", "text\n").init_git().agent(agent).run_plan().exits(0);
        assert_eq!(project.task("work")["verified"], is_verified, "{agent}");
    }
}

#[test]
fn with_unchecked_set_to_review_a_person_decides_on_unverified_work() {
    let project = Project::with_plan("[tasks.work]");
    project.configure(json!({"unchecked": "review"})).agent("echo trust me");
    project.run_plan().exits(3).says("nothing verified its work").says("aos approve work");
    project.aos(&["approve", "work", "--yes"]).exits(0).says("trust me").says("UNVERIFIED");
    assert_eq!((&project.goal()["status"], &project.task("work")["verified"]), (&json!("achieved"), &json!(false)));
}

#[test]
fn each_job_leaves_evidence_and_each_artifact_its_hash() {
    let project = Project::with_plan(
        "[tasks.work]\ncommand = 'mkdir $AOS_ARTIFACTS/out; printf report > $AOS_ARTIFACTS/out/a.txt'
        checks = ['echo out; echo err >&2']",
    );
    project.run_plan().exits(0);
    let shown = project.aos(&["show", "work", "--json"]).exits(0).json();
    let check = &shown["attempts"][0]["jobs"][1];
    let outcome = &check["outcome"];
    assert_eq!((&check["command"], &outcome["ending"]["code"]), (&json!("echo out; echo err >&2"), &json!(0)));
    assert_eq!(std::path::Path::new(outcome["folder"].as_str().unwrap()), project.path(""));
    assert!(check["started_at"].as_str().unwrap() <= outcome["ended_at"].as_str().unwrap());
    assert_eq!(project.read(&format!(".aos/{}", outcome["log"]["path"].as_str().unwrap())), "out\nerr\n");
    assert_eq!(outcome["log"]["sha256"], hex::encode(Sha256::digest("out\nerr\n")));
    let artifact =
        json!({"path": "artifacts/work/out/a.txt", "sha256": hex::encode(Sha256::digest("report")), "bytes": 6});
    assert_eq!(project.task("work")["artifacts"], json!([artifact]));
}

#[test]
fn a_pipe_or_a_link_among_the_artifacts_is_listed_and_not_followed() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'cd $AOS_ARTIFACTS; mkfifo pipe; ln -s /dev/zero link'");
    project.run_plan().exits(0).says("achieved");
    let listed = json!([{"path": "artifacts/work/link", "link": "/dev/zero"}, {"path": "artifacts/work/pipe", "unreadable": "not a regular file"}]);
    assert_eq!(project.task("work")["artifacts"], listed);
}

#[test]
fn a_report_from_an_earlier_attempt_is_refused() {
    let project = Project::with_plan("[tasks.work]\ncommand = '[ $AOS_ATTEMPT = 2 ] && barrier second'");
    let heartbeat = project.start_plan();
    project.await_barrier("second");
    let mut late = project.command(&["progress", "still here", "--usd", "9"]);
    late.env("AOS_JOB", &project.jobs_of("work")[0]).env("AOS_ROOT", project.root());
    Running::start(&mut late).finish().exits(1).says("refused");

    project.aos(&["status"]).never_says("still here");
    project.open_barrier("second");
    heartbeat.finish().exits(0);
    assert!(project.goal()["budget"]["spent_usd"].is_null());
}

#[test]
fn with_no_agent_a_failing_criterion_blocks_the_goal_and_shows_its_output() {
    let project = Project::with_plan("checks = ['echo two tests fa\"\"iled; false']\n[tasks.work]\ncommand = 'true'");
    project.run_plan().exits(3).says("aos logs checks");
    project.aos(&["logs", "checks"]).exits(0).says("two tests failed");
    assert_eq!(project.summary(), "work: done");
}
