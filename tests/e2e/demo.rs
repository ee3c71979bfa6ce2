use crate::support::Project;

#[test]
fn the_demo_reaches_its_goal_through_a_failed_check_and_a_hang() {
    let project = Project::new();
    project.aos(&["demo", "."]).exits(0).says("8 of 8 done").says("Try next");

    let failures = project.events_of("task_failed");
    let causes: Vec<_> = failures.iter().map(|event| (&event["task_id"], &event["data"]["failure"]["cause"])).collect();
    assert_eq!(serde_json::json!(causes), serde_json::json!([["parse", "check"], ["latency", "stall"]]));
    assert!(project.read("report.md").contains("Requests: 4993"));
}

#[test]
fn the_demo_leaves_a_folder_with_files_in_it_alone() {
    let project = Project::new();
    project.aos(&["demo", ".."]).exits(1).says("is not empty");
    assert!(!project.path("../state").exists());
}
