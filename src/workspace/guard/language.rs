//! What a path says about a file.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    /// JavaScript, JSX and TSX, which one grammar covers.
    JavaScript,
    /// TypeScript without JSX needs a grammar of its own, since `<T>x` is a cast there.
    TypeScript,
    Go,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        if is_vendored(path) {
            return None;
        }
        match path.rsplit_once('.')?.1 {
            "rs" => Some(Self::Rust),
            "py" => Some(Self::Python),
            "js" | "jsx" | "mjs" | "cjs" | "tsx" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "go" => Some(Self::Go),
            _ => None,
        }
    }

    pub fn grammar(self) -> tree_sitter::Language {
        tree_sitter::Language::new(match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Go => tree_sitter_go::LANGUAGE,
        })
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether the file is other people's code, whose tests are not the project's.
pub fn is_vendored(path: &str) -> bool {
    path.split('/').any(|part| matches!(part, "node_modules" | "vendor" | "site-packages"))
}

/// Whether the file holds tests or supports them, as `tests/a.rs`, `a.spec.ts`, `test_a.py` and `a_test.go` do.
pub fn is_test_code(path: &str) -> bool {
    let is_test_word = |word: &str| matches!(word, "test" | "tests" | "conftest" | "testdata" | "__tests__" | "e2e");
    let name = file_name(path);
    path.split('/').any(|part| is_test_word(part) || matches!(part, "spec" | "__mocks__"))
        || name.split(['.', '_', '-']).any(is_test_word)
        || [".spec.", "_spec.", ".cy."].iter().any(|infix| name.contains(infix))
}
