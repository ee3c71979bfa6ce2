//! Detects a project's setup and test commands from its files, such as lock files and Makefiles.

use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::by_products::is_build_output;
use super::git::Git;
use crate::model::text::shell_word;
use crate::store::source::Source;

const PYTEST: &str = "python3 -m pytest";
const ACTIVATE: &str = ". .venv/bin/activate";

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn text(&self, name: &str) -> String {
        Source::read(&self.0.join(name), name).map(|source| source.text).unwrap_or_default()
    }

    fn has_test_target(&self, file: &str) -> bool {
        self.text(file)
            .lines()
            .any(|line| line.strip_prefix("test").is_some_and(|rest| rest.trim_start().starts_with(':')))
    }

    fn node_manager(&self) -> &'static str {
        let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
        locks.into_iter().find(|(lock, _)| self.has(lock)).map_or("npm", |(_, manager)| manager)
    }

    fn node_tests(&self) -> Option<String> {
        let package: Value = serde_json::from_str(&self.text("package.json")).ok()?;
        // `npm init` writes a script that only fails.
        package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
        Some(match self.node_manager() {
            "bun" => "bun run test".into(),
            manager => format!("{manager} test"),
        })
    }

    fn python_tests(&self) -> Option<String> {
        let settings = ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];
        let uses_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| self.has(name))
            || settings.iter().any(|name| self.text(name).contains("pytest"));
        let command = if uses_pytest {
            PYTEST.into()
        } else if self.has("manage.py") {
            "python3 manage.py test".into()
        } else {
            self.command_for_test_files()?
        };
        let managers = [("uv.lock", "uv run"), ("poetry.lock", "poetry run")];
        Some(match managers.into_iter().find(|(lock, _)| self.has(lock)) {
            Some((_, run)) if command == PYTEST => format!("{run} pytest"),
            Some((_, run)) => format!("{run} {command}"),
            None => command,
        })
    }

    /// The command for Python tests that no config file mentions: unittest if it would run them all, or else pytest.
    fn command_for_test_files(&self) -> Option<String> {
        let name_of = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_usual = |name: &str| name.starts_with("test_") || name == "tests.py" || name == "test.py";
        let mut files = self.files();
        files.retain(|file| {
            name_of(file).ends_with("_test.py") || (is_usual(&name_of(file)) && name_of(file).ends_with(".py"))
        });
        files.retain(|file| self.text(&file.to_string_lossy()).contains("def test"));
        let first_folder = files.first()?.parent()?;
        let is_for_unittest = |file: &PathBuf| {
            let text = self.text(&file.to_string_lossy());
            !text.contains("pytest") && !text.contains("\ndef test") && !text.starts_with("def test")
        };
        let has_test_cases = files.iter().any(|file| self.text(&file.to_string_lossy()).contains("TestCase"));
        // unittest looks only in packages below the folder where it starts.
        let is_found_from = |start: &Path, file: &Path| {
            let mut between = file.ancestors().skip(1).take_while(|folder| *folder != start);
            file.starts_with(start) && between.all(|folder| self.0.join(folder).join("__init__.py").exists())
        };
        let mut starts = Vec::from_iter(first_folder.ancestors());
        starts.reverse();
        let start = starts.into_iter().find(|start| files.iter().all(|file| is_found_from(start, file)));
        let Some(start) = start.filter(|_| has_test_cases && files.iter().all(is_for_unittest)) else {
            return Some(PYTEST.into());
        };
        let mut options = String::new();
        if start != Path::new("") {
            options += &format!(" -s {}", shell_word(&start.to_string_lossy()));
        }
        if !files.iter().all(|file| is_usual(&name_of(file))) {
            options += " -p '*test*.py'";
        }
        Some(if options.is_empty() {
            "python3 -m unittest".into()
        } else {
            format!("python3 -m unittest discover{options}")
        })
    }

    /// The project's own files near its top, relative to it, without what is installed, built or in another repository.
    fn files(&self) -> Vec<PathBuf> {
        const MAX_DEPTH: usize = 5;
        const MAX_ENTRIES: usize = 100_000;
        let is_foreign = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_foreign_name = name.starts_with('.') || ["build", "dist", "third_party", "vendor"].contains(&&*name);
            entry.file_type().is_dir()
                && (is_foreign_name
                    || is_build_output(entry.path(), /* is_folder */ true)
                    || entry.path().join(".git").exists())
        };
        let walk = WalkDir::new(self.0).min_depth(1).max_depth(MAX_DEPTH).sort_by_file_name();
        let entries = walk.into_iter().filter_entry(|entry| !is_foreign(entry)).take(MAX_ENTRIES).flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files.filter_map(|entry| Some(entry.path().strip_prefix(self.0).ok()?.to_owned())).collect()
    }

    /// The untracked settings that tests and development need. Those for production are never given to an agent unasked.
    fn local_settings(&self) -> Vec<String> {
        const NAMES: &str = ".env .env.local .env.dev .env.development .env.development.local .env.test .env.test.local \
            .env.testing .dev.vars .npmrc";
        let has_known_name = |file: &PathBuf| NAMES.split(' ').any(|name| file.ends_with(name));
        let is_untracked =
            |name: &String| Git::at(self.0).bytes(&["ls-files", "--", name]).is_ok_and(|listed| listed.is_empty());
        let files = self.files().into_iter().filter(has_known_name);
        files.filter_map(|file| file.to_str().map(String::from)).filter(is_untracked).collect()
    }

    /// The arguments for `pip install`. `None` if uv or Poetry manages the packages, or the tests are in another language.
    fn pip_arguments(&self, tests: Option<&str>) -> Option<String> {
        let lists = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt"];
        let lists = lists.into_iter().filter(|name| self.has(name));
        let mut arguments: Vec<String> = lists.map(|name| format!("-r {name}")).collect();
        if self.has("setup.py") || self.text("pyproject.toml").contains("[build-system]") {
            arguments.push("-e .".into());
        }
        let has_other_tool = self.has("uv.lock") || self.has("poetry.lock");
        let may_be_python =
            tests.is_none_or(|tests| tests.starts_with("python3 ") || ["make test", "just test"].contains(&tests));
        if arguments.is_empty() || has_other_tool || !may_be_python {
            return None;
        }
        if self.python_tests().as_deref() == Some(PYTEST) {
            arguments.push("pytest".into());
        }
        Some(arguments.join(" "))
    }
}

