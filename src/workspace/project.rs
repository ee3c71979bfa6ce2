//! What a project's own files say about how it is tested.

use std::path::Path;

use serde_json::Value;

use crate::store::source::Source;

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn text(&self, name: &str) -> String {
        Source::read(&self.0.join(name), name).map(|source| source.text).unwrap_or_default()
    }

    fn has_target(&self, file: &str) -> bool {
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
        uses_pytest.then(|| runner.map_or("python3 -m pytest", |(_, runner)| runner).into())
    }
}

/// A `test` target that the project wrote for itself comes before its language's usual command.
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
    let own =
        [("Makefile", "make test"), ("justfile", "just test")].into_iter().find(|(file, _)| project.has_target(file));
    own.or_else(|| BY_FILE.into_iter().find(|(file, _)| project.has(file)))
        .map(|(_, command)| command.to_owned())
        .or_else(|| project.node_tests())
        .or_else(|| project.python_tests())
}
