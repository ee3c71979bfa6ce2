//! Done is earned: checks, evidence, failures, retries and the goal's criteria.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Project, Running, wait_until};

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
fn a_failing_command_runs_no_check_and_the_first_failing_check_ends_the_attempt() {
    let project = Project::with_plan(
        "[defaults]\nmax_attempts = 1
        [tasks.exits]\ncommand = 'exit 7'\nchecks = ['touch never']
        [tasks.checks]\ncommand = 'true'\nchecks = ['touch first', 'false', 'touch never']
        [tasks.missing]\ncommand = 'no-such-program'",
    );
    project.run_plan().exits(3).says("exited with 7").says("command not found");
    assert!(project.has("first") && !project.has("never"));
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
    let project = Project::with_plan("[tasks.work]\ncommand = '[ $AOS_ATTEMPT = 2 ] && hold second'");
    let heartbeat = project.start_plan();
    project.await_hold("second");
    let mut late = project.command(&["progress", "still here", "--usd", "9"]);
    late.env("AOS_JOB", &project.jobs_of("work")[0]).env("AOS_ROOT", project.root());
    Running::start(&mut late).finish().exits(1).says("refused");

    project.aos(&["status"]).never_says("still here");
    project.release("second");
    heartbeat.finish().exits(0);
    assert!(project.goal()["budget"]["spent_usd"].is_null());
}

#[test]
fn cancelling_one_parent_of_a_diamond_holds_back_only_the_child() {
    let project = Project::with_plan(
        "[tasks.top]\ncommand = 'true'
        [tasks.left]\ncommand = 'true'\ndepends_on = ['top']
        [tasks.right]\ncommand = 'true'\ndepends_on = ['top']
        [tasks.bottom]\ncommand = 'true'\ndepends_on = ['left', 'right']",
    );
    project.apply().aos(&["cancel", "left"]).exits(0);
    project.run().exits(3);
    assert_eq!(project.summary(), "top: done, left: cancelled, right: done, bottom: pending");
    project.aos(&["status"]).exits(3).says("bottom waits for left, which was cancelled").says("aos retry left");

    project.aos(&["cancel", "bottom"]).exits(0);
    project.aos(&["status"]).exits(0).says("achieved").says("2 of 2 done");
}

#[test]
fn a_task_out_of_attempts_blocks_the_goal_and_gets_no_fresh_set() {
    let project =
        Project::with_plan("checks = ['test -f made']\n[tasks.work]\nmax_attempts = 2\nchecks = ['test -f made']");
    project.agent("true").run_plan().exits(3).says("failed after 2 attempts").says("aos retry work");
    project.aos(&["tick"]).exits(3);
    project.run_plan().exits(3);
    assert_eq!((project.summary().as_str(), project.starts().len()), ("work: failed", 2));
    assert!(project.goal()["blocked_reason"].as_str().unwrap().contains("work failed"));

    project.agent("touch made").aos(&["retry", "work"]).exits(0);
    assert_eq!(project.goal()["status"], "active");
    project.run().exits(0);
    assert_eq!(project.task("work")["attempts"], 3);
}

#[test]
fn a_persons_own_fix_is_verified_without_running_the_work_again() {
    let project = Project::with_plan("[tasks.work]\nmax_attempts = 1\nchecks = ['test -f fixed']");
    project.agent("echo ran >> ran").run_plan().exits(3);
    project.write("fixed", "").aos(&["retry", "work", "--checks-only"]).exits(0);
    project.run().exits(0);
    assert_eq!((project.lines("ran").len(), &project.task("work")["verified"]), (1, &json!(true)));
}

#[test]
fn the_wait_before_a_retry_doubles_and_a_person_can_cut_it_short() {
    let project = Project::with_plan("[tasks.work]\nmax_attempts = 5\ncommand = 'false'");
    let _heartbeat = project.configure(json!({"retry_delay_s": 1000})).start_plan();
    for (failures, wait) in [(1, "retries in 16m"), (2, "retries in 33m")] {
        wait_until("it has failed", || project.failures_of("work").len() == failures);
        let status = project.aos(&["status"]).exits(0).stdout;
        let minute_less = wait.replace("16m", "15m").replace("33m", "32m");
        assert!(status.contains(wait) || status.contains(&minute_less), "{status}");
        project.aos(&["retry", "work"]).exits(0);
    }
}

#[test]
fn an_unmet_criterion_gets_one_follow_up_task_with_the_failing_output() {
    let project = Project::with_plan(
        "checks = ['test -f made || { echo made is mis\"\"sing; false; }']\n[tasks.work]\ncommand = 'true'",
    );
    project.agent("cp $AOS_TASK_PROMPT_FILE made").run_plan().exits(0);
    assert_eq!(project.summary(), "work: done, meet-checks: done");
    assert!(project.read("made").contains("made is missing"));
    assert_eq!(project.goal()["success_criteria"][0]["met"], true);
}

#[test]
fn a_criterion_that_its_follow_up_does_not_meet_blocks_the_goal() {
    // It passes as the follow-up's own check, and fails as the goal's.
    let project =
        Project::with_plan("checks = ['test -n \"$AOS_TASK_ID\" -o -f mended']\n[tasks.work]\ncommand = 'true'");
    project.agent("true").run_plan().exits(3).says("unmet after its follow-up task meet-checks").says("aos resume");
    project.run().exits(3);
    assert_eq!(project.tasks().len(), 2);

    project.write("mended", "").aos(&["resume"]).exits(0);
    project.run().exits(0);
}

#[test]
fn with_no_agent_a_failing_criterion_blocks_the_goal_and_shows_its_output() {
    let project = Project::with_plan("checks = ['echo two tests fa\"\"iled; false']\n[tasks.work]\ncommand = 'true'");
    project.run_plan().exits(3).says("aos logs checks");
    project.aos(&["logs", "checks"]).exits(0).says("two tests failed");
    assert_eq!(project.summary(), "work: done");
}

#[test]
fn a_criterion_in_prose_is_met_by_the_task_planned_for_it() {
    let project = Project::with_plan("success_criteria = [{ id = 'docs', text = 'The API is documented' }]");
    project.agent("cp $AOS_TASK_PROMPT_FILE prompt").run_plan().exits(0).says("unverified");
    assert!(project.read("prompt").contains("The API is documented"));
    assert_eq!(project.tasks()[0]["planned_for"], "docs");
}
