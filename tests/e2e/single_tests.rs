//! A check's outcome has the results of its single tests.

use serde_json::{Value, json};

use crate::support::Project;

const SUITE: &str = "import os, unittest
class Cart(unittest.TestCase):
    def test_adds(self):
        self.assertEqual(1 + 1, 2)
    def test_rounds(self):
        self.assertEqual(open('.env').read().strip(), os.getcwd() + '/total')
";
const WRITE_REPORT: &str =
    r#"echo "<testsuite><testcase name=\"a\"/><testcase name=\"b\"><failure/></testcase></testsuite>""#;

fn with_check(check: &str) -> Project {
    Project::with_plan(&format!("[tasks.a]\ncommand = 'true'\nmax_attempts = 1\nchecks = ['''{check}''']"))
}

/// The results of the last job that has some.
fn results(project: &Project) -> Value {
    let all = project.events_of("job_ended").into_iter().map(|event| event["data"]["outcome"]["tests"].clone());
    all.rev().find(|tests| !tests.is_null()).unwrap_or_default()
}

#[test]
fn a_failing_test_is_named_with_its_masked_message() {
    let project = with_check("python3 -m unittest");
    project.write("test_cart.py", SUITE).write(".env", "API_TOKEN=k3y-s3cr3t-v4lue\n").run_plan().exits(3);
    let tests = results(&project);
    assert_eq!(
        [&tests["passed"], &tests["failed"], &tests["complete"], &tests["explains_exit"]],
        [&json!(1), &json!(1), &json!(true), &json!(true)]
    );
    assert_eq!(tests["failures"][0]["name"], "test_cart.Cart.test_rounds");
    assert!(tests["failures"][0]["message"].as_str().unwrap().starts_with("AssertionError: 'API_TOKEN=[masked]' != "));
}

#[test]
fn a_failure_in_the_part_of_the_output_that_the_log_drops_is_still_read() {
    let flood = "head -c 6000000 /dev/zero; echo";
    let project = with_check(&format!(
        "{flood}; echo '--- FAIL: TestA (0.00s)'; {flood}; printf 'FAIL\\nFAIL\\tshop\\t1s\\n'; exit 1"
    ));
    project.run_plan().exits(3);
    assert_eq!(results(&project)["failures"][0]["name"], "shop::TestA");
}

fn assert_report_is_read(settings: Value, check: &str) {
    let project = with_check(check);
    project.configure(settings).run_plan().exits(3);
    assert_eq!((&results(&project)["passed"], &results(&project)["failures"][0]["name"]), (&json!(1), &json!("b")));
}

#[test]
fn a_report_is_read_from_a_file_or_a_folder() {
    assert_report_is_read(json!({}), &format!("{WRITE_REPORT} >$AOS_REPORT; exit 1"));
    assert_report_is_read(json!({}), &format!("mkdir $AOS_REPORT; {WRITE_REPORT} >$AOS_REPORT/a.xml; exit 1"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_check_in_the_sandbox_can_write_its_report() {
    assert_report_is_read(json!({"sandbox": true}), &format!("{WRITE_REPORT} >$AOS_REPORT; exit 1"));
}

#[test]
fn a_report_that_is_a_link_or_a_pipe_is_not_read() {
    for make in [format!("{WRITE_REPORT} >$HOME/other; ln -s $HOME/other"), "mkfifo".into()] {
        let project = with_check(&format!("{make} $AOS_REPORT"));
        project.run_plan().exits(0);
        assert!(results(&project).is_null());
    }
}
