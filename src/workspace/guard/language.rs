//! What a path says about a file.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    /// TypeScript too.
    JavaScript,
    Go,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.').filter(|_| !is_vendored(path))?.1 {
            "rs" => Some(Self::Rust),
            "py" => Some(Self::Python),
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Some(Self::JavaScript),
            "go" => Some(Self::Go),
            _ => None,
        }
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Other people's code, whose tests are not the project's.
pub fn is_vendored(path: &str) -> bool {
    path.split('/').any(|part| matches!(part, "node_modules" | "vendor" | "site-packages"))
}

/// Tests, or what supports them: `tests/a.rs`, `a.spec.ts`, `test_a.py`, `a_test.go`.
pub fn is_test_code(path: &str) -> bool {
    let is_test_word = |word: &str| matches!(word, "test" | "tests" | "conftest" | "testdata" | "__tests__" | "e2e");
    let name = file_name(path);
    path.split('/').any(|part| is_test_word(part) || matches!(part, "spec" | "__mocks__"))
        || name.split(['.', '_', '-']).any(is_test_word)
        || [".spec.", "_spec.", ".cy."].iter().any(|mark| name.contains(mark))
}
