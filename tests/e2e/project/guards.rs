//! One goal's agent must not loosen the rules of another goal, or of the project.

use serde_json::json;

use super::shared_folder;

#[test]
fn an_agent_cannot_use_a_persons_commands_on_any_goal() {
    let project = shared_folder(1);
    let gated = project.queue_plan("gated", "[tasks.deploy]\ncommand = 'touch deployed'\napproval = 'before'", &[]);
    project.write_plan("[tasks.a]\ncommand = 'true'");
    let commands = format!("'--in {gated} approve deploy --yes' 'queue more' 'apply plan.toml' 'continue more'");
    project.agent(&format!("unset AOS_ROOT; for words in {commands}; do aos $words 2>>refused; done; aos note mine"));
    let agents = project.queue(&["try"]);
    project.run().exits(3);
    assert_eq!(project.read("refused").matches("this command is for people").count(), 4);
    assert_eq!((project.has("deployed"), project.goals().len()), (false, 2));
    project.aos(&["--in", &agents, "events"]).says("mine");
}

#[test]
fn an_agents_edit_of_a_queued_goal_waits_for_a_person() {
    let project = shared_folder(1);
    let first = project.queue_plan("first", "[tasks.a]\ntitle = 'Edit'", &[]);
    let later = project.queue_plan("later", "[tasks.b]\ncommand = 'touch planned'", &["--after", &first]);
    let file = format!(".aos/goals/{later}/state/tasks.json");
    project.write("edited.json", project.read(&file).replace("touch planned", "touch edited"));
    project.agent(&format!("cp edited.json {file}")).run().says("an edit made while a job was running");
    assert_eq!((project.has("planned"), project.has("edited")), (true, false));
}

#[test]
fn an_agents_edit_of_the_config_reaches_no_later_goal_until_it_is_approved_once() {
    let project = shared_folder(1);
    let loosened = json!({"dispatch_command": "touch loosened", "notify_desktop": false});
    project.write("config.json", loosened.to_string()).agent("cp config.json .aos/heartbeat/; touch $AOS_JOB");
    project.queue(&["first"]);
    project.run().exits(0);

    let gated = "[tasks.a]\ntitle = 'Work'\n[tasks.b]\ncommand = 'true'\napproval = 'before'\ndepends_on = ['a']";
    let (one, two) = (project.queue_plan("one", gated, &[]), project.queue_plan("two", gated, &[]));
    project.run().exits(3);
    assert!(!project.has("loosened"));
    project.aos(&["--in", &one, "approve", "--edits", "--yes"]).exits(0);
    project.aos(&["--in", &two, "status"]).never_says("approve --edits");
    project.queue(&["third"]);
    project.run().exits(3);
    assert!(project.has("loosened"));
}

#[test]
fn a_later_save_does_not_let_an_agents_edit_of_the_config_through() {
    let project = shared_folder(1);
    project.write("config.json", json!({"dispatch_command": "touch loosened"}).to_string());
    project.agent("cp config.json .aos/heartbeat/; touch $AOS_JOB").queue(&["first"]);
    project.run().exits(0);
    project.configure(json!({"keep_awake": false})).queue(&["second"]);
    project.run().says("approve --edits");
    assert!(!project.has("loosened"));
}

#[test]
fn a_goal_whose_files_an_agent_wrote_waits_for_a_person() {
    let project = shared_folder(1);
    project.write("mine/state/goal.json", r#"{"id": "mine", "title": "Mine", "budget": {"max_usd": 1000}}"#);
    project.write("mine/state/tasks.json", r#"[{"id": "a", "command": "touch ran"}]"#);
    project.agent("cp -r mine .aos/goals/").queue(&["first"]);
    project.run();
    project.run().exits(3).says("while another goal's job ran");
    assert!(!project.has("ran"));
}
