//! Detects a project's setup and test commands from its files, such as lock files and Makefiles.

use std::path::Path;

use serde_json::Value;

use super::git::Git;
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
        let runners = [("uv.lock", "uv run pytest"), ("poetry.lock", "poetry run pytest")];
        let runner = runners.into_iter().find(|(lock, _)| self.has(lock));
        uses_pytest.then(|| runner.map_or(PYTEST, |(_, runner)| runner).into())
    }

    /// Finds Python tests that no config file mentions. Django's need its own runner, and pytest also runs unittest's.
    fn plain_python_tests(&self) -> Option<String> {
        if self.has("manage.py") {
            return Some("python3 manage.py test".into());
        }
        let files = [".", "tests", "test"].into_iter().filter_map(|folder| self.0.join(folder).read_dir().ok());
        let mut names = files.flatten().flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
        let is_a_test = |stem: &str| stem.starts_with("test_") || stem.ends_with("_test");
        names.any(|name| name.strip_suffix(".py").is_some_and(is_a_test)).then(|| PYTEST.into())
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
        let may_be_python = matches!(tests, None | Some(PYTEST | "make test" | "just test"));
        if arguments.is_empty() || has_other_tool || !may_be_python {
            return None;
        }
        let runner = self.python_tests().or_else(|| self.plain_python_tests());
        if runner.as_deref() == Some(PYTEST) {
            arguments.push("pytest".into());
        }
        Some(arguments.join(" "))
    }
}

/// The command that runs the project's tests. A `test` target of its own wins over its language's usual command.
pub fn test_command(folder: &Path) -> Option<String> {
    const BY_FILE: [(&str, &str); 7] = [
        ("Cargo.toml", "cargo test"),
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
        // Each row has a file, the setup command that it calls for, and a folder to cache. The first five are Node's.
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
        if project.has("node_modules") && !BY_FILE[..5].iter().any(|(file, ..)| project.has(file)) {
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
            tests = tests.or_else(|| project.plain_python_tests()).map(|tests| format!("{ACTIVATE} && {tests}"));
        }
        let is_untracked =
            |name: &&str| Git::at(folder).bytes(&["ls-files", "--", name]).is_ok_and(|listed| listed.is_empty());
        let secrets = [".env", ".env.local", ".env.test", ".npmrc"].into_iter().filter(|name| project.has(name));
        let mut cache: Vec<String> = steps.iter().filter_map(|(_, cache)| cache.map(String::from)).collect();
        cache.dedup();
        Self {
            setup: steps.iter().map(|(setup, _)| (*setup).to_owned()).reduce(|all, next| format!("{all} && {next}")),
            copy: secrets.filter(is_untracked).map(String::from).collect(),
            activation: pip.is_some().then_some(ACTIVATE),
            cache,
            tests,
        }
    }
}
