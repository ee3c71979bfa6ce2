//! Tells tests, and the settings of the tools that run them, from the work that they test.

use crate::workspace::guard::checks::Checks;
use crate::workspace::guard::config;
use crate::workspace::guard::language::{file_name, is_test_code, is_vendored};

/// Folders that support tests, besides those that `is_test_code` knows.
const TEST_FOLDERS: &str = "testing specs fixtures fixture __fixtures__ snapshots __snapshots__ golden mocks testutil \
                            testutils testhelper testhelpers testsupport cypress";

/// The starts of the names of manifests, lock files and linters' settings. A test may need a new dependency.
const SETTINGS: &str = "Cargo.lock package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock go.mod go.sum \
                        go.work uv.lock poetry.lock Pipfile requirements noxfile.py tsconfig babel.config. \
                        eslint.config. biome.json deno.json ruff.toml mypy.ini pylintrc pyrightconfig.json clippy.toml \
                        rustfmt.toml Gemfile pom.xml build.gradle phpunit.xml";

/// A command that has one of these judges what another program prints.
const JUDGES: [&str; 7] = ["grep", "egrep", "diff", "cmp", "jq", "test", "["];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A test, its helpers and data, or a script that a check runs.
    Test,
    Settings,
    Work,
}

/// Finds the purpose of any file, given the task's checks.
pub struct Purposes {
    /// The checks that leave the verdict to a file that they run.
    delegating: Checks,
    all: Checks,
}

impl Purposes {
    pub fn new(checks: &[String]) -> Self {
        let judges_output = |check: &String| {
            let takes_output = check.replace("||", "").contains(['|', '`']) || check.contains("$(");
            takes_output && check.split([' ', '|', ';', '&', '(']).any(|word| JUDGES.contains(&word))
        };
        let delegating: Vec<String> = checks.iter().filter(|check| !judges_output(check)).cloned().collect();
        Self { delegating: Checks::read(&delegating), all: Checks::read(checks) }
    }

    /// In `./check.sh`, the file is the test. In `./greet.sh | grep hello`, it is the work.
    pub fn of(&self, path: &str) -> Purpose {
        let name = file_name(path);
        let is_named_as_a_check = ["check", "verify", "lint"].iter().any(|word| name.contains(word));
        let is_in_test_folder = path.split('/').any(|part| TEST_FOLDERS.split(' ').any(|folder| folder == part));
        let is_named_as_a_test = name.ends_with(".snap") || name.contains("Test.") || name.contains("Tests.");
        if is_vendored(path) {
            Purpose::Settings
        } else if name == "conftest.py" {
            Purpose::Test
        } else if config::is_config(path)
            || name.starts_with('.')
            || SETTINGS.split(' ').any(|start| name.starts_with(start))
        {
            Purpose::Settings
        } else if is_test_code(path)
            || is_in_test_folder
            || is_named_as_a_test
            // A Rust file has its tests inside it, even if a check names it.
            || (self.delegating.uses_file(path) && !name.ends_with(".rs"))
            || (is_named_as_a_check && self.all.uses_file(path))
        {
            Purpose::Test
        } else {
            Purpose::Work
        }
    }
}
