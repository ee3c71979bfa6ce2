//! What `aos init` finds in a project.

use serde_json::{Value, json};

use crate::support::{Project, Running};

const CASE: &str =
    "import unittest\nclass A(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(1, 1)\n";

fn config_for(project: &Project) -> Value {
    project.aos(&["init", "--agent-command", "true"]).exits(0);
    project.shared_settings()
}

#[test]
fn the_command_that_is_found_for_unittest_runs_every_test() {
    for (files, command) in [
        (&["test_a.py"][..], "python3 -m unittest"),
        (&["tests/__init__.py", "tests/test_a.py", "test_b.py"], "python3 -m unittest"),
        (&["shop/__init__.py", "shop/tests.py"], "python3 -m unittest"),
        (&["tests/test_a.py", "tests/test_b.py"], "python3 -m unittest discover -s tests"),
        (&["my tests/a_test.py"], "python3 -m unittest discover -s 'my tests' -p '*test*.py'"),
    ] {
        let project = Project::new();
        let tests = Vec::from_iter(files.iter().filter(|file| !file.ends_with("__init__.py")));
        for file in files {
            project.write(file, if tests.contains(&file) { CASE } else { "" });
        }
        assert_eq!(config_for(project.init_git())["defaults"]["checks"], json!([command]));
        let ran = Running::start(project.program("sh").args(["-c", command])).finish();
        ran.exits(0).says(&format!("Ran {} test", tests.len()));
    }
}

#[test]
fn tests_that_unittest_would_miss_get_pytest() {
    for (other, text) in [("tests/test_b.py", "def test_b():\n    assert 1\n"), ("other/test_b.py", CASE)] {
        let project = Project::new();
        project.write("tests/test_a.py", CASE).write(other, text);
        assert_eq!(config_for(&project)["defaults"]["checks"], json!(["python3 -m pytest"]));
    }
    let untested = Project::new();
    assert_eq!(config_for(untested.write("speed_test.py", "print(1)"))["defaults"]["checks"], Value::Null);
}

#[test]
fn local_env_files_are_copied_wherever_they_are() {
    let project = Project::new();
    project.write("apps/api/.env", "TRACKED=1").init_git().write(".gitignore", ".aos/\n.env*\n").commit_all();
    for file in [".env.local", "apps/web/.env", ".env.production", ".env.example", "node_modules/a/.env", ".next/.env"]
    {
        project.write(file, "A=1");
    }
    assert_eq!(config_for(&project)["copy"], json!([".env.local", "apps/web/.env"]));
    project.write_plan("[tasks.a]\ncommand = 'cat .env.local apps/web/.env >both'");
    project.configure(json!({"setup": "", "cache": []})).run_plan().exits(0);
    assert_eq!(project.on_branch("both"), "A=1A=1");
}
