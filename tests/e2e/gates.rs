//! A gated step waits for a person, and an approval covers only what that person saw.

use serde_json::json;

use crate::support::Project;

const DEPLOY: &str = "[tasks.deploy]\ncommand = 'echo deployed >> ran'\napproval = 'before'";

/// The hash that `approve` shows, without approving.
fn shown_hash(project: &Project, task: &str) -> String {
    let shown = project.aos(&["approve", task]).exits(1).says("no terminal").says("--yes").stdout;
    shown.lines().find_map(|line| line.strip_prefix("Hash")).unwrap().trim().to_owned()
}

#[test]
fn a_gated_task_waits_through_ticks_and_restarts_until_it_is_approved() {
    let project = Project::with_plan(DEPLOY);
    let heartbeat = project.configure(json!({"interval_s": 1})).start_plan();
    project.await_ticks(2);
    heartbeat.kill();
    project.aos(&["tick"]).exits(3);
    project.run().exits(3).says("deploy needs your approval to start").says("aos approve deploy");
    assert!(!project.has("ran"));

    let hash = shown_hash(&project, "deploy");
    project.aos(&["approve", "deploy", "--hash", &hash]).exits(0).says("echo deployed >> ran");
    project.run().exits(0);
    let approval = project.await_event("approved");
    assert_eq!((&approval["type"], &approval["actor"]), (&json!("human.note"), &json!("human")));
    assert!(approval["data"]["hash"].as_str().unwrap().starts_with(&hash));
    assert_eq!(project.lines("ran").len(), 1);
}

#[test]
fn no_steering_command_works_inside_a_job() {
    let commands = "approve deploy --yes|approve --edits --yes|reject deploy no|budget --max-usd 99|add more|\
        cancel deploy|cancel|retry deploy|pause|resume|note --pin hello|answer deploy yes|clean --yes|stop|repair|apply plan.toml|run|tick|init --agent-command evil";
    let project = Project::with_plan(&format!("[tasks.sly]\n{DEPLOY}"));
    let tries: String =
        commands.split('|').map(|command| format!("aos {command} 2>> said; echo $? >> codes\n")).collect();
    project.agent(&(tries + "aos status > seen; true")).run_plan().exits(3);

    let count = commands.split('|').count();
    assert_eq!(project.lines("codes"), vec!["1"; count]);
    assert_eq!(project.read("said").matches("this command is for people").count(), count);
    assert!(project.read("seen").contains("deploy needs your approval"));
    assert_eq!(project.summary(), "sly: done, deploy: ready");
}

#[test]
fn an_approval_is_void_once_the_commit_changes() {
    let project = Project::with_plan("[tasks.deploy]\napproval = 'before'");
    project.agent("touch ran").init_git().apply();
    let hash = shown_hash(&project, "deploy");
    project.aos(&["approve", "deploy", "--yes"]).exits(0);

    project.write("code", "changed").commit_all().run().exits(3).says("aos approve deploy");
    assert_eq!(project.events_of("approval_voided").len(), 1);
    project.aos(&["approve", "deploy", "--hash", &hash]).exits(1).says("has changed");
    assert!(!project.has("ran"));
}

#[test]
fn a_yes_to_a_question_that_has_gone_stale_approves_nothing() {
    let project = Project::with_plan(DEPLOY);
    let mut question = project.apply().start_on_terminal(&["approve", "deploy"]);
    question.await_text("Approve?");
    project.edit_task("deploy", |task| task["command"] = json!("touch ran"));
    question.press("y\n").exits(1).await_text("has changed");
    assert!(project.events_of("approved").is_empty());
}

#[test]
fn only_a_yes_or_the_right_hash_approves() {
    let project = Project::with_plan(DEPLOY);
    project.apply().start_on_terminal(&["approve", "deploy"]).await_text("[y/N]").press("\n").exits(3);
    let hash = shown_hash(&project, "deploy");
    for wrong in ["", &hash[..1], "0123456789ab"] {
        project.aos(&["approve", "deploy", "--yes", "--hash", wrong]).exits(1);
    }
    assert!(project.events_of("approved").is_empty());
}

#[test]
fn a_start_is_approved_only_with_its_dependencies_results_in_view() {
    let project =
        Project::with_plan(&format!("[tasks.build]\ncommand = 'echo version\\ 7'\n{DEPLOY}\ndepends_on = ['build']"));
    project.apply().aos(&["approve", "deploy", "--yes"]).exits(1).says("not all done");
    project.aos(&["approve", "build", "--yes"]).exits(1).says("not waiting for approval");
    project.run().exits(3);
    project.aos(&["approve", "deploy", "--yes"]).exits(0).says("version 7");
}

#[test]
fn an_approved_deploy_that_is_lost_in_a_crash_asks_again() {
    let project =
        Project::with_plan("[tasks.deploy]\ncommand = 'echo deployed >> ran; barrier deploy'\napproval = 'before'");
    let hash = shown_hash(project.apply(), "deploy");
    project.aos(&["approve", "deploy", "--hash", &hash]).exits(0);
    let heartbeat = project.start(&["run"]);
    project.await_barrier("deploy");
    heartbeat.kill();
    project.supervisor_of("deploy").kill();

    project.run().exits(3).says("aos approve deploy");
    assert_eq!(project.lines("ran").len(), 1);
    project.aos(&["approve", "deploy", "--hash", &hash]).exits(1);
    project.aos(&["approve", "deploy"]).says("lost");
}

#[test]
fn rejected_work_is_tried_again_with_the_reason_and_holds_its_dependents_back() {
    let project = Project::with_plan(
        "[tasks.cart]\napproval = 'after'\nchecks = ['true']\n[tasks.ship]\ncommand = 'true'\ndepends_on = ['cart']",
    );
    project.agent("cp $AOS_TASK_PROMPT_FILE prompt; echo try $AOS_ATTEMPT");
    project.run_plan().exits(3).says("cart passed its checks and needs your approval");
    let first_hash = shown_hash(&project, "cart");
    project.aos(&["reject", "cart", "Totals must not go below zero"]).exits(0);

    project.run().exits(3);
    assert_eq!(project.summary(), "cart: needs_review, ship: pending");
    assert!(project.read("prompt").contains("Totals must not go below zero"));
    project.aos(&["approve", "cart", "--hash", &first_hash]).exits(1);
    project.aos(&["approve", "cart", "--yes"]).exits(0).says("try 2");
    project.run().exits(0);
}

#[test]
fn a_rejected_start_never_runs_until_it_is_retried_and_approved() {
    let project = Project::with_plan(DEPLOY);
    project.apply().aos(&["reject", "deploy", "Not on a Friday"]).exits(0).says("aos retry deploy");
    project.run().exits(3).says("Not on a Friday");
    project.aos(&["retry", "deploy"]).exits(0);
    project.run().exits(3).says("aos approve deploy");
    assert!(!project.has("ran"));
}