/// The command that runs the project's tests. A `test` target of its own wins over its language's usual command.
pub fn test_command(folder: &Path) -> Option<String> {
    const BY_FILE: [(&str, &str); 7] = [
        // Without the flag, Cargo stops at the first failing binary, and an old failure would hide a new one.
        ("Cargo.toml", "cargo test --no-fail-fast"),
        ("go.mod", "go test ./..."),
        ("gradlew", "./gradlew test"),
        ("mvnw", "./mvnw test"),
        ("pom.xml", "mvn test"),
        ("mix.exs", "mix test"),
        (".rspec", "bundle exec rspec"),
    ];
    let project = Project(folder);
    let own_target = [("Makefile", "make test"), ("justfile", "just test")]
        .into_iter()
        .find(|(file, _)| project.has_test_target(file));
    own_target
        .or_else(|| BY_FILE.into_iter().find(|(file, _)| project.has(file)))
        .map(|(_, command)| command.to_owned())
        .or_else(|| project.node_tests())
        .or_else(|| project.python_tests())
}

/// What a new worktree of this project needs before its tests can run.
pub struct Preparation {
    /// The test command, which includes `activation` if there is one.
    pub tests: Option<String>,
    pub setup: Option<String>,
    /// The command that a check must run first, to find what `setup` has installed.
    pub activation: Option<&'static str>,
    pub copy: Vec<String>,
    pub cache: Vec<String>,
}

impl Preparation {
    pub fn of(folder: &Path) -> Self {
        const NODE_ROWS: usize = 5;
        // Each row has a file, the setup command that it calls for, and a folder to cache. Node's rows come first.
        // Each command installs exactly what the lock file says, and so changes no tracked file.
        const BY_FILE: [(&str, &str, Option<&str>); 11] = [
            ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", Some("node_modules")),
            ("yarn.lock", "yarn install --frozen-lockfile", Some("node_modules")),
            ("bun.lock", "bun install --frozen-lockfile", Some("node_modules")),
            ("bun.lockb", "bun install --frozen-lockfile", Some("node_modules")),
            ("package-lock.json", "npm ci --prefer-offline --no-audit", None),
            ("uv.lock", "uv sync --frozen", None),
            ("poetry.lock", "poetry install", None),
            ("Cargo.toml", "cargo fetch", Some("target")),
            ("go.mod", "go mod download", None),
            ("Gemfile.lock", "bundle install", None),
            ("mix.lock", "mix deps.get", Some("deps")),
        ];
        let project = Project(folder);
        let mut steps: Vec<_> = BY_FILE
            .into_iter()
            .filter(|(file, ..)| project.has(file))
            .map(|(_, setup, cache)| (setup, cache))
            .collect();
        if project.has("node_modules") && !BY_FILE[..NODE_ROWS].iter().any(|(file, ..)| project.has(file)) {
            steps.push(("npm install --no-package-lock --no-audit", Some("node_modules")));
        }
        // Each worktree gets a new Python environment, since the user's would import the code of their own checkout.
        // It gets a `.gitignore`, as Python 3.13 writes one, so that what tests later write there is never committed.
        let mut tests = test_command(folder);
        let pip = project.pip_arguments(tests.as_deref()).map(|arguments| {
            format!("python3 -m venv .venv && echo '*' >.venv/.gitignore && .venv/bin/pip install -q {arguments}")
        });
        if let Some(pip) = &pip {
            steps.push((pip, None));
            tests = tests.map(|tests| format!("{ACTIVATE} && {tests}"));
        }
        let mut cache: Vec<String> = steps.iter().filter_map(|(_, cache)| cache.map(String::from)).collect();
        cache.dedup();
        Self {
            setup: steps.iter().map(|(setup, _)| (*setup).to_owned()).reduce(|all, next| format!("{all} && {next}")),
            copy: project.local_settings(),
            activation: pip.is_some().then_some(ACTIVATE),
            cache,
            tests,
        }
    }
}
